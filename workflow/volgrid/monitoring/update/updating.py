"""Extend a study's walks to the new bars and issue their forecasts, without scoring."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from volgrid.core.errors import Notice, VolgridError, notice_of
from volgrid.core.files import atomic, digest, write_if_changed
from volgrid.core.settings import usable_name
from volgrid.core.times import DAY, show_time
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.monitoring.ledger import issues as ledger
from volgrid.monitoring.ledger.snapshots import StudyPrices
from volgrid.monitoring.ledger.splits import MissedSplit, missed_splits
from volgrid.monitoring.update import reconciliation
from volgrid.monitoring.update.outcomes import RealizedPnl, outcomes
from volgrid.monitoring.update.outlooks import outlook_scores
from volgrid.pipeline.locking import BUSY
from volgrid.pipeline.ownership import note_ledger, owned_roots
from volgrid.pipeline.pruning import prune
from volgrid.pipeline.publishing import begin_run, note_out_of_date, out_of_date, write_records
from volgrid.pipeline.session import Session
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.report.table_writing import write_csv
from volgrid.results.file_names import OUT_OF_DATE, OUTLOOK, STUDY_FILE
from volgrid.results.provenance import versions
from volgrid.results.result_files import read_table
from volgrid.results.scores import aggregate, failure_lines, failures_table
from volgrid.run.loading import Dataset, RefusedAsset

BACK_DATED = "back_dated"
OLD = "OLD: a later update failed, so this is an earlier forecast."


@dataclass(frozen=True)
class Update:
    """`before` has the figures that each row of the outlook had in the last issue from an earlier origin.

    `tables` are those of the outlook and the books, and `untraded` names the books whose holdings are as they were.
    `issue` is the new file of the ledger, or None if every forecast was there already. `gone` has the symbols of the
    last outlook that the study no longer holds. `data` are the prices and books that the forecasts rest on.
    """

    tables: dict[str, pd.DataFrame]
    before: pd.DataFrame
    untraded: set[str]
    outcomes: list[RealizedPnl]
    restated: list[reconciliation.Restatement]
    missing: list[reconciliation.MissingRow]
    issue: Path | None
    gone: list[str]
    data: Dataset

    @property
    def outlook(self) -> pd.DataFrame:
        return self.tables["outlook"]

    @property
    def failures(self) -> pd.DataFrame:
        return self.tables["failures"]

    @property
    def doubted(self) -> dict[str, Notice]:
        """By symbol, why its newest row is in doubt."""
        return {facts.symbol: facts.provisional.notice for facts in self.data.assets.values() if facts.provisional}

    @property
    def missed_splits(self) -> list[MissedSplit]:
        return [split for book in self.data.portfolios.values() for split in missed_splits(book, self.data)]

    @property
    def is_complete(self) -> bool:
        is_late = any(row.is_fault for row in self.missing)
        return not (len(self.failures) or self.data.failed_downloads or self.missed_splits or self.doubted or is_late)


def update(session: Session, cores: int, refresh: bool = False) -> Update:
    """Raises VolgridError if there is no forecast at all, and then leaves the outlook as it is."""
    stored, plan = session.prepare(cores, refresh)
    study, root, latest = stored.study, stored.root, session.last_issues
    origins = {name: (facts.symbol, facts.last) for name, facts in stored.data.assets.items()}
    if len(cut_short := _back_dated(latest, origins)) == len(origins):
        failures = failures_table(study, replace(stored.data, refused=cut_short), pd.DataFrame())
        raise VolgridError(Notice(BACK_DATED, "\n".join(failure_lines(failures))))
    begin_run(plan)
    market = StudyPrices(stored.data)
    books = _book_origins(market)
    newest = {name: own.last for name, own in market.facts.items()} | books
    restated = list(reconciliation.restatements(market, latest.recent))
    unsettled = latest.unsettled(newest, reconciliation.first_restated(market, restated), next(iter(study.estimators)))
    changes = reconciliation.book_changes(market, unsettled.drop_duplicates("asset", keep="last"))
    without = _without_doubted_rows(session, stored, cores)
    if without is not None:
        plan = session.plan(stored)
    scores = outlook_scores(stored, plan, cores, changes.traded)
    cut_short |= _back_dated(latest, {name: (name, origin) for name, origin in books.items()})
    data = replace(stored.data, refused=stored.data.refused | cut_short)
    tables = aggregate(
        study, data, (own for name, own in scores.items() if name not in cut_short), _last_verdicts(root)
    )
    outlook, issue, gone = tables["outlook"], None, _gone(root, stored.data)
    if outlook.empty:
        raise VolgridError("\n".join(failure_lines(tables["failures"])))
    is_provisional = outlook["asset"].isin(_provisional(market, books))
    if without is not None:
        beside = outlook[ledger.SERIES].merge(without, how="left", on=ledger.SERIES).drop(columns=ledger.SERIES)
        outlook = tables["outlook"] = outlook.assign(provisional=is_provisional).join(beside[is_provisional])
    with atomic(root / OUTLOOK) as temporary:
        write_csv(outlook, temporary)
    if len(rows := ledger.new_rows(outlook.assign(provisional=is_provisional), latest.issued(outlook))):
        issue = ledger.write_issue(root, rows, _subjects(market, rows), json.dumps(versions()))
    note_ledger(stored)
    if not (root / STUDY_FILE).exists():
        write_records(plan)
    note_out_of_date(root, [place for place in out_of_date(plan) if place != OUTLOOK])
    prune(plan)
    # An asset without a new row has had its last period reported on an earlier morning.
    today = max(newest.values())
    resting = [name for name, key in origins.items() if key[1] < today and latest.origins.get((name, key[0])) == key[1]]
    return Update(
        tables,
        latest.before(outlook),
        changes.untraded,
        outcomes=list(outcomes(market, unsettled[~unsettled["asset"].isin(resting)], newest)),
        restated=restated,
        missing=list(reconciliation.missing_rows(market, list(books), study.as_of)),
        issue=issue,
        gone=gone,
        data=stored.data,
    )


def _provisional(market: StudyPrices, books: Collection[str]) -> list[str]:
    """The assets whose newest row is in doubt, and the books that rest on one, lack a price or have missed a split."""
    doubted = [name for name, facts in market.facts.items() if facts.provisional]
    valuations = [market.valuation(name) for name in books]
    return doubted + [
        own.book.name for own in valuations if own.late or own.book.pending_splits or set(own.priced_now) & set(doubted)
    ]


def _without_doubted_rows(session: Session, stored: StoredStudy, cores: int) -> pd.DataFrame | None:
    """The outlook's figures without any newest row that is in doubt, as `var_without` and so on. None if none is."""
    data = stored.data
    if not any(facts.provisional for facts in data.assets.values()):
        return None
    assets = {name: facts.provisional.without if facts.provisional else facts for name, facts in data.assets.items()}
    other = replace(stored, data=replace(data, assets=assets))
    scores = outlook_scores(other, session.plan(other), cores, {})
    outlook = aggregate(other.study, other.data, scores.values())["outlook"]
    figures = outlook.columns.intersection(["volatility", "var", "es", "var_money", "es_money"])
    return outlook[ledger.SERIES].join(outlook[figures].add_suffix("_without"))


