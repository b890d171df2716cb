"""The work behind `volgrid update`: forecast from a study's newest prices, and record the forecasts in its ledger.

An update rewrites `outlook.csv` and adds an issue to the ledger. It does not score or rank the models again.
`cli/update.py` prints what it returns.
"""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from volgrid.core.errors import Notice, VolgridError, failure_notice
from volgrid.core.files import atomic_path, digest, write_if_changed
from volgrid.core.settings import to_valid_name
from volgrid.core.times import DAY, show_time
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.monitoring.ledger.issues import SERIES_KEYS, RecentIssues, rows_to_issue, write_issue
from volgrid.monitoring.ledger.snapshots import StudyPrices
from volgrid.monitoring.ledger.splits import MissedSplit, missed_splits
from volgrid.monitoring.update.realized_pnl import RealizedPnl, realized_pnl
from volgrid.monitoring.update.reconciliation import (
    MissingRow,
    Restatement,
    find_trades,
    first_restated_times,
    missing_rows,
    restatements,
)
from volgrid.monitoring.update.update_forecasts import forecast_outlooks
from volgrid.pipeline.locking import BUSY
from volgrid.pipeline.ownership import note_ledger, owned_roots
from volgrid.pipeline.pruning import prune
from volgrid.pipeline.publishing import begin_run, note_out_of_date, out_of_date, write_records
from volgrid.pipeline.session import Session
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.report.table_writing import write_csv
from volgrid.results.file_names import OUT_OF_DATE, OUTLOOK, STUDY_FILE
from volgrid.results.migrations import RANKING_TABLES
from volgrid.results.provenance import versions
from volgrid.results.result_files import read_table
from volgrid.results.scores import aggregate, failure_lines, failures_table
from volgrid.run.dataset import Dataset, RefusedAsset

# The kind of notice for prices that end before an origin that is in the ledger already.
BACK_DATED = "back_dated"
OLD_OUTLOOK_WARNING = "OLD: a later update failed, so this is an earlier forecast."
# What reading a result file raises if it is missing, damaged or lacks a column.
UNREADABLE = (OSError, ValueError, KeyError)


@dataclass(frozen=True)
class Update:
    """What an update did and found.

    Attributes
    ----------
    tables
        The outlook, the failures and the portfolios' tables, by name.
    previous
        For each row of the outlook, the figures that were last issued from an earlier origin.
    untraded
        The portfolios whose holdings are as they were at their last issue.
    pnl
        The profit or loss of every period since the last final issue.
    issue
        The new file in the ledger, or None if every forecast was there already.
    dropped_symbols
        The symbols of the last outlook that the study no longer has.
    data
        The prices and portfolios behind the forecasts.
    """

    tables: dict[str, pd.DataFrame]
    previous: pd.DataFrame
    untraded: set[str]
    pnl: list[RealizedPnl]
    restated: list[Restatement]
    missing: list[MissingRow]
    issue: Path | None
    dropped_symbols: list[str]
    data: Dataset

    @property
    def outlook(self) -> pd.DataFrame:
        return self.tables["outlook"]

    @property
    def failures(self) -> pd.DataFrame:
        return self.tables["failures"]

    @property
    def suspect_prices(self) -> dict[str, Notice]:
        """By symbol, why its newest price may be wrong."""
        return {facts.symbol: facts.provisional.notice for facts in self.data.assets.values() if facts.provisional}

    @property
    def missed_splits(self) -> list[MissedSplit]:
        return [split for portfolio in self.data.portfolios.values() for split in missed_splits(portfolio, self.data)]

    @property
    def needs_attention(self) -> bool:
        return bool(
            len(self.failures)
            or self.data.failed_downloads
            or self.missed_splits
            or self.suspect_prices
            or any(row.is_fault for row in self.missing)
        )


