"""The entry points of the portfolio code: all tables of one portfolio, and the covariance matrix of a study's assets.

`results/scores.py` calls `portfolio_tables` for each portfolio, in a full run and in an update. `volgrid.covariance`
calls `joint_covariance`. Tables are yielded in pieces, as (name, columns), and the caller stacks those of one name.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from volgrid.core.errors import Notice, VolgridError, about, notice_of
from volgrid.core.wording import listing
from volgrid.evaluation.columns import Columns, Tables, all_labelled, from_rows, from_tuples, labelled
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.slices import CellKey, per_target
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import last_correlations
from volgrid.portfolio.risk.covariance_matrix import covariance_matrix
from volgrid.portfolio.risk.distribution import portfolio_distributions
from volgrid.portfolio.risk.history import BookHistory, benchmark_history, model_histories
from volgrid.portfolio.risk.prices import align, outcomes, slower_assets
from volgrid.portfolio.risk.scenarios import Simulator
from volgrid.portfolio.tables.backtest_tables import BACKTEST_TABLES, BENCHMARK, BookScorer, Method, first_scored
from volgrid.portfolio.tables.constituents import KeptByCell, Members, periods_to_keep
from volgrid.portfolio.tables.portfolio_outlook import (
    CONTRIBUTION_COLUMNS,
    PORTFOLIO_OUTLOOK_COLUMNS,
    PortfolioOutlook,
    too_few_forecasts_error,
)
from volgrid.portfolio.tables.position_forecasts import BookForecasts
from volgrid.portfolio.tables.stress_tables import STRESS_COLUMNS, STRESS_PART_COLUMNS, stress_tables
from volgrid.portfolio.tables.valuation import Valuation, failed_assets_error, load_returns
from volgrid.run.loading import first_target
from volgrid.run.study_run import Run

# A covariance matrix needs only the last origin's paths. A few more are kept for an asset that trades after the
# calendar's last period, as a coin does at the weekend.
COVARIANCE_ORIGINS = 10


def portfolio_tables(
    run: Run, portfolio: Portfolio, backtest: bool, summarised: KeptByCell | None = None
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """Yield the outlook, contributions, stress tests and failures. `backtest` adds the backtests and VaR histories.

    A failure raises no error, but becomes a row of `failures`. Assets already `summarised` are not loaded again.
    """
    study, settings = run.study, run.study.settings
    # An empty first piece fixes each table's columns, even if no rows follow.
    column_names = {
        "outlook": PORTFOLIO_OUTLOOK_COLUMNS,
        "contributions": CONTRIBUTION_COLUMNS,
        **(BACKTEST_TABLES if backtest else {}),
        "stress": STRESS_COLUMNS,
        "stress_parts": STRESS_PART_COLUMNS,
    }
    yield from ((name, from_rows([], columns)) for name, columns in column_names.items())
    keys = list(product(study.estimators, study.models))
    failures: dict[tuple[str, str], Notice] = {}
    returns_of = cache(run.data.returns)
    try:
        valuation = Valuation(portfolio, run.data, returns_of)
    except VolgridError as error:
        failures = dict.fromkeys(product(study.estimators, study.preferred_models), notice_of(error))
    else:
        last_issued = _value_last_issued(run, portfolio, returns_of)
        assets = dict.fromkeys([*valuation.market.assets, *(last_issued.market.assets if last_issued else ())])
        trading_horizon = min(portfolio.settings.rebalance_every, settings.max_horizon)
        lengths = periods_to_keep(study, [*settings.outlook_horizons, trading_horizon] if backtest else [])
        constituents = Members(run, assets, lengths, summarised)
        yield from _outlook_tables(valuation, last_issued, constituents, failures)
        if backtest and valuation.whole_weights.any():
            yield from _backtest_tables(valuation, constituents, trading_horizon, failures)
    rows = [(portfolio.name, *key, failures[key]) for key in keys if key in failures]
    yield "failures", from_tuples(rows, ["asset", "estimator", "model", "reason"])


def _value_last_issued(run: Run, portfolio: Portfolio, returns_of: Callable[[str], pd.Series]) -> Valuation | None:
    """Value the holdings from before the latest trades. Return None if there are none, or if they cannot be valued."""
    if not portfolio.earlier:
        return None
    try:
        valuation = Valuation(portfolio.earlier, run.data, returns_of)
        valuation.check()
    except VolgridError:
        return None
    return valuation


def _outlook_tables(
    valuation: Valuation, last_issued: Valuation | None, constituents: Members, failures: dict[tuple[str, str], Notice]
) -> Tables:
    """Yield each estimator's and model's outlook, or add it to `failures`. Then yield the stress tests."""
    study, name = constituents.study, valuation.book.name
    succeeded = {}
    for (estimator, model), by_asset in constituents.for_outlook.items():
        try:
            valuation.check()
            positions = BookForecasts(valuation, constituents, by_asset)
            positions.check()
            # The list makes any error come before the first piece is yielded.
            yield from list(PortfolioOutlook(study, positions, estimator, model).tables())
        except VolgridError as error:
            failures[estimator, model] = notice_of(error)
            continue
        succeeded[estimator, model] = positions
        if last_issued:
            untraded = _untraded_var(
                BookForecasts(last_issued, constituents, by_asset), study.settings.outlook_horizons[0]
            )
            yield from all_labelled(untraded, portfolio=name, estimator=estimator, model=model)
    # The stress tests are made once, with the first estimator and the most preferred model that have an outlook.
    preferred = [succeeded[key] for key in product(study.estimators, study.preferred_models) if key in succeeded]
    if preferred:
        yield from all_labelled(stress_tables(preferred[0], study.settings.outlook_horizons), portfolio=name)


def _untraded_var(positions: BookForecasts, horizon: int) -> Tables:
    """Yield today's VaR of the holdings from before the latest trades, by which an update explains a change in VaR."""
    weights, capital = positions.valuation.weighed
    settings = positions.valuation.book.settings
    model = settings.correlations[0]
    correlations = last_correlations(positions.latest, model, settings)
    simulator = Simulator(positions.latest, weights, positions.risk)
    distribution = portfolio_distributions(simulator, correlations, horizon).get(model) if correlations else None
    if distribution:
        losses = distribution.losses()
        columns = {"level": positions.risk.levels, "var": losses.var, "var_money": capital[-1] * losses.simple_var}
        yield "untraded", labelled(columns, horizon=horizon)


