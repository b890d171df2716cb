"""A portfolio's tables, and the covariance matrix of a study's assets."""

from collections.abc import Callable, Iterator
from contextlib import suppress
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
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import last_correlations
from volgrid.portfolio.risk.covariance_matrix import Use, covariance_matrix
from volgrid.portfolio.risk.history import BookHistory, benchmark_history, model_histories
from volgrid.portfolio.risk.latest import last_distribution
from volgrid.portfolio.risk.prices import Prices, align, outcomes, slower_assets
from volgrid.portfolio.risk.scenarios import Simulator
from volgrid.portfolio.tables.backtest_tables import BACKTEST_TABLES, BENCHMARK, BookScorer, Method, first_scored
from volgrid.portfolio.tables.constituents import KeptByCell, Members, periods_to_keep
from volgrid.portfolio.tables.portfolio_outlook import (
    CONTRIBUTION_COLUMNS,
    MONEY_COLUMNS,
    BookOutlook,
    too_few_forecasts,
)
from volgrid.portfolio.tables.position_forecasts import BookForecasts
from volgrid.portfolio.tables.stress_tables import PART_COLUMNS, STRESS_COLUMNS, stress_tables
from volgrid.portfolio.tables.valuation import Valuation, blame
from volgrid.run.loading import first_target
from volgrid.run.study_run import Run
from volgrid.study.definition import Study