def update(session: Session, cores: int, refresh: bool = False) -> Update:
    """Run an update. If no forecast at all can be made, raise VolgridError and leave the outlook as it is."""
    stored, plan = session.prepare(cores, refresh)
    study, root, recent = stored.study, stored.root, session.last_issues
    assets = stored.data.assets
    back_dated = _back_dated(recent, {(name, facts.symbol): facts.last for name, facts in assets.items()})
    if len(back_dated) == len(assets):
        failures = failures_table(study, replace(stored.data, refused=back_dated), pd.DataFrame())
        raise VolgridError(Notice(BACK_DATED, "\n".join(failure_lines(failures))))
    begin_run(plan)

    # Compare today's prices and holdings with the ledger.
    prices = StudyPrices(stored.data)
    portfolio_origins = _portfolio_origins(prices)
    origins = {name: facts.last for name, facts in assets.items()} | portfolio_origins
    restated = list(restatements(prices, recent.recent_rows))
    headlines = recent.awaiting_outcome(origins, first_restated_times(prices, restated), next(iter(study.estimators)))
    trades = find_trades(prices, headlines.drop_duplicates("asset", keep="last"))

    # Forecast, both with and without any suspect newest price.
    without_suspect = _figures_without_suspect_prices(session, stored, cores)
    if without_suspect is not None:
        plan = session.plan(stored)
    scores = forecast_outlooks(stored, plan, cores, trades.before_trades)
    back_dated |= _back_dated(recent, {(name, name): origin for name, origin in portfolio_origins.items()})
    tables = aggregate(
        study,
        replace(stored.data, refused=stored.data.refused | back_dated),
        (scores[name] for name in scores if name not in back_dated),
        _last_verdicts(root),
    )
    outlook = tables["outlook"]
    if outlook.empty:
        raise VolgridError("\n".join(failure_lines(tables["failures"])))
    is_provisional = outlook["asset"].isin(_provisional_names(prices, portfolio_origins))
    if without_suspect is not None:
        aligned = outlook[SERIES_KEYS].merge(without_suspect, how="left", on=SERIES_KEYS).drop(columns=SERIES_KEYS)
        outlook = tables["outlook"] = outlook.assign(provisional=is_provisional).join(aligned[is_provisional])

    # Publish the outlook, and issue what is new in it.
    dropped_symbols = _dropped_symbols(root, stored.data)
    with atomic_path(root / OUTLOOK) as temporary:
        write_csv(outlook, temporary)
    rows = rows_to_issue(outlook.assign(provisional=is_provisional), recent)
    issue = write_issue(root, rows, _snapshot_columns(prices, rows), json.dumps(versions())) if len(rows) else None
    note_ledger(stored)
    if not (root / STUDY_FILE).exists():
        write_records(plan)
    note_out_of_date(root, [place for place in out_of_date(plan) if place != OUTLOOK])
    prune(plan)

    # An asset without a new price has had its last period reported on an earlier morning.
    newest_origin = max(origins.values())
    already_reported = [
        name
        for name, facts in assets.items()
        if facts.last < newest_origin and recent.last_origins.get((name, facts.symbol)) == facts.last
    ]
    return Update(
        tables=tables,
        previous=recent.from_earlier_origin(outlook),
        untraded=trades.untraded,
        pnl=list(realized_pnl(prices, headlines[~headlines["asset"].isin(already_reported)], origins)),
        restated=restated,
        missing=list(missing_rows(prices, list(portfolio_origins), study.as_of)),
        issue=issue,
        dropped_symbols=dropped_symbols,
        data=stored.data,
    )


def _provisional_names(prices: StudyPrices, portfolios: Collection[str]) -> list[str]:
    """List the assets with a suspect newest price, and the portfolios that use one, lack a price or missed a split."""
    suspect = [name for name, facts in prices.data.assets.items() if facts.provisional]
    return suspect + [
        name
        for name in portfolios
        if prices.valuation(name).unpriced_assets
        or prices.data.portfolios[name].pending_splits
        or set(prices.valuation(name).current_assets) & set(suspect)
    ]


def _figures_without_suspect_prices(session: Session, stored: StoredStudy, cores: int) -> pd.DataFrame | None:
    """Forecast without the suspect newest prices, into columns such as `var_without`. Return None if there are none."""
    data = stored.data
    if not any(facts.provisional for facts in data.assets.values()):
        return None
    assets = {
        name: facts.provisional.without_row if facts.provisional else facts for name, facts in data.assets.items()
    }
    shortened = replace(stored, data=replace(data, assets=assets))
    scores = forecast_outlooks(shortened, session.plan(shortened), cores, {})
    outlook = aggregate(shortened.study, shortened.data, scores.values())["outlook"]
    figures = outlook.columns.intersection(["volatility", "var", "es", "var_money", "es_money"])
    return outlook[SERIES_KEYS].join(outlook[figures].add_suffix("_without"))


