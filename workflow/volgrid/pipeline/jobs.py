"""What each of Snakemake's jobs does. The work itself is `volgrid.run`'s, and goes to a worker process."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import pandas as pd

from volgrid.errors import OUT_OF_MEMORY, Notice, notice_of
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.slices import Cell
from volgrid.files import write_if_changed
from volgrid.ledger.issue_scores import score_issues
from volgrid.ledger.issues import issues
from volgrid.models.networks.device import GPU_VARIABLE
from volgrid.pipeline import store, workers
from volgrid.pipeline.forecast_files import stored_run, write_forecasts
from volgrid.pipeline.manifest import FOR_JOBS, Job, Manifest
from volgrid.pipeline.provenance import report_provenance
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.walk_cache import WalkCache
from volgrid.report.figures import Picture
from volgrid.report.findings import Findings
from volgrid.report.page import render_page
from volgrid.report.paper import write_paper
from volgrid.result_files import cell_path, read_cell, write_cells, write_histories, write_tables
from volgrid.run.members import KeptByCell
from volgrid.run.scores import Scores, conclude, findings_of, score
from volgrid.run.walks import Task, Walked
from volgrid.study.opening import Book

PRIVATE = ".private"
SUMMARY, CAPTIONS = f"{PRIVATE}/tables", f"{PRIVATE}/captions"


def run(manifest: Manifest, key: str, will_be_retried: bool = False) -> None:
    """Make a job's output."""
    job = manifest.jobs[key]
    with cause_logged(manifest.log(job)):
        if job.kind == "published":
            write_if_changed(job.output, json.dumps(publish(manifest, job.names[0])).encode())
        else:
            _in_worker(manifest, job, will_be_retried)


@contextmanager
def cause_logged(log: Path) -> Iterator[None]:
    """Begin a job's log, and end it with the cause of any failure."""
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_text("")
    try:
        yield
    except Exception as error:
        with log.open("a") as stream:
            print(notice_of(error), file=stream)
        raise


def _in_worker(manifest: Manifest, job: Job, will_be_retried: bool) -> None:
    """A worker that dies or runs out of memory fails its job.

    If that will not be retried, a forecasting job finds the walks that are to blame, so that they cost only themselves.
    """
    alone = job.walks is not None and (job.walks.gpu or job.walks.runs_user_code)
    call, file = partial(workers.call, log=manifest.log(job), alone=alone), manifest.root / FOR_JOBS
    try:
        call(work, file, job.key, {}, will_be_retried)
    except workers.WorkerDied:
        if will_be_retried or job.walks is None:
            raise
        crashed = {}
        for task in dict.fromkeys(task.shared for task in job.walks.tasks):
            try:
                call(walk_alone, file, job.key, task)
            except workers.WorkerDied as death:
                crashed[task] = notice_of(death)
        call(work, file, job.key, crashed, False)


@lru_cache(maxsize=1)
def _manifest(file: Path, written: int) -> Manifest:
    manifest: Manifest = store.load(file)
    return manifest


def _job(file: Path, key: str) -> tuple[Manifest, Job]:
    manifest = _manifest(file.resolve(), file.stat().st_mtime_ns)
    return manifest, manifest.jobs[key]


def work(file: Path, key: str, crashed: Mapping[Task, Notice], will_be_retried: bool) -> None:
    manifest, job = _job(file, key)
    if job.walks:
        saved = WalkCache(manifest, job.walks)
        walks, steps = _walks(saved, crashed, will_be_retried), manifest.study.settings.max_horizon
        write_forecasts(job.output, manifest.data, steps, walks, saved.user_modules)
        return
    write = {"scores": _scores, "tables": _tables, "figures": _figures, "report": _report}[job.kind]
    with store.new_folder(job.output) as folder:
        write(manifest, job, folder)


def walk_alone(file: Path, key: str, task: Task) -> None:
    manifest, job = _job(file, key)
    assert job.walks
    WalkCache(manifest, job.walks).make_walks(task)


