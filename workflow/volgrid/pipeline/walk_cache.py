"""Saved walks, from which later ones go on. They lie beside the jobs' outputs, so a failed job loses no fit.

A saved walk is a folder: its forecasts as parquet, a hard link to the series that they came from, and the fits as a
pickle. A job's output has hard links to the same parquet files.
"""

import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from volgrid.core.errors import Notice, VolgridError
from volgrid.core.files import digest, frame_digest, remove
from volgrid.core.lazy import Lazy
from volgrid.engine.checkpoints import Checkpoint
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.panel_training import AssetCheckpoint, Training
from volgrid.engine.plugins import loaded_sources, plugin_file
from volgrid.engine.user_code import FileDigests, are_unchanged, recording
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.pipeline import store
from volgrid.pipeline.digests import model_digest, model_source_digest, runtime_of
from volgrid.pipeline.forecast_files import BORROWED, read_walk, window_spec_name, write_borrowed, write_walk
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.run.walker import Walker, WalkOrFailure
from volgrid.run.walks import Task

STATE, CODE, FORECASTS, SERIES = "state", "code.json", "forecasts.parquet", "series"
# Forecasting a month of days again costs an update less than writing all of a walk's forecasts.
MOST_UNSAVED_PERIODS = 22
# Fills a new folder, going on from an earlier one if there is any.
Writer = Callable[[Path, Path | None], None]


def walk_recipe(stored: StoredStudy, leaf: ModelSpec, estimator: str, source: str) -> str:
    """A digest of what the walks of a model and estimator depend on, apart from libraries, data and window spec."""
    study, settings = stored.study, json.loads(leaf.settings)
    if leaf.file:
        settings["path"] = estimator, stored.data.count > 1, len(study.estimators) > 1
    on_gpu = study.settings.gpu and runtime_of(leaf) in ("network", "foundation")
    return digest(source, settings, repr(study.estimators[estimator]), study.settings.max_horizon, on_gpu)


def walk_folder(stored: StoredStudy, recipe: str, window_spec: WindowSpec) -> Path:
    """A short history's early window spec changes as it grows, so all of those share a folder."""
    rules = window_spec_name(window_spec) if window_spec in stored.study.settings.window_specs else "early"
    return stored.root / "store" / "walks" / f"{recipe}-{rules}"


class _Listing:
    """The saved walks in a folder, each named after the digest of the values that it read and after its asset."""

    def __init__(self, folder: Path) -> None:
        self.by_data: dict[str, list[Path]] = {}
        self.by_asset: dict[str, list[Path]] = {}
        for path in folder.glob("[!.]*"):
            data, _, asset = path.name.partition("-")
            self.by_data.setdefault(data, []).append(path)
            self.by_asset.setdefault(asset, []).append(path)