def mark_outlook_as_old(study_file: Path, error: BaseException) -> None:
    """After a failed update, say in the study's outlook, and in a file beside it, that its forecasts are old."""
    reason = failure_notice(error)
    if reason.kind == BUSY:  # Another update is writing the outlook.
        return
    for root in owned_roots(study_file):
        with suppress(*UNREADABLE):
            # The outlook is read as text, so that no figure changes.
            outlook = pd.read_csv(root / OUTLOOK, dtype=str, keep_default_na=False)
            is_marked = outlook["warnings"].str.startswith(OLD_OUTLOOK_WARNING)
            note = f"The update of {pd.Timestamp.now():%F %H:%M} failed, so {OUTLOOK} is old: {reason}\n"
            write_if_changed(root / OUT_OF_DATE, note.encode())
            # If the prices went back in time, the outlook is newer than they are.
            if reason.kind != BACK_DATED and not is_marked.all():
                warnings = (OLD_OUTLOOK_WARNING + " " + outlook["warnings"]).str.strip()
                with atomic_path(root / OUTLOOK) as temporary:
                    outlook.assign(warnings=warnings).to_csv(temporary, index=False)


def _portfolio_origins(prices: StudyPrices) -> dict[str, pd.Timestamp]:
    """Give the last time of each portfolio that can be valued."""
    origins = {}
    for name in prices.data.portfolios:
        with suppress(VolgridError):
            origins[name] = prices.valuation(name).origin
    return origins


def _back_dated(recent: RecentIssues, origins: Mapping[tuple[str, str], pd.Timestamp]) -> dict[str, RefusedAsset]:
    """Refuse each name and symbol that has an issue from a later origin, unless that is a mistyped future date."""
    refused = {}
    for (name, symbol), origin in origins.items():
        issued_origin = recent.last_origins.get((name, symbol), origin)
        if origin < issued_origin <= pd.Timestamp.now() + DAY:
            text = (
                f"the data end on {show_time(origin)}, but the ledger has a forecast from {show_time(issued_origin)} "
                "already, and takes no back-dated one"
            )
            notice = Notice(BACK_DATED, text, "restore the newer prices", (origin,))
            refused[name] = RefusedAsset(name, symbol, (notice,))
    return refused


def _snapshot_columns(prices: StudyPrices, rows: pd.DataFrame) -> pd.DataFrame:
    """Give the `data_hash` and the position snapshot of each asset or portfolio in these rows of the outlook."""
    hashes = {name: facts.data_hash for name, facts in prices.data.assets.items()}
    hashes |= {
        name: digest(portfolio.digest, [hashes.get(asset) for asset in portfolio.needed_assets])
        for name, portfolio in prices.data.portfolios.items()
    }
    columns = {
        name: {"data_hash": hashes[name], **prices.snapshot(name, origin).to_columns()}
        for name, origin in rows.groupby("asset")["origin"].max().items()
    }
    return pd.DataFrame.from_dict(columns, orient="index")


def _last_verdicts(root: Path) -> dict[tuple[str, int], Verdict]:
    """Read the last run's verdicts by estimator and horizon, which choose the recommended models."""
    for name in RANKING_TABLES:
        with suppress(*UNREADABLE):
            return verdicts(read_table(root / "tables" / f"{name}.csv"))
    return {}


def _dropped_symbols(root: Path, data: Dataset) -> list[str]:
    """List the symbols of the published outlook that the study no longer has."""
    present = {*(facts.symbol for facts in data.assets.values()), *data.portfolios, *data.unread_portfolios}
    refused = set(map(to_valid_name, data.refused))
    with suppress(*UNREADABLE):
        symbols = read_table(root / OUTLOOK)["symbol"].unique()
        return [symbol for symbol in symbols if symbol not in present and to_valid_name(symbol) not in refused]
    return []
