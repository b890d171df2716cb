"""Extend a study's walks to the new bars and issue their forecasts, without scoring."""

import json
from collections import ChainMap
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from volgrid.errors import TOO_SHORT, Notice, VolgridError
from volgrid.evaluation.verdict import Verdict, verdicts
from volgrid.files import atomic, digest
from volgrid.ledger import issues as ledger
from volgrid.ledger.subjects import Market
from volgrid.pipeline import jobs, workers
from volgrid.pipeline.manifest import FOR_JOBS, Job, Manifest, ShardWalks
from volgrid.pipeline.ownership import note_ledger
from volgrid.pipeline.provenance import STUDY_FILE, versions, write_provenance
from volgrid.pipeline.publishing import note_out_of_date, out_of_date
from volgrid.pipeline.session import Session, prune
from volgrid.result_files import OUTLOOK, read_table, write_csv
from volgrid.run.loading import Dataset, Refused
from volgrid.run.scores import Scores, conclude, failure_lines, failures_table
from volgrid.settings import usable_name
from volgrid.times import DAY, show_time


@dataclass(frozen=True)
class Update:
    """`previous` is the volatility that each row of the outlook had in the last issue from an earlier origin.

    `issue` is the new file of the ledger, or None if every forecast was there already. `gone` has the
    symbols of the last outlook that the study no longer holds.
    """

    outlook: pd.DataFrame
    previous: pd.Series
    failures: pd.DataFrame
    issue: Path | None
    gone: list[str]


def update(session: Session, cores: int, refresh: bool = False) -> Update:
    manifest = session.write_manifest(cores, refresh)
    study, root, latest = manifest.study, manifest.root, ledger.latest_issues(manifest.root)
    origins = {name: (facts.symbol, facts.last) for name, facts in manifest.data.assets.items()}
    if len(cut_short := _back_dated(latest, origins)) == len(origins):
        failures = failures_table(study, replace(manifest.data, refused=cut_short), pd.DataFrame())
        raise VolgridError("nothing is issued.\n" + "\n".join(failure_lines(failures)))
    session.begin()
    scores = _outlooks(manifest, cores)
    books = {name: scores[name].tables["outlook"].get("origin", ()) for name in manifest.data.books}
    cut_short |= _back_dated(latest, {name: (name, pd.Timestamp(own[0])) for name, own in books.items() if len(own)})
    data = replace(manifest.data, refused=manifest.data.refused | cut_short)
    tables = conclude(study, data, (own for name, own in scores.items() if name not in cut_short), _last_verdicts(root))
    outlook, issue = tables["outlook"], None
    gone = _gone(root, manifest.data)
    with atomic(root / OUTLOOK) as temporary:
        write_csv(outlook, temporary)
    if len(rows := ledger.new_rows(outlook, latest.issued(outlook))):
        issue = ledger.write_issue(root, rows, _subjects(manifest.data, rows), json.dumps(versions()))
    note_ledger(manifest)
    if not (root / STUDY_FILE).exists():
        write_provenance(study, manifest.data, root)
    note_out_of_date(root, [place for place in out_of_date(manifest) if place != OUTLOOK])
    prune(manifest)
    return Update(outlook, latest.before(outlook)["volatility"], tables["failures"], issue, gone)


def _outlooks(manifest: Manifest, cores: int) -> dict[str, Scores]:
    """By asset and book. The classical models go on as they are scored, which spares writing their outputs."""
    apart = [job.key for job in manifest.jobs.values() if job.walks and _is_needed_apart(manifest, job.walks)]
    missing = [key for key in apart if not manifest.jobs[key].output.exists()]
    workers.each("Training", partial(jobs.run, manifest), missing, cores)

    def outlooks(job: Job) -> dict[str, Scores]:
        return workers.call(jobs.outlooks, manifest.root / FOR_JOBS, job.key, log=manifest.log(job))

    found = ChainMap(*workers.each("Forecasting", outlooks, manifest.of_kind("scores"), cores))
    names = [*manifest.data.assets, *manifest.data.books]
    return {name: _without_waiting(manifest, name, found[name]) for name in names}


def _is_needed_apart(manifest: Manifest, walks: ShardWalks) -> bool:
    return walks.runtime != "builtin" and walks.tasks[0].leaf in manifest.study.leaves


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
            refused[name] = Refused(name, symbol, (Notice("back_dated", text, "restore the newer prices", (origin,)),))
    return refused


def _subjects(data: Dataset, rows: pd.DataFrame) -> pd.DataFrame:
    """By asset or book: what the ledger keeps to tie its forecasts to what followed."""
    hashes = {name: facts.data_hash for name, facts in data.assets.items()}
    hashes |= {name: digest(book.digest, [hashes.get(a) for a in book.assets]) for name, book in data.books.items()}
    market = Market(data)
    columns = {
        name: {"data_hash": hashes[name], **market.subject(name, data.books.get(name), origin).columns()}
        for name, origin in rows.groupby("asset")["origin"].max().items()
    }
    return pd.DataFrame.from_dict(columns, orient="index")


def _last_verdicts(root: Path) -> dict[tuple[str, int], Verdict]:
    """Those of the last run. Release 0.2 ranked only by the target."""
    for name in ("outlook_rankings", "rankings"):
        with suppress(OSError, ValueError, KeyError):
            return verdicts(read_table(root / "tables" / f"{name}.csv"))
    return {}


def _gone(root: Path, data: Dataset) -> list[str]:
    """The symbols of the last outlook that the study no longer holds."""
    present, refused = {*(f.symbol for f in data.assets.values()), *data.books}, set(map(usable_name, data.refused))
    with suppress(OSError, ValueError, KeyError):
        symbols = read_table(root / OUTLOOK)["symbol"].unique()
        return [symbol for symbol in symbols if symbol not in present and usable_name(symbol) not in refused]
    return []