class WalkCache:
    """The saved walks of one model and estimator. `source` is the digest of the model's source files when planned.

    `user_modules` are the user's files that the walks ran, now or when they were saved, beyond those in `source`.
    A path inside the study's folder is relative to it, so that the study can be moved.
    """

    def __init__(self, stored: StoredStudy, model: str, estimator: str, source: str) -> None:
        self.stored, self.leaf, self.estimator, self.source = stored, stored.leaf(model), estimator, source
        self.user_modules: FileDigests = {}
        self._executed: FileDigests = {}
        self._listing = cache(_Listing)

    def files(self, task: Task) -> dict[Task, Path | Notice]:
        """The file of forecasts for each asset of a shared task, or the reason that there is none."""
        walker, save = self._walker(task), self._save_together if task.leaf.is_panel else self._save_one
        with self._recording():
            return walker.outcomes(lambda: save(walker))

    def walk(self, task: Task) -> WalkOrFailure:
        """The walk of a model of one series, for an update."""
        walker = self._walker(task)
        with self._recording():
            return walker.outcomes(lambda: {task.asset: self._continued(walker)})[task]

    def training(self, window_spec: WindowSpec) -> Path:
        """The file with the `Training` of an `IndependentRefits` model. Raises VolgridError if that fails."""
        with self._recording():
            walker = self._walker(Task("", self.estimator, self.leaf, window_spec))
            frames = {name: walker.series_digest(name) for name in walker.series}

            def write(folder: Path, earlier: Path | None) -> None:
                before = None
                if earlier:
                    training, markets = store.load(earlier / STATE)
                    series = Lazy(markets, lambda asset: store.load(earlier / SERIES / asset))
                    before = training, walker.panel(series, markets)
                store.save(folder / STATE, (walker.train(before), {name: walker.markets[name] for name in frames}))
                for name, key in frames.items():
                    store.link(self.stored.frames / key, folder / SERIES / name)

            return self._saved(walker.task, digest(frames, walker.markets, repr(window_spec)), write) / STATE

    def member_file(self, task: Task, trained: Callable[[WindowSpec], tuple[Training, str]]) -> Path | Notice:
        """The file of one asset's forecasts from such a training, which `trained` gives with its digest."""
        walker = self._walker(task)

        def save() -> dict[str, Path]:
            training, training_digest = trained(task.window_spec)

            def write(folder: Path, earlier: Path | None) -> None:
                _write_checkpoint(folder, walker.walk_member(training, _read_checkpoint(earlier)), walker)

            # The asset's name is part of it, since each asset has its own first origin in the training.
            return {task.asset: self._saved(task, digest(training_digest, task.asset), write) / FORECASTS}

        with self._recording():
            return walker.outcomes(save)[task]

    def _continued(self, walker: Walker) -> Walk:
        """Go on from the asset's saved walk. That is replaced only after a new fit, or once it is far behind."""
        task = walker.task
        if (earlier := self._earlier(task)) is None:
            return read_walk(self._save_one(walker)[task.asset])
        before = _read_with_series(earlier)
        with self._planned_source(task):
            checkpoint = walker.walk_one(before)
        if checkpoint.fits != before.fits or len(checkpoint.series) - len(before.series) > MOST_UNSAVED_PERIODS:
            self._save_one(walker, checkpoint)
        return checkpoint.walk

    def _save_one(self, walker: Walker, made: Checkpoint | None = None) -> dict[str, Path]:
        """Make the walk, unless it has just been `made`, and save it."""
        task = walker.task

        def write(folder: Path, earlier: Path | None) -> None:
            checkpoint = made or walker.walk_one(_read_with_series(earlier) if earlier else None)
            _write_checkpoint(folder, replace(checkpoint, series=pd.DataFrame()), walker)
            store.link(self.stored.frames / walker.series_digest(task.asset), folder / SERIES)

        # A file of forecasts is searched by the asset's name.
        values = frame_digest(walker.columns_read(task.asset)), task.asset if task.leaf.file else ""
        return {task.asset: self._saved(task, digest(values, repr(task.window_spec)), write) / FORECASTS}

    def _save_together(self, walker: Walker) -> dict[str, Path]:
        def write(folder: Path, earlier: Path | None) -> None:
            before = store.load(earlier / STATE) if earlier else None
            if earlier and before:
                before = replace(before, walks={name: read_walk(earlier / f"{name}.parquet") for name in before.walks})
            checkpoint = walker.walk_together(before)
            for name, walk in checkpoint.walks.items():
                write_walk(folder / f"{name}.parquet", walk, walker.times(name))
                if walk.proxy_history:
                    write_borrowed(folder / f"{name}{BORROWED}.parquet", walk.proxy_history)
            walks = {name: _without_forecasts(walk) for name, walk in checkpoint.walks.items()}
            store.save(folder / STATE, replace(checkpoint, walks=walks))

        values = {name: frame_digest(walker.columns_read(name)) for name in walker.series}
        saved = self._saved(walker.task, digest(values, walker.markets, repr(walker.window_spec)), write)
        return {name: file for name in walker.series if (file := saved / f"{name}.parquet").exists()}

    def _saved(self, task: Task, data: str, write: Writer) -> Path:
        """The saved walk on the same `data` under any name, or else a new one that goes on from the asset's last."""
        place = walk_folder(self.stored, self._recipe, task.window_spec) / f"{data}-{task.asset}"
        listing = self._listing(place.parent)
        older = [path for path in listing.by_asset.get(task.asset, ()) if path != place]
        if not self._is_usable(place):
            same = next(filter(self._is_usable, listing.by_data.get(data, ())), None)
            with store.new_folder(place) as folder:
                if same:
                    for name in store.contents(same):
                        store.link(same / name, folder / name)
                else:
                    with self._planned_source(task):
                        write(folder, self._earlier(task))
                    self._note_user_modules()
                    (folder / CODE).write_text(json.dumps([self._code, self.user_modules]))
        for path in older:
            remove(path)
        return place

    def _earlier(self, task: Task) -> Path | None:
        """The asset's saved walk, if one can go on from it."""
        if task.window_spec not in self.stored.study.settings.window_specs:
            return None
        listing = self._listing(walk_folder(self.stored, self._recipe, task.window_spec))
        return next(filter(self._is_usable, listing.by_asset.get(task.asset, ())), None)

    def _is_usable(self, saved: Path) -> bool:
        """Whether a saved walk is whole, and ran the libraries and the user's modules as they are now."""
        if not store.is_whole_folder(saved):
            return False
        code, modules = json.loads((saved / CODE).read_bytes())
        if code != self._code or not are_unchanged(modules, self.stored.file.parent):
            return False
        self.user_modules |= modules
        return True

    @cached_property
    def _recipe(self) -> str:
        return walk_recipe(self.stored, self.leaf, self.estimator, self.source)

    @cached_property
    def _code(self) -> str:
        """With the libraries of this process, which in a conda environment are not those of the planner."""
        return model_digest(self.leaf)

    def _walker(self, task: Task) -> Walker:
        return Walker(self.stored.study, self.stored.data, task)

    def _recording(self) -> AbstractContextManager[None]:
        may_run_user_code = plugin_file(self.leaf.kind) or self.leaf.kind == "regressor"
        return recording(self._executed) if may_run_user_code else nullcontext()

    def _note_user_modules(self) -> None:
        in_source = loaded_sources(self.leaf.kind).files.values() if plugin_file(self.leaf.kind) else ()
        folder = Path(os.path.abspath(self.stored.file.parent))
        for path, content in self._executed.items():
            if content not in in_source:
                self.user_modules[path.removeprefix(f"{folder}{os.sep}")] = content

    @contextmanager
    def _planned_source(self, task: Task) -> Iterator[None]:
        """A walk is saved under the digest of the source that was planned, so other source must not make it."""

        def check() -> None:
            if model_source_digest(self.leaf) != self.source:
                raise VolgridError("its source or file changed during this run; run the study again")

        try:
            check()
            yield
            check()
        except VolgridError:
            print(f"{task.leaf.kind} on {task.asset}, {task.estimator}:\n{traceback.format_exc()}", file=sys.stderr)
            raise


def _write_checkpoint(folder: Path, checkpoint: Checkpoint | AssetCheckpoint, walker: Walker) -> None:
    write_walk(folder / FORECASTS, checkpoint.walk, walker.times(walker.task.asset))
    store.save(folder / STATE, replace(checkpoint, walk=_without_forecasts(checkpoint.walk)))


def _read_checkpoint(folder: Path | None) -> Any:
    return replace(store.load(folder / STATE), walk=read_walk(folder / FORECASTS)) if folder else None


def _read_with_series(folder: Path) -> Checkpoint:
    return replace(_read_checkpoint(folder), series=store.load(folder / SERIES))


def _without_forecasts(walk: Walk) -> Walk:
    """What stands in a pickle for a walk that is saved as parquet."""
    return Walk(walk.paths[:0].copy(), walk.floored[:0].copy())
