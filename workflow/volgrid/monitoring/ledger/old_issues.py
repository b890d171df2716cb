"""Issues of the ledger's format 1, which do not say what they were about. This works that out where it can."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import digest
from volgrid.monitoring.ledger.snapshots import OTHER_PRICES, Holding, Position, StudyPrices
from volgrid.portfolio.holdings.construction import Portfolio
from volgrid.portfolio.holdings.positions import Holdings, weighed
from volgrid.run.study_run import Run

NO_HOLDINGS = "it was issued before holdings were recorded, and the study's are not provably the same"
SAME_FORECAST = 0.005
BOOK_SETTINGS = {
    *("name", "weights", "positions", "capital", "join_after", "date_format", "decimal"),
    *("correlations", "correlation_window", "refit_every", "decay", "rebalance_every"),
}


class OldIssues:
    """Give it the issues in order, and each one's assets before its books.

    An asset is the same if the study still makes the forecast that was issued. A book is the same if its assets are,
    and its settings and holdings give the issue's `data_hash`.
    """

    def __init__(self, run: Run, market: StudyPrices) -> None:
        self.run, self.study, self.books, self.market = run, run.study, run.data.portfolios, market
        self._hashes: dict[str, str] = {}
        self._forecasts: dict[tuple[str, str, str, int], pd.Series] = {}

    def find(self, rows: pd.DataFrame) -> Position:
        """`rows` are one asset's or book's in one issue. Raises VolgridError with the reason if it cannot be tied."""
        first = rows.iloc[0]
        name, origin = first["asset"], first["origin"]
        if pd.notna(first.get("correlation")):
            return self.market.position(self._holdings(name, origin, first["data_hash"]), origin)
        self._hashes.pop(name, None)
        holding = Holding(name, first["symbol"], 1.0)
        position = self.market.position([holding], origin)
        if not self._is_repeated(rows, self.market.name_of(holding.symbol, name)):
            raise VolgridError(OTHER_PRICES)
        self._hashes[name] = first["data_hash"]
        return position

    def _is_repeated(self, rows: pd.DataFrame, asset: str) -> bool:
        study = self.study
        rows = rows[rows["model"].isin(study.models) & rows["estimator"].isin(study.estimators)].dropna(subset="factor")
        if rows.empty:
            return False
        row = rows.iloc[(rows["model"] == study.settings.benchmark).argmax()]
        issued = row["volatility"] ** 2 / row["factor"] / row["periods_per_year"]
        now = self._forecast(asset, row["estimator"], row["model"], row["horizon"]).get(row["origin"], np.nan)
        return bool(abs(now / issued - 1) < SAME_FORECAST)

    def _forecast(self, asset: str, estimator: str, model: str, horizon: int) -> pd.Series:
        key = asset, estimator, model, horizon
        if key not in self._forecasts:
            alone = replace(self.run, study=replace(self.study, models={model: self.study.models[model]}))
            self._forecasts[key] = pd.Series(dtype=float)
            has_series = estimator in self.run.data.assets[asset].series
            for outcome in alone.forecasts(asset, estimator).by_model.values() if has_series else ():
                times = self.run.data.series(asset, estimator)["time"].tail(len(outcome.walk.paths))
                self._forecasts[key] = pd.Series(outcome.walk.paths[:, :horizon].mean(axis=1), times)
        return self._forecasts[key]

    def _holdings(self, name: str, origin: pd.Timestamp, data_hash: str) -> list[Holding]:
        book = self.books.get(name)
        for assets, own in _digests(book, origin) if book else ():
            if digest(own, [self._hashes.get(asset) for asset in assets]) == data_hash:
                return self.market.holdings(name, origin)
        raise VolgridError(NO_HOLDINGS)


def _digests(book: Portfolio, origin: pd.Timestamp) -> Iterator[tuple[list[str], str]]:
    """The assets and the digest that format 1 gave the book: as it is, and without the rows dated after the origin."""
    settings, held = book.settings.model_dump(mode="json", include=BOOK_SETTINGS), book.holdings
    if not isinstance(held, Holdings):
        yield book.assets, digest(settings, book.assets)
        return
    known = int((held.dates.astype("datetime64[D]") <= origin.to_datetime64()).sum())
    weights, capital = weighed(held.amounts, held.unit, book.settings.capital)
    for rows in (len(held.dates), known, known + 1):
        ever = (weights[:rows] != 0).any(axis=0)
        assets = [asset for asset, is_held in zip(book.assets, ever, strict=True) if is_held]
        content = [v.tobytes().hex() for v in (held.dates[:rows], weights[:rows, ever], capital[:rows])]
        yield assets, digest(settings, assets, content)
