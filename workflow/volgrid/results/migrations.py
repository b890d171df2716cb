"""Read what older releases stored in a results folder: their tables, receipts, forecasts and ledger issues.

No stored file is rewritten. The code here supplies what an old format lacks to the code that reads the current format.
A receipt lists the files that a job published. The ledger records the forecasts of `volgrid update`, and an issue is
one of its entries. A cell is one model's forecasts of one asset, estimator and horizon.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import digest
from volgrid.evaluation.slices import CellKey
from volgrid.evaluation.tables import TABLES, ColumnType
from volgrid.monitoring.ledger.snapshots import OTHER_PRICES, Holding, PricedPosition, StudyPrices
from volgrid.portfolio.holdings.positions import Holdings, weights_and_capital
from volgrid.portfolio.holdings.resolved_portfolio import Portfolio
from volgrid.run.study_run import Run

NO_HOLDINGS = "it was issued before holdings were recorded, and the study's are not provably the same"
# The study reproduces an issued variance if it comes within this share of it, which allows for later refinements.
SAME_FORECAST_TOLERANCE = 0.005
# The settings of a portfolio that went into its `data_hash` in format 1.
HASHED_PORTFOLIO_SETTINGS = {
    *("name", "weights", "positions", "capital", "join_after", "date_format", "decimal"),
    *("correlations", "correlation_window", "refit_every", "decay", "rebalance_every"),
}
# The tables from which a release may have recommended its models. Releases 0.3 and 0.4 used `outlook_rankings`.
RANKING_TABLES = ("outlook_rankings", "rankings")
# These columns are text in volgrid's tables. Other tables often hold numbers under such names, so no type is assumed.
AMBIGUOUS_COLUMNS = {
    *("candidate", "check", "correlation", "feature", "kind", "large", "loss", "metric"),
    *("parameter", "part", "rule", "series", "small", "target"),
}


def types_of_undeclared_columns() -> dict[str, ColumnType]:
    """Return types by column name, for a table or a column that this release does not declare.

    Older releases wrote other tables, such as `outlook_rankings`, and other columns. Such a column is read like the
    column of the same name in a published table of this release. So is a column in a CSV file of the user's own.
    """
    return {
        name: kind
        for table in TABLES.values()
        for name, kind in table.column_types.items()
        if table.files and name not in AMBIGUOUS_COLUMNS
    }


def cells_of_release_0_1(root: Path) -> set[CellKey]:
    """Return the cells in the table `losses`. They identify release 0.1's forecast files, which record no path."""
    try:
        losses = pd.read_csv(root / "tables" / "losses.csv", dtype=str, keep_default_na=False)
        keys = losses[list(CellKey._fields)].astype({"horizon": int})
    except (OSError, ValueError, KeyError):
        return set()
    return set(map(CellKey._make, keys.itertuples(index=False)))


def files_in_old_receipts(receipts: Iterable[Path]) -> Iterator[str]:
    """Yield the published files that the receipts of a release before 0.4 list. Receipts omit forecasts/."""
    for path in receipts:
        with suppress(OSError, ValueError, TypeError, KeyError):
            listed = json.loads(path.read_bytes())
            yield from listed if path.suffix == ".files" else listed["files"]