def mark_as_old(study_file: Path, error: BaseException) -> None:
    """After a failed update, say in the study's outlook and beside it that it is an earlier one."""
    reason = notice_of(error)
    for root in () if reason.kind == BUSY else owned_roots(study_file):
        with suppress(OSError, ValueError, KeyError):
            # As text, so that no figure changes.
            outlook = pd.read_csv(root / OUTLOOK, dtype=str, keep_default_na=False)
            note = f"The update of {pd.Timestamp.now():%F %H:%M} failed, so {OUTLOOK} is old: {reason}\n"
            write_if_changed(root / OUT_OF_DATE, note.encode())
            # Data that go back in time leave the outlook newer than they are.
            if reason.kind != BACK_DATED:
                warnings = (OLD + " " + outlook["warnings"].str.removeprefix(OLD).str.strip()).str.strip()
                with atomic(root / OUTLOOK) as temporary:
                    outlook.assign(warnings=warnings).to_csv(temporary, index=False)


def _book_origins(market: StudyPrices) -> dict[str, pd.Timestamp]:
    """Of the books that have prices."""
    origins = {}
    for name in market.data.portfolios:
        with suppress(VolgridError):
            origins[name] = market.valuation(name).origin
    return origins


def _back_dated(latest: ledger.LastIssues, origins: Mapping[str, tuple[str, pd.Timestamp]]) -> dict[str, RefusedAsset]:
    """Those whose symbol has an issue from a later origin. A mistyped date in the future blocks none."""
    refused = {}
    for name, (symbol, origin) in origins.items():
        issued = latest.origins.get((name, symbol), origin)
        if origin < issued <= pd.Timestamp.now() + DAY:
            text = (
                f"the data end on {show_time(origin)}, but the ledger has a forecast from {show_time(issued)} already, "
                "and takes no back-dated one"
            )
            refused[name] = RefusedAsset(
                name, symbol, (Notice(BACK_DATED, text, "restore the newer prices", (origin,)),)
            )
    return refused


def _subjects(market: StudyPrices, rows: pd.DataFrame) -> pd.DataFrame:
    """By asset or book: what the ledger keeps to tie its forecasts to what followed."""
    data = market.data
    hashes = {name: facts.data_hash for name, facts in data.assets.items()}
    hashes |= {
        name: digest(book.digest, [hashes.get(a) for a in book.needed]) for name, book in data.portfolios.items()
    }
    columns = {
        name: {"data_hash": hashes[name], **market.subject(name, origin).columns()}
        for name, origin in rows.groupby("asset")["origin"].max().items()
    }
    return pd.DataFrame.from_dict(columns, orient="index")


def _last_verdicts(root: Path) -> dict[tuple[str, int], Verdict]:
    """Those of the last run. Releases 0.3 and 0.4 recommended from a table of their own."""
    for name in ("outlook_rankings", "rankings"):
        with suppress(OSError, ValueError, KeyError):
            return verdicts(read_table(root / "tables" / f"{name}.csv"))
    return {}


def _gone(root: Path, data: Dataset) -> list[str]:
    """The symbols of the last outlook that the study no longer holds."""
    present, refused = (
        {*(f.symbol for f in data.assets.values()), *data.portfolios, *data.unread_portfolios},
        set(map(usable_name, data.refused)),
    )
    with suppress(OSError, ValueError, KeyError):
        symbols = read_table(root / OUTLOOK)["symbol"].unique()
        return [symbol for symbol in symbols if symbol not in present and usable_name(symbol) not in refused]
    return []
