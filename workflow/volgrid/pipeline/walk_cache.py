"""Save walks in results/<name>/store, and resume them later. A walk is one model's walk-forward run on one series.

The forecasting jobs and `volgrid update` get their forecasts through a `WalkCache`. It reuses a saved walk whose data
are the same, and otherwise resumes the asset's last saved walk. Walks are saved apart from the jobs' outputs, so a
failed job loses no finished walk. An output has hard links to the same parquet files.

Each saved walk is a folder, `store/walks/<model settings digest>-<window>/<data digest>-<asset>/`. It holds the
forecasts as parquet, the fits as a pickle, and a record of the code that ran. A walk of one series also holds a hard
link to that series. What a panel model makes of all assets at once is saved under the name `ALL_ASSETS`.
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
from typing import Any, NamedTuple

import pandas as pd

from volgrid.core.errors import Notice, VolgridError
from volgrid.core.files import digest, remove
from volgrid.core.lazy import LazyMapping
from volgrid.engine.checkpoints import Checkpoint
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.panel_training import AssetCheckpoint, PanelTraining
from volgrid.engine.plugins import loaded_sources, plugin_file
from volgrid.engine.user_code import FileDigests, files_are_unchanged, recording_user_files
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.pipeline import store
from volgrid.pipeline.digests import model_digest, model_source_digest
from volgrid.pipeline.forecast_files import PROXY_SUFFIX, read_walk, window_spec_name, write_proxy_history, write_walk
from volgrid.pipeline.shards import uses_gpu
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.run.walk_tasks import ALL_ASSETS, WalkTask, series_labels
from volgrid.run.walker import Walker, WalkOrFailure

# The files of a saved walk.
STATE = "state"
CODE = "code.json"
FORECASTS = "forecasts.parquet"
SERIES = "series"
# `volgrid update` leaves a walk unsaved for up to this many new periods. Forecasting a month of days again costs less
# than writing all of the walk's forecasts.
MAX_UNSAVED_PERIODS = 22

# A function that fills a new folder with a walk. Its second argument is the saved walk to resume from, if there is one.
WalkWriter = Callable[[Path, Path | None], None]


class LoadedTraining(NamedTuple):
    """The refits of a model such as `pooled`, and the SHA-256 of the file that they were read from."""

    training: PanelTraining
    digest: str


def model_settings_digest(stored: StoredStudy, leaf: ModelSpec, estimator: str, source_digest: str) -> str:
    """Return a digest of what one model's walks of an estimator depend on, but for libraries, data and window spec.

    `leaf` is the spec of a model without parts, and `source_digest` is its `model_source_digest`.
    """
    study = stored.study
    return digest(
        source_digest,
        json.loads(leaf.settings),
        repr(study.estimators[estimator]),
        study.settings.max_horizon,
        uses_gpu(study, leaf),
        # This is None except for imported forecasts, which are looked up by the asset's and the estimator's names.
        series_labels(study, stored.data, WalkTask(ALL_ASSETS, estimator, leaf, study.settings.window_spec)),
    )


def walks_folder(stored: StoredStudy, settings_digest: str, window_spec: WindowSpec) -> Path:
    """Return the folder of one model's saved walks under a window spec.

    An asset with a short history gets an early window spec, with a smaller `min_train` than the study's. That changes
    as the history grows, so all such walks share one folder.
    """
    window = window_spec_name(window_spec) if window_spec in stored.study.settings.window_specs else "early"
    return stored.root / "store" / "walks" / f"{settings_digest}-{window}"


class _FolderIndex:
    """The saved walks in one folder, by the digest of their data and by their asset."""

    def __init__(self, folder: Path) -> None:
        self.by_data: dict[str, list[Path]] = {}
        self.by_asset: dict[str, list[Path]] = {}
        for path in folder.glob("[!.]*"):
            data_digest, _, asset = path.name.partition("-")
            self.by_data.setdefault(data_digest, []).append(path)
            self.by_asset.setdefault(asset, []).append(path)


class WalkCache:
    """Makes, saves and finds the walks of one model and estimator.

    Parameters
    ----------
    model
        The model's name among the study's `walk_names`.
    source_digest
        The model's `model_source_digest` at the time when the run was planned.

    Attributes
    ----------
    leaf
        The model's spec. It has no parts, since a composite model is combined from its parts' walks.
    user_modules
        The user's files that the walks ran, in this job or when they were saved, beyond the files that `source_digest`
        covers. A path inside the study's folder is relative to that folder, so that the study can be moved.
    """

    def __init__(self, stored: StoredStudy, model: str, estimator: str, source_digest: str) -> None:
        self.stored = stored
        self.leaf = stored.leaf(model)
        self.estimator = estimator
        self.user_modules: FileDigests = {}
        self._planned_source_digest = source_digest
        self._executed_files: FileDigests = {}
        # Each folder is listed once, since listing it for every asset would take quadratic time.
        self._index_of = cache(_FolderIndex)

    def forecast_files(self, task: WalkTask) -> dict[WalkTask, Path | Notice]:
        """Return the forecasts' file, or why there is none, for the task's asset or for all assets of a panel model."""
        walker = self.walker(task)
        save = self._save_whole_panel if self.leaf.is_panel else self._save_one
        with self._recording_user_files():
            return walker.results_by_task(lambda: save(walker))

    def walk(self, task: WalkTask) -> WalkOrFailure:
        """Return the walk of a model of one series for `volgrid update`, and save it only if that is worth the time."""
        walker = self.walker(task)
        with self._recording_user_files():
            return walker.results_by_task(lambda: {task.asset: self._resume_for_update(walker)})[task]

    def training_file(self, window_spec: WindowSpec) -> Path:
        """Make the refits of an `IndependentRefits` model, such as `pooled`, or raise why that fails.

        The returned file holds a pair: the `PanelTraining`, and the market of each asset that it was trained on.
        """
        with self._recording_user_files():
            walker = self.walker(WalkTask(ALL_ASSETS, self.estimator, self.leaf, window_spec))
            series_digests = {asset: walker.series_digest(asset) for asset in walker.series}

            def write(folder: Path, earlier: Path | None) -> None:
                earlier_training = None
                if earlier:
                    training, markets = store.load(earlier / STATE)
                    series = LazyMapping(markets, lambda asset: store.load(earlier / SERIES / asset))
                    earlier_training = training, walker.panel(series, markets)
                training = walker.train(earlier_training)
                store.save(folder / STATE, (training, {asset: walker.markets[asset] for asset in series_digests}))
                for asset, key in series_digests.items():
                    store.link(self.stored.frames_folder / key, folder / SERIES / asset)

            data_digest = digest(series_digests, walker.markets, repr(window_spec))
            return self._find_or_write(walker.task, data_digest, write) / STATE

    def files_from_training(
        self, load_training: Callable[[WindowSpec], LoadedTraining], task: WalkTask
    ) -> dict[WalkTask, Path | Notice]:
        """Return the file of one asset's forecasts from the fits of `training_file`, or the reason that it has none."""
        walker = self.walker(task)

        def save() -> dict[str, Path]:
            training, training_digest = load_training(task.window_spec)

            def write(folder: Path, earlier: Path | None) -> None:
                checkpoint = walker.walk_from_training(training, _read_checkpoint(earlier) if earlier else None)
                _write_checkpoint(folder, checkpoint, walker)

            # The digest of the fits covers every asset's data, so only the asset's name has to be added.
            return {task.asset: self._find_or_write(task, digest(training_digest, task.asset), write) / FORECASTS}

        with self._recording_user_files():
            return walker.results_by_task(save)

    def walker(self, task: WalkTask) -> Walker:
        return Walker(self.stored.study, self.stored.data, task)

    def _resume_for_update(self, walker: Walker) -> Walk:
        """Resume the asset's saved walk. Save the result only after a new fit, or after many new periods."""
        task = walker.task
        earlier = self._last_saved(task)
        if earlier is None:
            return read_walk(self._save_one(walker)[task.asset])
        saved = _read_checkpoint_with_series(earlier)
        with self._requiring_planned_source(task):
            checkpoint = walker.walk_one(saved)
        if checkpoint.fits != saved.fits or len(checkpoint.series) - len(saved.series) > MAX_UNSAVED_PERIODS:
            self._save_one(walker, checkpoint)
        return checkpoint.walk

    def _save_one(self, walker: Walker, finished: Checkpoint | None = None) -> dict[str, Path]:
        """Save the walk of a model of one series, and return its file by asset. Without `finished`, make it first."""
        task = walker.task

        def write(folder: Path, earlier: Path | None) -> None:
            checkpoint = finished or walker.walk_one(_read_checkpoint_with_series(earlier) if earlier else None)
            # The series is already in the store, so it is linked instead of pickled.
            _write_checkpoint(folder, replace(checkpoint, series=pd.DataFrame()), walker)
            store.link(self.stored.frames_folder / walker.series_digest(task.asset), folder / SERIES)

        labels = series_labels(self.stored.study, self.stored.data, task)
        data_digest = digest(walker.input_digest(task.asset), labels, repr(task.window_spec))
        return {task.asset: self._find_or_write(task, data_digest, write) / FORECASTS}

    def _save_whole_panel(self, walker: Walker) -> dict[str, Path]:
        """Make and save the walks of a panel model that holds all assets at once. Return their files by asset."""

        def write(folder: Path, earlier: Path | None) -> None:
            saved = None
            if earlier:
                saved = store.load(earlier / STATE)
                saved = replace(saved, walks={asset: read_walk(earlier / f"{asset}.parquet") for asset in saved.walks})
            checkpoint = walker.walk_whole_panel(saved)
            for asset, walk in checkpoint.walks.items():
                write_walk(folder / f"{asset}.parquet", walk, walker.times(asset))
                if walk.proxy_history:  # A newly listed asset has older assets' forecasts before its own.
                    write_proxy_history(folder / f"{asset}{PROXY_SUFFIX}.parquet", walk.proxy_history)
            placeholders = {asset: _placeholder(walk) for asset, walk in checkpoint.walks.items()}
            store.save(folder / STATE, replace(checkpoint, walks=placeholders))

        input_digests = {asset: walker.input_digest(asset) for asset in walker.series}
        data_digest = digest(input_digests, walker.markets, repr(walker.task.window_spec))
        saved_folder = self._find_or_write(walker.task, data_digest, write)
        files = {asset: saved_folder / f"{asset}.parquet" for asset in walker.series}
        return {asset: file for asset, file in files.items() if file.exists()}

    def _find_or_write(self, task: WalkTask, data_digest: str, write: WalkWriter) -> Path:
        """Return the folder of the task's walk on these data, and delete the asset's walks on other data.

        If there is no such folder, a walk of the same data under another asset's name is linked. Failing that, `write`
        fills a new folder.
        """
        path = walks_folder(self.stored, self._settings_digest, task.window_spec) / f"{data_digest}-{task.asset}"
        index = self._index_of(path.parent)
        if not self._is_usable(path):
            twin = next(filter(self._is_usable, index.by_data.get(data_digest, ())), None)
            with store.new_folder(path) as folder:
                if twin:
                    for name in store.listed_digests(twin):
                        store.link(twin / name, folder / name)
                else:
                    with self._requiring_planned_source(task):
                        write(folder, self._last_saved(task))
                    self._add_executed_user_modules()
                    (folder / CODE).write_text(json.dumps([self._code_and_libraries_digest, self.user_modules]))
        for outdated in set(index.by_asset.get(task.asset, ())) - {path}:
            remove(outdated)
        return path

    def _last_saved(self, task: WalkTask) -> Path | None:
        """Return the asset's saved walk, if it can be resumed. A walk with an early window spec never can."""
        if task.window_spec not in self.stored.study.settings.window_specs:
            return None
        index = self._index_of(walks_folder(self.stored, self._settings_digest, task.window_spec))
        return next(filter(self._is_usable, index.by_asset.get(task.asset, ())), None)

    def _is_usable(self, saved: Path) -> bool:
        """Return whether a saved walk is intact, and ran the libraries and the user's modules as they are now.

        If so, its modules are added to `user_modules`.
        """
        if not store.is_intact_folder(saved):
            return False
        code_digest, modules = json.loads((saved / CODE).read_bytes())
        if code_digest != self._code_and_libraries_digest or not files_are_unchanged(modules, self.stored.file.parent):
            return False
        self.user_modules |= modules
        return True

    @cached_property
    def _settings_digest(self) -> str:
        return model_settings_digest(self.stored, self.leaf, self.estimator, self._planned_source_digest)

    @cached_property
    def _code_and_libraries_digest(self) -> str:
        """The model's digest with this process's libraries, which under conda may differ from the planner's."""
        return model_digest(self.leaf)

    def _recording_user_files(self) -> AbstractContextManager[None]:
        may_run_user_code = plugin_file(self.leaf.kind) or self.leaf.kind == "regressor"
        return recording_user_files(self._executed_files) if may_run_user_code else nullcontext()

    def _add_executed_user_modules(self) -> None:
        """Add to `user_modules` the files that were executed, but that no import statement of the plug-in names."""
        covered_digests = loaded_sources(self.leaf.kind).files.values() if plugin_file(self.leaf.kind) else ()
        study_folder = os.path.abspath(self.stored.file.parent)
        self.user_modules |= {
            path.removeprefix(f"{study_folder}{os.sep}"): file_digest
            for path, file_digest in self._executed_files.items()
            if file_digest not in covered_digests
        }

    @contextmanager
    def _requiring_planned_source(self, task: WalkTask) -> Iterator[None]:
        """Raise if the model's files have changed since planning, before or after the block. Log any `VolgridError`.

        A walk is saved under the digest of the planned files, so it must not be made from edited files.
        """

        def check() -> None:
            if model_source_digest(self.leaf) != self._planned_source_digest:
                raise VolgridError("its source or file changed during this run; run the study again")

        try:
            check()
            yield
            check()
        except VolgridError:
            print(f"{task.leaf.kind} on {task.asset}, {task.estimator}:\n{traceback.format_exc()}", file=sys.stderr)
            raise


def _write_checkpoint(folder: Path, checkpoint: Checkpoint | AssetCheckpoint, walker: Walker) -> None:
    """Save a checkpoint's walk as parquet, and the rest of it as a pickle."""
    write_walk(folder / FORECASTS, checkpoint.walk, walker.times(walker.task.asset))
    store.save(folder / STATE, replace(checkpoint, walk=_placeholder(checkpoint.walk)))


def _read_checkpoint(folder: Path) -> Any:
    """Return the `Checkpoint` or `AssetCheckpoint` that `_write_checkpoint` saved."""
    return replace(store.load(folder / STATE), walk=read_walk(folder / FORECASTS))


def _read_checkpoint_with_series(folder: Path) -> Checkpoint:
    return replace(_read_checkpoint(folder), series=store.load(folder / SERIES))


def _placeholder(walk: Walk) -> Walk:
    """Return an empty walk, which takes the place in a pickle of a walk that is saved as parquet."""
    return Walk(walk.paths[:0].copy(), walk.floored[:0].copy())
