"""The entry points of the portfolio code: all tables of one portfolio, and the covariance matrix of a study's assets.

`results/scores.py` calls `portfolio_tables` for each portfolio, in a full run and in `volgrid update`.
`volgrid.covariance` calls `joint_covariance`. Tables are yielded in pieces, as (name, columns), and the caller stacks
those of one name.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

from volgrid.core.errors import Notice, VolgridError, failure_notice, prefix_errors
from volgrid.core.wording import join_names
from volgrid.evaluation.columns import Columns, TablePieces, from_rows, from_tuples, label_tables, with_labels
from volgrid.evaluation.risk_history import RiskHistory
from volgrid.evaluation.slices import CellKey, per_target_table
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.portfolio.risk.backtest_history import PortfolioHistory, benchmark_history, model_histories
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import last_correlations
from volgrid.portfolio.risk.covariance_matrix import covariance_matrix
from volgrid.portfolio.risk.distribution import portfolio_distributions
from volgrid.portfolio.risk.prices import align_returns, holding_period_returns, slower_assets
from volgrid.portfolio.risk.scenarios import ScenarioSimulator
from volgrid.portfolio.tables.backtest_tables import (
    BACKTEST_TABLES,
    RISKMETRICS,
    PortfolioMethod,
    PortfolioScorer,
    first_test_period_row,
)
from volgrid.portfolio.tables.constituents import Constituents, ForecastSummaries, origins_to_keep
from volgrid.portfolio.tables.portfolio_outlook import (
    CONTRIBUTION_COLUMNS,
    PORTFOLIO_OUTLOOK_COLUMNS,
    PortfolioOutlook,
    too_few_forecasts_error,
)
from volgrid.portfolio.tables.position_forecasts import PositionForecasts
from volgrid.portfolio.tables.stress_tables import STRESS_COLUMNS, STRESS_PART_COLUMNS, stress_tables
from volgrid.portfolio.tables.valuation import Valuation, failed_assets_error, load_returns
from volgrid.run.loading import first_scored_time
from volgrid.run.study_run import Run

# A covariance matrix needs only the forecasts from the last origin. A few more are kept for an asset that trades after
# the calendar's last period, as a cryptocurrency does at the weekend.
COVARIANCE_ORIGINS = 10


def portfolio_tables(
    run: Run, portfolio: Portfolio, backtest: bool, summarised: ForecastSummaries | None = None
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """Yield the outlook, contributions, stress tests and failures. `backtest` adds the backtests and VaR histories.

    If the portfolio cannot be valued, or a model cannot forecast it, that becomes a row of `failures` and raises no
    error. Forecasts that are already `summarised` are not loaded again.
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
    estimator_models = list(product(study.estimators, study.models))
    failures: dict[tuple[str, str], Notice] = {}
    returns_of = cache(run.data.returns)
    try:
        valuation = Valuation(portfolio, run.data, returns_of)
    except VolgridError as error:
        failures = dict.fromkeys(product(study.estimators, study.preferred_models), failure_notice(error))
    else:
        last_issued = _value_last_issued(run, portfolio, returns_of)
        assets = dict.fromkeys(
            [*valuation.local_prices.assets, *(last_issued.local_prices.assets if last_issued else ())]
        )
        trading_horizon = min(portfolio.settings.rebalance_every, settings.max_horizon)
        origin_limits = origins_to_keep(study, [*settings.outlook_horizons, trading_horizon] if backtest else [])
        constituents = Constituents(run, assets, origin_limits, summarised)
        yield from _outlook_tables(valuation, last_issued, constituents, failures)
        if backtest and valuation.backtest_weights.any():
            yield from _backtest_tables(valuation, constituents, trading_horizon, failures)
    rows = [(portfolio.name, *key, failures[key]) for key in estimator_models if key in failures]
    yield "failures", from_tuples(rows, ["asset", "estimator", "model", "reason"])


