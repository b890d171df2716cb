"""A portfolio's holdings, tables and covariance matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from volgrid.api.inputs import TEST_SHARE
from volgrid.api.outlook import FAILURE_COLUMNS
from volgrid.api.portfolio_inputs import AssetOf, Members, blame, holding_periods, listed, periods_to_keep
from volgrid.api.portfolio_outlook import CONTRIBUTION_COLUMNS, OUTLOOK_COLUMNS, BookOutlook
from volgrid.api.walks import WalkOf
from volgrid.arrays import Floats
from volgrid.data.facts import AssetFacts
from volgrid.errors import VolgridError, about
from volgrid.evaluation.columns import Columns, Tables, from_rows, gathered, labelled
from volgrid.files import digest
from volgrid.io.offers import setting
from volgrid.portfolio.book_tables import BENCHMARK, TABLES, BookScorer, Method, first_scored
from volgrid.portfolio.correlation_models import Correlating
from volgrid.portfolio.correlations import walk_correlations
from volgrid.portfolio.history import History, benchmark_history, model_histories
from volgrid.portfolio.holdings import EqualWeights, Holdings, dated_holdings
from volgrid.portfolio.matrix import covariance_matrix
from volgrid.portfolio.prices import Prices
from volgrid.portfolio.spreads import Spreads
from volgrid.settings import unknown
from volgrid.study import Study
from volgrid.study.portfolio_entries import Portfolio, holdings_table
from volgrid.times import show_time

OUTLOOK_TABLES = {"outlook": OUTLOOK_COLUMNS, "failures": FAILURE_COLUMNS, "contributions": CONTRIBUTION_COLUMNS}


@dataclass(frozen=True)
class Book:
    """A portfolio with its holdings read. `assets` are names, and `digest` covers the settings and holdings.

    `note` names the columns of its file that are not used.
    """

    name: str
    assets: list[str]
    digest: str
    portfolio: Portfolio
    holdings: Holdings | EqualWeights
    note: str = ""


def open_book(portfolio: Portfolio, frames: Mapping[str, pd.DataFrame], symbols: Mapping[str, str]) -> Book:
    """`symbols` maps every asset's name to its symbol. `frames` may hold a table in place of the portfolio's file."""
    settings = portfolio.model_dump(mode="json", exclude={"path"})
    if portfolio.weights == "equal":
        equal = EqualWeights(portfolio.join_after, portfolio.capital or np.nan)
        return Book(portfolio.name, sorted(symbols), digest(settings, sorted(symbols)), portfolio, equal)
    table, note = holdings_table(portfolio, frames.get(portfolio.path or ""))
    names = {given: _asset_called(given, symbols) for given in table["symbol"].unique()}
    assets, held = dated_holdings(table.assign(symbol=table["symbol"].map(names)), portfolio.capital)
    content = [values.tobytes().hex() for values in (held.dates, held.weights, held.capital)]
    return Book(portfolio.name, assets, digest(settings, assets, content, note), portfolio, held, note)


def _asset_called(given: str, symbols: Mapping[str, str]) -> str:
    if given in symbols:
        return given
    found = [name for name, symbol in symbols.items() if given == symbol]
    found = found or [name for name, symbol in symbols.items() if given.lower() in (name.lower(), symbol.lower())]
    if len(found) > 1:
        raise VolgridError(f"{given} could be {' or '.join(found)}; write the asset's name")
    if not found:
        raise VolgridError(unknown("symbol", given, list(symbols)[:1000]))
    return found[0]


def score_book(study: Study, book: Book, asset_of: AssetOf, walk_of: WalkOf, backtest: bool) -> dict[str, Columns]:
    """The tables `outlook`, `failures` and `contributions`, and with `backtest` those of the backtests too."""
    tested = [*study.settings.outlook_horizons, holding_periods(study, book.portfolio)] if backtest else []
    members = Members(study, book.assets, asset_of, walk_of, periods_to_keep(study, tested))
    empty = [(name, from_rows([], names)) for name, names in (OUTLOOK_TABLES | (TABLES if backtest else {})).items()]
    try:
        if members.refused:
            raise VolgridError(blame(members.refused))
        _refuse_mixed_currencies(members.facts.values())
        weights, capital = book.holdings.at(members.prices)
    except VolgridError as error:
        return gathered([*empty, *(_failure(book, *labels, str(error)) for labels in members.forecasts)])
    outlook = BookOutlook(book.portfolio, members, weights, capital, _holding_notes(book, members.prices, weights))
    return gathered([*empty, *_tables(book, outlook, backtest)])


def _refuse_mixed_currencies(assets: Iterable[AssetFacts]) -> None:
    quoted = {own.currency.code: own.currency.column for own in assets if own.currency}
    if len(quoted) > 1:
        raise VolgridError(
            f"its assets' prices are in {listed(list(quoted))}, so its risk would leave out the exchange rates; "
            "convert the prices to one currency. If that risk is hedged, give the assets "
            f"{setting('ignore_columns', list(dict.fromkeys(quoted.values())))}"
        )


def _failure(book: Book, estimator: str, model: str, reason: str) -> tuple[str, Columns]:
    return "failures", {"asset": [book.name], "estimator": [estimator], "model": [model], "reason": [reason]}


def _tables(book: Book, outlook: BookOutlook, backtest: bool) -> Tables:
    members, weights, portfolio = outlook.members, outlook.weights, book.portfolio
    prices, settings = members.prices, members.study.settings
    ever_held = set(prices.names((weights != 0).any(axis=0)))
    test_start = pd.Timestamp(settings.test_start or prices.times[int((1 - TEST_SHARE) * len(prices.times))])
    first, ahead = first_scored(prices, test_start) - 1, holding_periods(members.study, portfolio)
    benchmark = {BENCHMARK: benchmark_history(prices, weights, portfolio, settings, first)} if backtest else {}
    for estimator in members.study.estimators:
        histories: dict[Method, History] = {}
        for model in members.study.models:
            if failed := {a: why for a, why in members.forecasts[estimator, model].failed.items() if a in ever_held}:
                yield _failure(book, estimator, model, blame(failed))
                continue
            found = members.volatilities(estimator, model)
            labels = {"estimator": estimator, "model": model, "correlation": portfolio.correlations[0]}
            try:
                for name, columns in list(outlook.tables(found, estimator)):
                    owner = "asset" if name == "outlook" else "portfolio"
                    yield from labelled([(name, columns)], **{owner: book.name}, **labels)
            except VolgridError as error:
                yield _failure(book, estimator, model, str(error))
            if backtest:
                own = model_histories(found, weights, portfolio, settings, first, ahead)
                histories |= {Method(model, correlation): history for correlation, history in own.items()}
        if histories:
            scored = BookScorer(histories | benchmark, prices, weights, settings).tables(test_start, members.per_year)
            yield from labelled(scored, portfolio=book.name, estimator=estimator)


def _holding_notes(book: Book, prices: Prices, weights: Floats) -> list[str]:
    if isinstance(book.holdings, Holdings):
        newest = book.holdings.dates[-1]
        later = f"The holdings of {show_time(pd.Timestamp(newest))} come after the last price, and do not count yet."
        return list(filter(None, [later if newest.astype("datetime64[D]") > prices.times[-1] else "", book.note]))
    reasons = {
        f"have fewer than {book.holdings.join_after:,} periods": (weights[-1] == 0) & prices.live[-1],
        "have stopped": ~prices.live[-1],
    }
    return [
        f"It leaves out assets that {reason}: {listed(prices.names(chosen))}."
        for reason, chosen in reasons.items()
        if chosen.any()
    ]


def covariance(
    study: Study,
    assets: Sequence[str],
    asset_of: AssetOf,
    walk_of: WalkOf,
    estimator: str,
    model: str,
    horizon: int = 1,
    correlation: str = "dcc",
    synchronise: bool = True,
) -> pd.DataFrame:
    """The covariance per period of the assets' log returns over the next `horizon` periods, by symbol.

    With `synchronise` it is as if all markets closed together, and otherwise that of returns with the same date.
    """
    options = Correlating.parse({"correlations": [correlation]})
    if not 1 <= horizon <= study.settings.max_horizon:
        raise VolgridError(f"the horizon must lie between 1 and max_horizon ({study.settings.max_horizon})")
    alone = replace(study, estimators={estimator: study.estimators[estimator]}, models={model: study.models[model]})
    members = Members(alone, assets, asset_of, walk_of, {horizon: 10})
    with about("covariance"):
        if failed := members.refused or members.forecasts[estimator, model].failed:
            raise VolgridError(blame(failed))
        found, live = members.volatilities(estimator, model), members.prices.live[-1]
        if not live.all():
            stopped = listed(members.prices.names(~live))
            raise VolgridError(f"the data of {stopped} stop before the others'; leave them out, or set `end`")
        last = np.array([len(members.prices.times) - 1])
        forecast = next(walk_correlations(found, last, [correlation], options, synchronise), None)
        spreads = Spreads(found, study.settings.risk.window)
        matrix = covariance_matrix(spreads, forecast, correlation, horizon, live) if forecast else None
        if matrix is None:
            lacking = np.isnan(found.variances(-1, horizon)) | (~forecast.known if forecast else True)
            young = listed(members.prices.names(lacking))
            raise VolgridError(f"there are too few earlier forecasts of {young}; supply more data or lower min_train")
    symbols = [members.facts[name].symbol for name in assets]
    labels = symbols if len(set(symbols)) == len(symbols) else list(assets)
    return pd.DataFrame(matrix, labels, labels)