def portfolio_tables(
    run: Run, book: Portfolio, backtest: bool, known: KeptByCell | None = None
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """Its outlook, contributions, stresses and failures, and with `backtest` its backtests and histories too."""
    study, settings = run.study, run.study.settings
    empty = {"outlook": MONEY_COLUMNS, "contributions": CONTRIBUTION_COLUMNS} | (BACKTEST_TABLES if backtest else {})
    empty |= {"stress": STRESS_COLUMNS, "stress_parts": PART_COLUMNS}
    yield from ((name, from_rows([], columns)) for name, columns in empty.items())
    keys, failed = list(product(study.estimators, study.preferred_models)), dict[tuple[str, str], Notice]()
    returns_of = cache(run.data.returns)
    try:
        valuation = Valuation(book, run.data, returns_of)
    except VolgridError as error:
        failed = dict.fromkeys(keys, notice_of(error))
    else:
        ahead, earlier = min(book.settings.rebalance_every, settings.max_horizon), _earlier(run, book, returns_of)
        assets = dict.fromkeys([*valuation.market.assets, *(earlier.market.assets if earlier else ())])
        members = Members(run, assets, periods_to_keep(study, [*settings.outlook_horizons, ahead] * backtest), known)
        yield from _outlooks(valuation, earlier, members, failed)
        if backtest and valuation.whole_weights.any():
            yield from _backtests(valuation, members, ahead, failed)
    rows = [(book.name, *key, failed[key]) for key in product(study.estimators, study.models) if key in failed]
    yield "failures", from_tuples(rows, ["asset", "estimator", "model", "reason"])


def _earlier(run: Run, book: Portfolio, returns_of: Callable[[str], pd.Series]) -> Valuation | None:
    with suppress(VolgridError):
        if book.earlier:
            (valuation := Valuation(book.earlier, run.data, returns_of)).check()
            return valuation
    return None


def _outlooks(
    valuation: Valuation, earlier: Valuation | None, members: Members, failed: dict[tuple[str, str], Notice]
) -> Tables:
    """The stresses are those of the first estimator, and of the default model if it has an outlook."""
    study, name = members.study, valuation.book.name
    served = {}
    for key, records in members.current.items():
        try:
            valuation.check()
            (forecasts := BookForecasts(valuation, members, records)).check()
            yield from list(BookOutlook(study, forecasts, *key).tables())
        except VolgridError as error:
            failed[key] = notice_of(error)
            continue
        served[key] = forecasts
        if earlier:
            yield from all_labelled(
                _untraded(BookForecasts(earlier, members, records), study),
                portfolio=name,
                estimator=key[0],
                model=key[1],
            )
    for key in [key for key in product(study.estimators, study.preferred_models) if key in served][:1]:
        yield from all_labelled(stress_tables(served[key], study.settings.outlook_horizons), portfolio=name)


def _untraded(forecasts: BookForecasts, study: Study) -> Tables:
    """The VaR that an earlier issue's holdings would have today."""
    (weights, capital), portfolio = forecasts.valuation.weighed, forecasts.valuation.book.settings
    horizon, found = study.settings.outlook_horizons[0], forecasts.latest
    if distribution := last_distribution(found, weights, horizon, portfolio, forecasts.risk):
        losses = distribution.losses()
        figures = {"level": distribution.levels, "var": losses.var, "var_money": capital[-1] * losses.simple_var}
        yield "untraded", labelled(figures, horizon=horizon)


def _backtests(
    valuation: Valuation, members: Members, ahead: int, failed: dict[tuple[str, str], Notice]
) -> Iterator[tuple[str, Columns] | RiskHistory]:
    """The minimum-variance backtest looks `ahead` periods. A model that cannot be tested is added to `failed`."""
    prices, weights, portfolio = valuation.prices, valuation.whole_weights, valuation.book.settings
    settings = members.study.settings
    test_start, per_year = first_target(settings, prices.times), valuation.per_year(settings.min_train)
    first = first_scored(prices, test_start) - 1
    benchmark = {BENCHMARK: benchmark_history(prices, weights, portfolio, settings, first)}
    for estimator in members.study.estimators:
        histories: dict[Method, BookHistory] = {}
        for model in members.study.models:
            forecasts = BookForecasts(valuation, members, members.tested[estimator, model])
            try:
                forecasts.check()
            except VolgridError as error:
                notice = notice_of(error)
                failed.setdefault((estimator, model), replace(notice, text=f"for a backtest {notice.text}"))
                continue
            own = model_histories(forecasts.stages(), prices, weights, portfolio, settings, first, ahead)
            histories |= {Method(model, correlation): history for correlation, history in own.items()}
            for horizon, tails in own[portfolio.correlations[0]].tails.items():
                subject, returns = (
                    CellKey(portfolio.name, estimator, horizon, model),
                    outcomes(prices, weights, horizon),
                )
                yield RiskHistory.of(
                    subject, prices.times, tails, returns, settings.risk, per_year, valuation.weighed[1]
                )
        if histories:
            scorer = BookScorer(histories | benchmark, prices, weights, settings)
            scored = scorer.tables(test_start, per_year, ~valuation.is_whole)
            scored = _with_note(scored, valuation.assumed_history)
            yield from all_labelled(scored, portfolio=portfolio.name, estimator=estimator)
            if 1 in settings.outlook_horizons:
                yield "scored_var", labelled(_var_lines(valuation, histories), estimator=estimator)


def _with_note(tables: Tables, note: str) -> Tables:
    """The tables, with this note on every row that has none of its own."""
    for name, columns in tables:
        yield name, columns | {"note": [own or note for own in columns["note"]]} if note else columns


def _var_lines(valuation: Valuation, histories: dict[Method, BookHistory]) -> Columns:
    """Each model's one-period VaR at the first level and with the first correlation model, beside the return."""
    prices, correlation = valuation.prices, valuation.book.settings.correlations[0]
    limits = {
        own.model: history.tails[1].var[:-1, 0] for own, history in histories.items() if own.correlation == correlation
    }
    returns = outcomes(prices, valuation.whole_weights, 1)[:-1]
    known = np.isfinite(returns) & np.isfinite(list(limits.values())).any(axis=0)
    return per_target(prices.times[1:][known], {model: var[known] for model, var in limits.items()}) | {
        "return": returns[known]
    }


def joint_covariance(run: Run, horizon: int, correlation: str, is_cautious: bool = False) -> pd.DataFrame:
    """Of all assets' log returns per period over the next `horizon`, by the benchmark on the first estimator.

    It gives a book of these assets the volatility of its outlook, unless it `is_cautious` for an optimiser.
    """
    options, assets = CorrelationSettings.parse({"correlations": [correlation]}), [*run.data.assets, *run.data.refused]
    with about("covariance"):
        prices = _aligned(run, assets)
        members = Members(run, assets, {horizon: 10})
        records = members.current[next(iter(run.study.estimators)), run.study.settings.benchmark]
        if records.failed:
            raise blame(records.failed)
        found, live = members.volatilities(prices, records, assets), prices.live[-1]
        if not live.all():
            stopped = listing(prices.names(~live))
            raise VolgridError(f"the data of {stopped} stop before the others'; leave them out, or set `end`")
        forecast = last_correlations(found, correlation, options)
        simulator = Simulator(found, np.ones(prices.returns.shape), members.risk(records, assets))
        use: Use = "cautious" if is_cautious else "book"
        matrix = covariance_matrix(simulator, forecast, correlation, horizon, live, use) if forecast else None
        if matrix is None:
            lacking = np.isnan(found.variances(-1, horizon)) | (~forecast.known if forecast else True)
            raise too_few_forecasts(prices.names(lacking))
    symbols = [members.facts[name].symbol for name in assets]
    labels = symbols if len(set(symbols)) == len(symbols) else assets
    return pd.DataFrame(matrix, labels, labels)


def _aligned(run: Run, assets: list[str]) -> Prices:
    returns, refused = {}, {}
    for name in assets:
        try:
            returns[name] = run.data.returns(name)
        except VolgridError as error:
            refused[name] = notice_of(error)
    if refused:
        raise blame(refused)
    for reason in slower_assets(returns).values():
        raise VolgridError(reason)
    return align(returns)