def _value_last_issued(run: Run, portfolio: Portfolio, returns_of: Callable[[str], pd.Series]) -> Valuation | None:
    """Value the holdings from before the latest trades. Return None if there are none, or if they cannot be valued."""
    if not portfolio.last_issued:
        return None
    try:
        valuation = Valuation(portfolio.last_issued, run.data, returns_of)
        valuation.check()
    except VolgridError:
        return None
    return valuation


def _outlook_tables(
    valuation: Valuation,
    last_issued: Valuation | None,
    constituents: Constituents,
    failures: dict[tuple[str, str], Notice],
) -> TablePieces:
    """Yield each estimator's and model's outlook, or add it to `failures`. Then yield the stress tests."""
    study, name = constituents.study, valuation.portfolio.name
    succeeded = {}
    for (estimator, model), by_asset in constituents.for_outlook.items():
        try:
            valuation.check()
            positions = PositionForecasts(valuation, constituents, by_asset)
            positions.check()
            # The list makes any error come before the first piece is yielded.
            yield from list(PortfolioOutlook(study, positions, estimator, model).tables())
        except VolgridError as error:
            failures[estimator, model] = failure_notice(error)
            continue
        succeeded[estimator, model] = positions
        if last_issued:
            untraded = _untraded_var(
                PositionForecasts(last_issued, constituents, by_asset), study.settings.outlook_horizons[0]
            )
            yield from label_tables(untraded, portfolio=name, estimator=estimator, model=model)
    # The stress tests are made once, with the first estimator and the most preferred model that have an outlook.
    preferred = [succeeded[key] for key in product(study.estimators, study.preferred_models) if key in succeeded]
    if preferred:
        yield from label_tables(stress_tables(preferred[0], study.settings.outlook_horizons), portfolio=name)


def _untraded_var(positions: PositionForecasts, horizon: int) -> TablePieces:
    """Yield today's VaR of the holdings before the latest trades. `volgrid update` explains a change in VaR by it."""
    weights, capital = positions.valuation.allocation
    settings = positions.valuation.portfolio.settings
    correlation_model = settings.correlations[0]
    correlations = last_correlations(positions.latest, correlation_model, settings)
    simulator = ScenarioSimulator(positions.latest, weights, positions.risk_settings)
    distribution = (
        portfolio_distributions(simulator, correlations, horizon).get(correlation_model) if correlations else None
    )
    if distribution:
        losses = distribution.losses()
        columns = {
            "level": positions.risk_settings.levels,
            "var": losses.var,
            "var_money": capital[-1] * losses.simple_var,
        }
        yield "untraded", with_labels(columns, horizon=horizon)


