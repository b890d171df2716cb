"""One use of a study's results folder: its lock, its manifest, and what is done before and after the jobs."""

import fcntl
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from volgrid.data.sessions import NOW, AsOf
from volgrid.engine.steps import needed_columns
from volgrid.errors import Notice, VolgridError, notice_of
from volgrid.files import PARTIAL, atomic, digest, remove, write_if_changed
from volgrid.io.source import Source
from volgrid.ledger.issues import LastIssues, latest_issues, ledger_files
from volgrid.ledger.splits import with_pending_splits
from volgrid.pipeline import store
from volgrid.pipeline.digests import loss_digests, model_digest, source_digest, stage_digest
from volgrid.pipeline.forecast_files import has_current_code, is_settled
from volgrid.pipeline.jobs import summary
from volgrid.pipeline.manifest import FOR_JOBS, STAGES, Job, Manifest, add_jobs, root_of
from volgrid.pipeline.ownership import claim, refuse_other_study
from volgrid.pipeline.provenance import study_yaml, write_provenance
from volgrid.pipeline.publishing import is_published, note_out_of_date, out_of_date, publish
from volgrid.pipeline.reading import fetch_prices, moment_of_reading, stored_data
from volgrid.pipeline.store import FrameFolder
from volgrid.pipeline.walk_cache import spare_walks
from volgrid.run.scores import failure_lines, failures_table
from volgrid.study import Study, find_study, load_study
from volgrid.wording import printable

BUSY = "busy"
# The key of Snakemake's config by which `volgrid run` names its results folder. A user's config has no such key.
ROOT_KEY = "_volgrid_results"
RESOLVED_STUDY = "store/study.yaml"


@dataclass(frozen=True)
class Request:
    """A study file, and how to run it."""

    file: Path
    data_dir: Path | None = None
    overwrite: bool = False
    overrides: Mapping[str, Any] | None = None
    as_of: AsOf = NOW


