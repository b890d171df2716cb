"""A portfolio's tables, and the covariance matrix of a study's assets."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.data.facts import AssetFacts
from volgrid.errors import Notice, VolgridError, about, notice_of
from volgrid.evaluation.columns import Tables, all_labelled, from_rows, from_tuples
from volgrid.io.offers import setting
from volgrid.portfolio.book_tables import BACKTEST_TABLES, BENCHMARK, BookScorer, Method, first_scored
from volgrid.portfolio.correlation_models import Correlating
from volgrid.portfolio.correlations import walk_correlations
from volgrid.portfolio.history import BookHistory, benchmark_history, model_histories
from volgrid.portfolio.matrix import covariance_matrix
from volgrid.portfolio.spreads import Spreads
from volgrid.run.book_outlook import CONTRIBUTION_COLUMNS, MONEY_COLUMNS, BookOutlook, too_few_forecasts
from volgrid.run.core import Run
from volgrid.run.loading import first_target
from volgrid.run.members import AssetRecords, Members, blame, periods_to_keep
from volgrid.study.portfolio_entries import Book
from volgrid.wording import listing


def book_tables(run: Run, book: Book, backtest: bool) -> Tables:
    """The tables `outlook`, `failures` and `contributions`, and with `backtest` those of the backtests too."""
    settings = run.study.settings
    ahead = min(book.portfolio.rebalance_every, settings.max_horizon)
    members = Members(run, book.assets, periods_to_keep(run.study, [*settings.outlook_horizons, ahead] * backtest))
    empty = {"outlook": MONEY_COLUMNS, "contributions": CONTRIBUTION_COLUMNS} | (BACKTEST_TABLES if backtest else {})
    yield from ((name, from_rows([], columns)) for name, columns in empty.items())
    failed: dict[tuple[str, str], Notice] = {}
    try:
        if members.refused:
            raise blame(members.refused)
        _refuse_mixed_currencies(members.facts[asset] for asset in book.assets)
        outlook = BookOutlook(book, members, *book.holdings.at(members.prices))
    except VolgridError as error:
        failed = dict.fromkeys(members.current, notice_of(error))
    else:
        for key in members.current:
            try:
                _refuse_failed_assets(outlook, members.current[key])
                yield from list(outlook.tables(*key))
            except VolgridError as error:
                failed[key] = notice_of(error)
        if backtest:
            yield from _backtests(outlook, ahead, failed)
    rows = [(book.name, *key, notice) for key, notice in failed.items()]
    yield "failures", from_tuples(rows, ["asset", "estimator", "model", "reason"])


def _refuse_mixed_currencies(assets: Iterable[AssetFacts]) -> None:
    quoted = {own.currency.code: own.currency.column for own in assets if own.currency}
    if len(quoted) > 1:
        raise VolgridError(
            f"its assets' prices are in {listing(quoted)}, so its risk would leave out the exchange rates; "
            "convert the prices to one currency. If that risk is hedged, give the assets "
            f"{setting('ignore_columns', list(dict.fromkeys(quoted.values())))}"
        )


def _refuse_failed_assets(outlook: BookOutlook, records: AssetRecords) -> None:
    ever_held = outlook.members.prices.names((outlook.weights != 0).any(axis=0))
    if failed := {asset: records.failed[asset] for asset in ever_held if asset in records.failed}:
        raise blame(failed)


def _backtests(outlook: BookOutlook, ahead: int, failed: dict[tuple[str, str], Notice]) -> Tables:
    """The minimum-variance backtest looks `ahead` periods. A model that cannot be tested is added to `failed`."""
    members, weights, portfolio = outlook.members, outlook.weights, outlook.book.portfolio
    prices, settings = members.prices, members.study.settings
    test_start = first_target(settings, prices.times)
    first = first_scored(prices, test_start) - 1
    benchmark = {BENCHMARK: benchmark_history(prices, weights, portfolio, settings, first)}
    for estimator in members.study.estimators:
        histories: dict[Method, BookHistory] = {}
        for model in members.study.models:
            try:
                _refuse_failed_assets(outlook, members.tested[estimator, model])
            except VolgridError as error:
                notice = notice_of(error)
                failed.setdefault((estimator, model), replace(notice, text=f"for a backtest {notice.text}"))
                continue
            found = members.volatilities(members.tested[estimator, model])
            own = model_histories(found, weights, portfolio, settings, first, ahead)
            histories |= {Method(model, correlation): history for correlation, history in own.items()}
        if histories:
            scored = BookScorer(histories | benchmark, prices, weights, settings).tables(test_start, members.per_year)
            yield from all_labelled(scored, portfolio=outlook.book.name, estimator=estimator)


def joint_covariance(run: Run, horizon: int, correlation: str, synchronise: bool = True) -> pd.DataFrame:
    """Of all assets' log returns per period over the next `horizon`, by the benchmark on the first estimator.

    With `synchronise` it is as if all markets closed together, and otherwise that of returns with the same date.
    """
    options, assets = Correlating.parse({"correlations": [correlation]}), [*run.data.assets, *run.data.refused]
    members = Members(run, assets, {horizon: 10})
    records = members.current[next(iter(run.study.estimators)), run.study.settings.benchmark]
    with about("covariance"):
        if failed := members.refused or records.failed:
            raise blame(failed)
        found, live = members.volatilities(records), members.prices.live[-1]
        if not live.all():
            stopped = listing(members.prices.names(~live))
            raise VolgridError(f"the data of {stopped} stop before the others'; leave them out, or set `end`")
        last = np.array([len(members.prices.times) - 1])
        forecast = next(walk_correlations(found, last, [correlation], options, synchronise), None)
        spreads = Spreads(found, records.risk.window)
        matrix = covariance_matrix(spreads, forecast, correlation, horizon, live) if forecast else None
        if matrix is None:
            lacking = np.isnan(found.variances(-1, horizon)) | (~forecast.known if forecast else True)
            raise too_few_forecasts(members.prices.names(lacking))
    symbols = [members.facts[name].symbol for name in assets]
    labels = symbols if len(set(symbols)) == len(symbols) else assets
    return pd.DataFrame(matrix, labels, labels)