def _backtest_tables(
    valuation: Valuation, constituents: Constituents, trading_horizon: int, failures: dict[tuple[str, str], Notice]
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """Yield the backtests and the VaR histories. A model that cannot be backtested is added to `failures`.

    The minimum-variance portfolio minimises the variance over the next `trading_horizon` periods.
    """
    prices, weights = valuation.prices, valuation.backtest_weights
    settings, scoring = valuation.portfolio.settings, constituents.study.settings
    test_start = first_scored_time(scoring, prices.times)
    periods_per_year = valuation.periods_per_year(scoring.min_train)
    # The origin before the test period earns its first return.
    first_traded = first_test_period_row(prices, test_start) - 1
    benchmark = {RISKMETRICS: benchmark_history(prices, weights, settings, scoring, first_traded)}
    for estimator in constituents.study.estimators:
        histories: dict[PortfolioMethod, PortfolioHistory] = {}
        for model in constituents.study.models:
            positions = PositionForecasts(valuation, constituents, constituents.for_backtest[estimator, model])
            try:
                positions.check()
            except VolgridError as error:
                notice = failure_notice(error)
                failures.setdefault((estimator, model), replace(notice, text=f"for a backtest {notice.text}"))
                continue
            by_correlation = model_histories(
                positions.backtest_stages(), prices, weights, settings, scoring, first_traded, trading_horizon
            )
            histories |= {
                PortfolioMethod(model, correlation): history for correlation, history in by_correlation.items()
            }
            for horizon, tails in by_correlation[settings.correlations[0]].tails.items():
                yield RiskHistory.from_tails(
                    CellKey(settings.name, estimator, horizon, model),
                    prices.times,
                    tails,
                    holding_period_returns(prices, weights, horizon),
                    scoring.risk,
                    periods_per_year,
                    valuation.allocation.capital,
                )
        if histories:
            scorer = PortfolioScorer(histories | benchmark, prices, weights, scoring)
            tables = scorer.tables(test_start, periods_per_year, ~valuation.is_fully_valued)
            tables = _with_default_note(tables, valuation.assumed_history_note)
            yield from label_tables(tables, portfolio=settings.name, estimator=estimator)
            if 1 in scoring.outlook_horizons:
                yield "scored_var", with_labels(_var_beside_returns(valuation, histories), estimator=estimator)


def _with_default_note(tables: TablePieces, default: str) -> TablePieces:
    """Put the `default`, if there is one, in the column `note` of every row that has none."""
    for name, columns in tables:
        yield name, columns | {"note": [note or default for note in columns["note"]]} if default else columns


def _var_beside_returns(valuation: Valuation, histories: dict[PortfolioMethod, PortfolioHistory]) -> Columns:
    """Return each model's one-period VaR beside the return, for the first level and the first correlation model."""
    var_by_model = {
        method.model: history.tails[1].var[:-1, 0]
        for method, history in histories.items()
        if method.correlation == valuation.portfolio.settings.correlations[0]
    }
    returns = holding_period_returns(valuation.prices, valuation.backtest_weights, 1)[:-1]
    shown = np.isfinite(returns) & np.isfinite(list(var_by_model.values())).any(axis=0)
    columns = per_target_table(
        valuation.prices.times[1:][shown], {model: var[shown] for model, var in var_by_model.items()}
    )
    return columns | {"return": returns[shown]}


def joint_covariance(run: Run, horizon: int, correlation: str, is_cautious: bool = False) -> pd.DataFrame:
    """Return the covariance matrix of all the run's assets' log returns, per period over the next `horizon` periods.

    The variances are the benchmark model's, on the first estimator, and `correlation` names the correlation model. By
    default, the matrix gives a portfolio of these assets the volatility that its outlook prints. With `is_cautious` it
    trusts hedges less, which suits an optimiser.
    """
    settings = CorrelationSettings.parse({"correlations": [correlation]})
    assets = [*run.data.assets, *run.data.refused]
    with prefix_errors("covariance"):
        returns, errors = load_returns(assets, run.data.returns)
        if errors:
            raise failed_assets_error(errors)
        if mismatches := list(slower_assets(returns).values()):
            raise VolgridError(mismatches[0])
        prices = align_returns(returns)
        constituents = Constituents(run, assets, {horizon: COVARIANCE_ORIGINS})
        by_asset = constituents.for_outlook[next(iter(run.study.estimators)), run.study.settings.benchmark]
        if by_asset.failed:
            raise failed_assets_error(by_asset.failed)
        if stopped := join_names(prices.names(~prices.live[-1])):
            raise VolgridError(f"the data of {stopped} stop before the others'; leave them out, or set `end`")
        forecasts = constituents.aligned_variances(prices, by_asset, assets)
        correlations = last_correlations(forecasts, correlation, settings)
        if correlations is None:
            raise too_few_forecasts_error(assets)
        simulator = ScenarioSimulator(
            forecasts, np.ones(prices.returns.shape), constituents.risk_settings(by_asset, assets)
        )
        matrix = covariance_matrix(
            simulator, correlations, correlation, horizon, prices.live[-1], "cautious" if is_cautious else "plain"
        )
        if matrix is None:
            lacks_forecast = np.isnan(forecasts.horizon_variances(-1, horizon)) | ~correlations.covered
            raise too_few_forecasts_error(prices.names(lacks_forecast))
    symbols = [run.data.assets[name].symbol for name in assets]
    labels = symbols if len(set(symbols)) == len(symbols) else assets
    return pd.DataFrame(matrix, labels, labels)
