"""Extend a study's walks to the new bars and issue their forecasts, without scoring."""

import json
from collections import ChainMap
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from volgrid.errors import TOO_SHORT, Notice, VolgridError, notice_of
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.files import atomic, digest, write_if_changed
from volgrid.ledger import issues as ledger
from volgrid.ledger import overnight
from volgrid.ledger.outcomes import Outcome, outcomes
from volgrid.ledger.splits import MissedSplit, missed_splits
from volgrid.ledger.subjects import Market
from volgrid.pipeline import jobs, workers
from volgrid.pipeline.manifest import FOR_JOBS, Job, Manifest, ShardWalks
from volgrid.pipeline.ownership import note_ledger, owned_roots
from volgrid.pipeline.provenance import STUDY_FILE, versions, write_provenance
from volgrid.pipeline.publishing import note_out_of_date, out_of_date
from volgrid.pipeline.session import BUSY, Session, prune
from volgrid.result_files import OUT_OF_DATE, OUTLOOK, read_table, write_csv
from volgrid.run.loading import Dataset, Refused
from volgrid.run.scores import Scores, conclude, failure_lines, failures_table, kept_of
from volgrid.settings import usable_name
from volgrid.study.opening import Book
from volgrid.times import DAY, show_time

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
    outcomes: list[Outcome]
    restated: list[overnight.Restatement]
    missing: list[overnight.MissingRow]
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
        return [split for book in self.data.books.values() for split in missed_splits(book, self.data)]

    @property
    def is_complete(self) -> bool:
        is_late = any(row.is_fault for row in self.missing)
        return not (len(self.failures) or self.data.stale or self.missed_splits or self.doubted or is_late)


def update(session: Session, cores: int, refresh: bool = False) -> Update:
    """Raises VolgridError if there is no forecast at all, and then leaves the outlook as it is."""
    manifest = session.write_manifest(cores, refresh)
    study, root, latest = manifest.study, manifest.root, session.last_issues
    origins = {name: (facts.symbol, facts.last) for name, facts in manifest.data.assets.items()}
    if len(cut_short := _back_dated(latest, origins)) == len(origins):
        failures = failures_table(study, replace(manifest.data, refused=cut_short), pd.DataFrame())
        raise VolgridError(Notice(BACK_DATED, "\n".join(failure_lines(failures))))
    session.begin()
    market = Market(manifest.data)
    books = _book_origins(market)
    newest = {name: own.last for name, own in market.facts.items()} | books
    restated = list(overnight.restatements(market, latest.recent))
    unsettled = latest.unsettled(newest, overnight.first_restated(market, restated), next(iter(study.estimators)))
    changes = overnight.book_changes(market, unsettled.drop_duplicates("asset", keep="last"))
    without = _without_doubted_rows(session, manifest, cores)
    scores = _outlooks(manifest, cores, changes.traded)
    cut_short |= _back_dated(latest, {name: (name, origin) for name, origin in books.items()})
    data = replace(manifest.data, refused=manifest.data.refused | cut_short)
    tables = conclude(study, data, (own for name, own in scores.items() if name not in cut_short), _last_verdicts(root))
    outlook, issue, gone = tables["outlook"], None, _gone(root, manifest.data)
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
    note_ledger(manifest)
    if not (root / STUDY_FILE).exists():
        write_provenance(study, manifest.data, root)
    note_out_of_date(root, [place for place in out_of_date(manifest) if place != OUTLOOK])
    prune(manifest)
    # An asset without a new row has had its last period reported on an earlier morning.
    today = max(newest.values())
    resting = [name for name, key in origins.items() if key[1] < today and latest.origins.get((name, key[0])) == key[1]]
    return Update(
        tables,
        latest.before(outlook),
        changes.untraded,
        outcomes=list(outcomes(market, unsettled[~unsettled["asset"].isin(resting)], newest)),
        restated=restated,
        missing=list(overnight.missing_rows(market, list(books), study.as_of)),
        issue=issue,
        gone=gone,
        data=manifest.data,
    )


def _provisional(market: Market, books: Collection[str]) -> list[str]:
    """The assets whose newest row is in doubt, and the books that rest on one, lack a price or have missed a split."""
    doubted = [name for name, facts in market.facts.items() if facts.provisional]
    valuations = [market.valuation(name) for name in books]
    return doubted + [
        own.book.name for own in valuations if own.late or own.book.pending_splits or set(own.priced_now) & set(doubted)
    ]