class Format1Matcher:
    """Finds the positions of issues in the ledger's format 1, which has no position snapshots.

    An asset is taken to be the same if the study still makes the forecast that was issued. A portfolio is the same if
    its assets are, and its settings and holdings give the issue's `data_hash`. So `match` must be given the issues in
    order, and each issue's assets before its portfolios.
    """

    def __init__(self, run: Run, prices: StudyPrices) -> None:
        self.run, self.prices = run, prices
        # The `data_hash` that each asset had in the last issue in which it was matched.
        self._asset_hashes: dict[str, str] = {}
        self._mean_forecasts = cache(self._compute_mean_forecasts)

    def match(self, rows: pd.DataFrame) -> PricedPosition:
        """Find the position of one asset's or portfolio's rows in an issue, or raise VolgridError with the reason."""
        first = rows.iloc[0]
        name, origin = first["asset"], first["origin"]
        if pd.notna(first.get("correlation")):  # Only a portfolio has a correlation model.
            return self.prices.position(self._portfolio_holdings(name, origin, first["data_hash"]), origin)
        self._asset_hashes.pop(name, None)
        position = self.prices.position([Holding(name, first["symbol"], 1.0)], origin)
        if not self._is_reproduced(rows, self.prices.asset_of(first["symbol"], name)):
            raise VolgridError(OTHER_PRICES)
        self._asset_hashes[name] = first["data_hash"]
        return position

    def _is_reproduced(self, rows: pd.DataFrame, asset: str) -> bool:
        """Check one issued forecast against the study's present forecast, preferring the benchmark's."""
        study = self.run.study
        rows = rows[rows["model"].isin(study.models) & rows["estimator"].isin(study.estimators)].dropna(subset="factor")
        if rows.empty:
            return False
        # Without a row of the benchmark, `argmax` gives the first row.
        row = rows.iloc[(rows["model"] == study.settings.benchmark).argmax()]
        issued_variance = row["volatility"] ** 2 / row["factor"] / row["periods_per_year"]
        variances = self._mean_forecasts(asset, row["estimator"], row["model"], row["horizon"])
        return bool(abs(variances.get(row["origin"], np.nan) / issued_variance - 1) < SAME_FORECAST_TOLERANCE)

    def _compute_mean_forecasts(self, asset: str, estimator: str, model: str, horizon: int) -> pd.Series:
        """Give a model's forecasts of the mean variance over the horizon, by origin. There are none if it fails."""
        study, data = self.run.study, self.run.data
        if estimator in data.assets[asset].series:
            one_model_run = replace(self.run, study=replace(study, models={model: study.models[model]}))
            if forecasts := one_model_run.forecasts(asset, estimator).by_model.get(model):
                origins = data.series(asset, estimator)["time"].tail(len(forecasts.walk.paths))
                return pd.Series(forecasts.walk.paths[:, :horizon].mean(axis=1), origins)
        return pd.Series(dtype=float)

    def _portfolio_holdings(self, name: str, origin: pd.Timestamp, data_hash: str) -> list[Holding]:
        if name in self.run.data.portfolios:
            for assets, holdings_digest in _format_1_digests(self.run.data.portfolios[name], origin):
                if digest(holdings_digest, [self._asset_hashes.get(asset) for asset in assets]) == data_hash:
                    return self.prices.holdings(name, origin)
        raise VolgridError(NO_HOLDINGS)


def _format_1_digests(portfolio: Portfolio, origin: pd.Timestamp) -> Iterator[tuple[list[str], str]]:
    """Yield each list of assets and digest that format 1 may have given a portfolio at this origin.

    Its holdings file may have grown since, so the digest is also taken of the rows up to the origin, and of one more.
    """
    settings = portfolio.settings.model_dump(mode="json", include=HASHED_PORTFOLIO_SETTINGS)
    holdings = portfolio.holdings
    if not isinstance(holdings, Holdings):
        yield portfolio.assets, digest(settings, portfolio.assets)
        return
    rows_at_origin = int((holdings.dates.astype("datetime64[D]") <= origin.to_datetime64()).sum())
    weights, capital = weights_and_capital(holdings.amounts, holdings.unit, portfolio.settings.capital)
    for rows in (len(holdings.dates), rows_at_origin, rows_at_origin + 1):
        ever_held = (weights[:rows] != 0).any(axis=0)
        assets = [asset for asset, is_held in zip(portfolio.assets, ever_held, strict=True) if is_held]
        arrays = holdings.dates[:rows], weights[:rows, ever_held], capital[:rows]
        yield assets, digest(settings, assets, [array.tobytes().hex() for array in arrays])