def _walks(saved: WalkCache, crashed: Mapping[Task, Notice], will_be_retried: bool) -> Iterator[tuple[Task, Walked]]:
    walks, made = saved.walks, dict[Task, Walked]()
    os.environ[GPU_VARIABLE] = str(int(walks.gpu))
    for task in walks.tasks:
        if task not in made and task.shared not in crashed:
            made |= saved.make_walks(task.shared)
        walk = crashed.get(task.shared) or made.pop(task)
        if will_be_retried and isinstance(walk, Notice) and walk.kind == OUT_OF_MEMORY:
            raise MemoryError(walk.text)
        yield task, walk


def _scores(manifest: Manifest, job: Job, folder: Path) -> None:
    study_run = stored_run(manifest)
    for name in job.names:
        scores = score(study_run, name, backtest=True)
        write_cells(scores.cells.items(), folder)
        write_histories(scores.histories, folder)
        store.save(folder / PRIVATE / name, Scores(scores.tables))


def outlooks(file: Path, key: str) -> dict[str, Scores]:
    """What an update needs of the scoring job of some assets."""
    manifest, job = _job(file, key)
    study_run = stored_run(manifest)
    return {name: score(study_run, name, backtest=False) for name in job.names}


def book_outlook(file: Path, key: str, book: Book, known: KeptByCell) -> Scores:
    """The same for a `book`, which knows its earlier holdings."""
    manifest, _ = _job(file, key)
    study_run = replace(stored_run(manifest), data=replace(manifest.data, books={book.name: book}))
    return score(study_run, book.name, backtest=False, known=known)


def _score_folders(manifest: Manifest) -> dict[str, Path]:
    """By asset or book, in the study's order."""
    folders = {name: job.output for job in manifest.of_kind("scores") for name in job.names}
    return {name: folders[name] for name in [*manifest.data.assets, *manifest.data.books]}


def _tables(manifest: Manifest, job: Job, folder: Path) -> None:
    scores = (store.load(own / PRIVATE / name) for name, own in _score_folders(manifest).items())
    tables = conclude(manifest.study, manifest.data, scores)
    if (issued := score_issues(stored_run(manifest), issues(manifest.root))) is not None:
        tables["ledger"] = issued
    store.save(folder / SUMMARY, tables)
    write_tables(tables, folder)


def summary(manifest: Manifest) -> dict[str, pd.DataFrame]:
    """Every table, or nothing before they are made."""
    return store.find(manifest.stage("tables").output / SUMMARY) or {}


def stored_findings(manifest: Manifest, tables: dict[str, pd.DataFrame]) -> Findings | None:
    """None if nothing could be scored."""
    folders = _score_folders(manifest)
    scores_of = lru_cache(maxsize=4)(lambda asset: store.load(folders[asset] / PRIVATE / asset))
    return findings_of(manifest.study, manifest.data, tables, scores_of) if "losses" in tables else None


def _figures(manifest: Manifest, job: Job, folder: Path) -> None:
    findings = stored_findings(manifest, store.load(manifest.stage("tables").output / SUMMARY))
    store.save(folder / CAPTIONS, write_paper(findings, folder) if findings else [])


def _report(manifest: Manifest, job: Job, folder: Path) -> None:
    drawn, folders = manifest.stage("figures").output, _score_folders(manifest)
    pictures = [
        Picture(figure.name, figure.caption, (drawn / "figures" / f"{figure.name}.png").read_bytes())
        for figure in store.load(drawn / CAPTIONS)
    ]

    def cell_of(asset: str, estimator: str, horizon: int, model: str) -> Columns | None:
        path = folders[asset] / cell_path(Cell(asset, estimator, horizon, model))
        return read_cell(path) if path.is_file() else None

    if findings := stored_findings(manifest, store.load(manifest.stage("tables").output / SUMMARY)):
        page = render_page(findings, pictures, report_provenance(manifest.study), cell_of)
        (folder / "report.html").write_text(page, encoding="utf-8")