def _without_doubted_rows(session: Session, manifest: Manifest, cores: int) -> pd.DataFrame | None:
    """The outlook's figures without any newest row that is in doubt, as `var_without` and so on. None if none is."""
    data = manifest.data
    if not any(facts.provisional for facts in data.assets.values()):
        return None
    assets = {name: facts.provisional.without if facts.provisional else facts for name, facts in data.assets.items()}
    other = session.plan(replace(manifest, data=replace(data, assets=assets)))
    outlook = conclude(other.study, other.data, _outlooks(other, cores, {}).values())["outlook"]
    session.plan(manifest)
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


def _book_origins(market: Market) -> dict[str, pd.Timestamp]:
    """Of the books that have prices."""
    origins = {}
    for name in market.data.books:
        with suppress(VolgridError):
            origins[name] = market.valuation(name).origin
    return origins


def _outlooks(manifest: Manifest, cores: int, earlier: Mapping[str, Book]) -> dict[str, Scores]:
    """By asset and book. The classical models go on as they are scored, which spares writing their outputs."""
    apart = [job.key for job in manifest.jobs.values() if job.walks and _is_needed_apart(manifest, job.walks)]
    missing = [key for key in apart if not manifest.jobs[key].output.exists()]
    workers.each("Training", partial(jobs.run, manifest), missing, cores)
    file, books = manifest.root / FOR_JOBS, manifest.data.books
    of_books = [job for job in manifest.of_kind("scores") if job.names[0] in books]

    def of_assets(job: Job) -> dict[str, Scores]:
        return workers.call(jobs.outlooks, file, job.key, log=manifest.log(job))

    def of_book(job: Job) -> dict[str, Scores]:
        book = replace(books[job.names[0]], earlier=earlier.get(job.names[0]))
        known = kept_of(found[name] for name in book.needed if name in found)
        return {book.name: workers.call(jobs.book_outlook, file, job.key, book, known, log=manifest.log(job))}

    found = ChainMap(
        *workers.each("Forecasting", of_assets, [j for j in manifest.of_kind("scores") if j not in of_books], cores)
    )
    found = ChainMap(found, *workers.each("Portfolios", of_book, of_books, cores))
    return {name: _without_waiting(manifest, name, found[name]) for name in [*manifest.data.assets, *books]}


def _is_needed_apart(manifest: Manifest, walks: ShardWalks) -> bool:
    leaf = walks.tasks[0].leaf
    return (walks.runtime != "builtin" or leaf.is_panel) and leaf in manifest.study.leaves


def _without_waiting(manifest: Manifest, name: str, scores: Scores) -> Scores:
    """A young asset that some model serves has not failed, although the others must wait for its history."""
    facts, failures = manifest.data.assets.get(name), pd.DataFrame(scores.tables["failures"])
    if not facts or facts.periods > manifest.study.settings.min_train or "outlook" not in scores.tables:
        return scores
    failures = failures.loc[[reason.kind != TOO_SHORT for reason in failures["reason"]]]
    return Scores(scores.tables | {"failures": failures.to_dict("list")})


def _back_dated(latest: ledger.LastIssues, origins: Mapping[str, tuple[str, pd.Timestamp]]) -> dict[str, Refused]:
    """Those whose symbol has an issue from a later origin. A mistyped date in the future blocks none."""
    refused = {}
    for name, (symbol, origin) in origins.items():
        issued = latest.origins.get((name, symbol), origin)
        if origin < issued <= pd.Timestamp.now() + DAY:
            text = (
                f"the data end on {show_time(origin)}, but the ledger has a forecast from {show_time(issued)} already, "
                "and takes no back-dated one"
            )
            refused[name] = Refused(name, symbol, (Notice(BACK_DATED, text, "restore the newer prices", (origin,)),))
    return refused


def _subjects(market: Market, rows: pd.DataFrame) -> pd.DataFrame:
    """By asset or book: what the ledger keeps to tie its forecasts to what followed."""
    data = market.data
    hashes = {name: facts.data_hash for name, facts in data.assets.items()}
    hashes |= {name: digest(book.digest, [hashes.get(a) for a in book.needed]) for name, book in data.books.items()}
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
        {*(f.symbol for f in data.assets.values()), *data.books, *data.unread},
        set(map(usable_name, data.refused)),
    )
    with suppress(OSError, ValueError, KeyError):
        symbols = read_table(root / OUTLOOK)["symbol"].unique()
        return [symbol for symbol in symbols if symbol not in present and usable_name(symbol) not in refused]
    return []