def _backtest_tables(
    valuation: Valuation, constituents: Members, trading_horizon: int, failures: dict[tuple[str, str], Notice]
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """Yield the backtests and the VaR histories. A model that cannot be backtested is added to `failures`.

    The minimum-variance portfolio minimises the variance over the next `trading_horizon` periods.
    """
    prices, weights = valuation.prices, valuation.whole_weights
    settings, scoring = valuation.book.settings, constituents.study.settings
    test_start = first_target(scoring, prices.times)
    periods_per_year = valuation.per_year(scoring.min_train)
    first_traded = first_scored(prices, test_start) - 1
    benchmark = {BENCHMARK: benchmark_history(prices, weights, settings, scoring, first_traded)}
    for estimator in constituents.study.estimators:
        histories: dict[Method, BookHistory] = {}
        for model in constituents.study.models:
            positions = BookForecasts(valuation, constituents, constituents.tested[estimator, model])
            try:
                positions.check()
            except VolgridError as error:
                notice = notice_of(error)
                failures.setdefault((estimator, model), replace(notice, text=f"for a backtest {notice.text}"))
                continue
            by_correlation = model_histories(
                positions.stages(), prices, weights, settings, scoring, first_traded, trading_horizon
            )
            histories |= {Method(model, correlation): history for correlation, history in by_correlation.items()}
            for horizon, tails in by_correlation[settings.correlations[0]].tails.items():
                yield RiskHistory.of(
                    CellKey(settings.name, estimator, horizon, model),
                    prices.times,
                    tails,
                    outcomes(prices, weights, horizon),
                    scoring.risk,
                    periods_per_year,
                    valuation.weighed.capital,
                )
        if histories:
            scorer = BookScorer(histories | benchmark, prices, weights, scoring)
            tables = scorer.tables(test_start, periods_per_year, ~valuation.is_fully_valued)
            tables = _with_default_note(tables, valuation.assumed_history_note)
            yield from all_labelled(tables, portfolio=settings.name, estimator=estimator)
            if 1 in scoring.outlook_horizons:
                yield "scored_var", labelled(_var_beside_returns(valuation, histories), estimator=estimator)


def _with_default_note(tables: Tables, default: str) -> Tables:
    """Put the `default`, if there is one, in the column `note` of every row that has none."""
    for name, columns in tables:
        yield name, columns | {"note": [note or default for note in columns["note"]]} if default else columns


def _var_beside_returns(valuation: Valuation, histories: dict[Method, BookHistory]) -> Columns:
    """Return each model's one-period VaR beside the return, for a chart. It is for the first level and correlations."""
    var_by_model = {
        method.model: history.tails[1].var[:-1, 0]
        for method, history in histories.items()
        if method.correlation == valuation.book.settings.correlations[0]
    }
    returns = outcomes(valuation.prices, valuation.whole_weights, 1)[:-1]
    shown = np.isfinite(returns) & np.isfinite(list(var_by_model.values())).any(axis=0)
    columns = per_target(valuation.prices.times[1:][shown], {model: var[shown] for model, var in var_by_model.items()})
    return columns | {"return": returns[shown]}


def joint_covariance(run: Run, horizon: int, correlation: str, is_cautious: bool = False) -> pd.DataFrame:
    """Return the covariance matrix of all the run's assets' log returns, per period over the next `horizon` periods.

    The variances are the benchmark model's, on the first estimator, and `correlation` names the correlation model. The
    matrix gives a portfolio of these assets the volatility of its outlook, unless it `is_cautious`, for an optimiser.
    """
    settings = CorrelationSettings.parse({"correlations": [correlation]})
    assets = [*run.data.assets, *run.data.refused]
    with about("covariance"):
        returns, errors = load_returns(assets, run.data.returns)
        if errors:
            raise failed_assets_error(errors)
        if mismatches := list(slower_assets(returns).values()):
            raise VolgridError(mismatches[0])
        prices = align(returns)
        constituents = Members(run, assets, {horizon: COVARIANCE_ORIGINS})
        by_asset = constituents.for_outlook[next(iter(run.study.estimators)), run.study.settings.benchmark]
        if by_asset.failed:
            raise failed_assets_error(by_asset.failed)
        if stopped := listing(prices.names(~prices.live[-1])):
            raise VolgridError(f"the data of {stopped} stop before the others'; leave them out, or set `end`")
        forecasts = constituents.volatilities(prices, by_asset, assets)
        correlations = last_correlations(forecasts, correlation, settings)
        if correlations is None:
            raise too_few_forecasts_error(assets)
        simulator = Simulator(forecasts, np.ones(prices.returns.shape), constituents.risk_settings(by_asset, assets))
        matrix = covariance_matrix(
            simulator, correlations, correlation, horizon, prices.live[-1], "cautious" if is_cautious else "plain"
        )
        if matrix is None:
            lacks_forecast = np.isnan(forecasts.horizon_variances(-1, horizon)) | ~correlations.covered
            raise too_few_forecasts_error(prices.names(lacks_forecast))
    symbols = [run.data.assets[name].symbol for name in assets]
    labels = symbols if len(set(symbols)) == len(symbols) else assets
    return pd.DataFrame(matrix, labels, labels)