class Session:
    """A job on a cluster has only the `root`, in which it finds the manifest."""

    # That of `volgrid run`, which starts Snakemake in its own process.
    of_command: ClassVar["Session | None"] = None

    def __init__(self, root: Path, request: Request | None = None, study: Study | None = None) -> None:
        self.root, self._request, self._study = root, request, study
        self._manifest: Manifest | None = None

    @classmethod
    def of(cls, request: Request) -> Self:
        study = load_study(request.file, request.data_dir, request.overrides)
        return cls(root_of(study.settings.name), request, replace(study, as_of=request.as_of))

    @property
    def study(self) -> Study:
        return self._study or self.manifest.study

    @cached_property
    def key(self) -> str:
        """The manifest's. It changes with the study, the code, the day, or the size or times of a file that is read."""
        hold_lock(self.root)
        study = self.study
        sources: list[Source] = [*(s for entry in study.assets.values() for s in entry.sources), *study.events.values()]
        paths = {path for own in sources for path in own.path} | {p.path for p in study.portfolios.values() if p.path}
        stats = [Path(path).stat() if Path(path).exists() else None for path in sorted(paths)]
        times = [stat and (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]
        code = [source_digest(__name__), *map(stage_digest, ("scores", *STAGES)), *map(model_digest, study.leaves)]
        issued = [path.name for path in ledger_files(self.root)]
        source = self._request and str(self._request.file.resolve())
        return digest(study_yaml(study), source, times, code, loss_digests(study), issued, moment_of_reading(study))

    @property
    def _file(self) -> Path:
        return self.root / "store" / "manifests" / self.key

    @property
    def resolved_study(self) -> Path:
        """The checkpoint's input. It is written when the key changes, so it is newer than any result of another."""
        return self.root / RESOLVED_STUDY

    def _resolve_study(self) -> None:
        with atomic(self.resolved_study, sync=False) as temporary:
            temporary.write_text(study_yaml(self.study), encoding="utf-8")

    @property
    def manifest(self) -> Manifest:
        self._manifest = self._manifest or store.load(self.root / FOR_JOBS)
        return self._manifest

    def has_manifest(self) -> bool:
        """Whether this state of the study has been read already, and the store still holds its data."""
        if not self._manifest:
            with _as_exit():
                found: Manifest | None = store.find(self._file)
            if found and all(store.is_whole(found.frames / key) for key in found.data.digests):
                self._use(found)
            else:
                self._file.unlink(missing_ok=True)
                self._resolve_study()
        return self._manifest is not None

    def checkpoint(self, key: str, cores: int) -> None:
        """Snakemake's main process holds the lock. A manifest that is in use is only put back, as for `--forceall`."""
        self.key = key
        if self._manifest:
            store.save(self.manifest.file, self.manifest)
        else:
            self.write_manifest(cores)
            self.begin()

    def write_manifest(self, cores: int, refresh: bool = False) -> Manifest:
        """Fetch missing prices, read the data and list the jobs. Every fault in the data is found here."""
        assert self._request
        study, file = self.study, self._file
        if not self.resolved_study.exists():
            self._resolve_study()
        frames = FrameFolder(self.root / "store" / "data" / source_digest("volgrid.pipeline.reading"))
        data = stored_data(study, frames, cores, failed := fetch_prices(study, refresh))
        if any(book.quantities for book in data.books.values()):
            data = with_pending_splits(data, self.last_issues.headlines(next(iter(study.estimators))))
        return self.plan(Manifest(file, self._request.file, study, data, frames.folder, downloads_failed=bool(failed)))

    @cached_property
    def last_issues(self) -> LastIssues:
        return latest_issues(self.root)

    def plan(self, manifest: Manifest) -> Manifest:
        """List the jobs for a manifest's data, and make it the one that jobs read."""
        assert self._request
        manifest, data, file = replace(manifest, jobs={}), manifest.data, manifest.file
        add_jobs(manifest)
        tasks = (task for job in manifest.jobs.values() if job.walks for task in job.walks.tasks)
        if not any(t.protocol.min_train <= data.assets[t.asset].series[t.estimator].periods for t in tasks):
            raise VolgridError("\n".join(failure_lines(known_failures(manifest))))
        if not self._request.overwrite:
            refuse_other_study(manifest)
        for other in set(file.parent.glob("*")) - {file}:
            other.unlink()
        store.save(file, manifest)
        self._use(manifest)
        return manifest

    def _use(self, manifest: Manifest) -> None:
        """Drop the outputs that are damaged or hold a failure worth another try, and all that follow from them."""
        self._manifest, dropped = manifest, set[Path]()
        write_if_changed(self.root / FOR_JOBS, manifest.file.read_bytes(), sync=False)
        for job in manifest.jobs.values():
            if not (dropped.isdisjoint(job.inputs) and job.output.exists() and _is_sound(manifest, job)):
                remove(job.output)
                dropped.add(job.output)

    def begin(self) -> None:
        """A query, such as a dry run, reaches neither this nor `finish`."""
        if self._manifest:
            claim(self.manifest)
            note_out_of_date(self.root, out_of_date(self.manifest))

    def finish(self) -> None:
        """Publish what a run that stopped early has made, and clear the store of what the study no longer needs."""
        if not (manifest := self._manifest):
            return
        for stage in STAGES:
            if manifest.stage(stage).output.exists() and not manifest.publisher(stage).output.exists():
                publish(manifest, stage)
        if manifest.publisher("tables").output.exists():
            write_provenance(manifest.study, manifest.data, self.root)
        note_out_of_date(self.root, out_of_date(manifest))
        prune(manifest)

    def exit_on_failures(self) -> None:
        """For Snakemake by itself. `volgrid run` says more."""
        if self is not Session.of_command and self._manifest and len(summary(self._manifest).get("failures", ())):
            sys.exit(f"Part of the study failed: see {self.root}/tables/failures.csv")


def _is_sound(manifest: Manifest, job: Job) -> bool:
    if job.kind == "published":
        return is_published(manifest, job.names[0])
    if job.walks:
        return is_settled(job.output) and has_current_code(job.output, manifest.source.parent)
    return store.is_whole_folder(job.output)


def prune(manifest: Manifest) -> None:
    root, jobs = manifest.root, manifest.jobs.values()
    frames = [manifest.frames / key for key in manifest.data.digests]
    kept = {*frames, *manifest.frames.glob("*.assets"), *(job.output for job in jobs), *map(manifest.log, jobs)}
    kept |= {root / "store" / "walks", root / RESOLVED_STUDY, root / FOR_JOBS}
    kept |= set() if manifest.downloads_failed else {manifest.file}
    on_the_way, pending = {folder for path in kept for folder in path.parents}, [root / "store"]
    pending += [root / "logs" / kind for kind in {job.kind for job in jobs}]
    for folder in pending:
        for path in set(folder.glob("*")) - kept:
            if path in on_the_way:
                pending.append(path)
            else:
                remove(path)
    for path in [*spare_walks(manifest), *root.rglob(f".*{PARTIAL}"), *root.glob(f"ledger/*/.*{PARTIAL}")]:
        remove(path)


def known_failures(manifest: Manifest) -> pd.DataFrame:
    """The rows of `failures` that the data alone decide."""
    study, rows = manifest.study, []

    @cache
    def lacks_columns(model: str, columns: tuple[str, ...]) -> Notice | None:
        try:
            for leaf in study.models[model].leaves:
                needed_columns(leaf.model, columns)
        except Exception as error:  # A user's model can raise anything.
            return notice_of(error)
        return None

    for (name, facts), estimator, model in product(manifest.data.assets.items(), study.estimators, study.models):
        series = facts.series.get(estimator)
        if reason := (series.unscored or lacks_columns(model, series.columns)) if series else facts.faults[estimator]:
            rows.append((name, estimator, model, reason))
    return failures_table(study, manifest.data, pd.DataFrame(rows))


def hold_lock(root: Path) -> None:
    """The system releases this lock when the process ends, however it ends."""
    root.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(root / ".lock", os.O_CREAT | os.O_RDWR, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise VolgridError(Notice(BUSY, f"another run is using {root}", "wait for it to end, or stop it")) from None


@contextmanager
def _as_exit() -> Iterator[None]:
    """Snakemake would show a traceback."""
    try:
        yield
    except VolgridError as error:
        raise SystemExit(printable(f"Error: {error}")) from None


def open_session(config: Mapping[str, Any], config_files: Sequence[Path]) -> Session:
    """The Snakefile's. It reads the study file, and no data."""
    if ROOT_KEY in config:
        return Session.of_command or Session(Path(config[ROOT_KEY]))
    overrides = {key: value for key, value in config.items() if key not in ("data_dir", "overwrite")}
    with _as_exit():
        if "study" in config:
            file, overrides = find_study(str(config["study"])), {}
        else:
            file = Path(config_files[-1]) if config_files else find_study("demo")
        data_dir = Path(config["data_dir"]) if config.get("data_dir") else None
        return Session.of(Request(file, data_dir, bool(config.get("overwrite")), overrides))
