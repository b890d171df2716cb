"""The saved state of each walk, from which it goes on. It lies beside the outputs, so a failed job loses no fit."""

import os
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

from volgrid.engine.plugins import loaded_sources, plugin_file
from volgrid.engine.user_code import FileDigests, are_unchanged, recording
from volgrid.engine.walk import Protocol
from volgrid.errors import VolgridError
from volgrid.files import digest, frame_digest
from volgrid.pipeline import store
from volgrid.pipeline.digests import model_digest
from volgrid.pipeline.manifest import Manifest, ShardWalks
from volgrid.run.walks import Saved, Task, Walked, make_walks

# Walks that the study no longer needs stay, so that undoing a change is quick, up to the size of those that it needs.
LEAST_SPARE_BYTES = 100 * 10**6


def _folder(manifest: Manifest, walks: ShardWalks, protocol: Protocol) -> Path:
    """A short history's early protocol changes as it grows, so all of those share a folder."""
    rules = f"{protocol.min_train}-{protocol.window}" if protocol in manifest.study.settings.protocols else "early"
    return manifest.root / "store" / "walks" / f"{walks.recipe}-{rules}"


class WalkCache:
    """For one job. A file is named after the digest of the values that its walk read, and after its asset.

    `user_modules` are the user's files that the job's walks ran, now or when they were saved, beyond those in its key.
    A path inside the study's folder is relative to it, so that the study can be moved.
    """

    def __init__(self, manifest: Manifest, walks: ShardWalks) -> None:
        self.manifest, self.walks = manifest, walks
        self.user_modules: FileDigests = {}
        self._executed: FileDigests = {}
        self._files = cache(lambda folder: [file.name.partition("-") for file in folder.glob("[!.]*")])

    def make_walks(self, task: Task) -> dict[Task, Walked]:
        """The walks of a shared task, each going on from its saved state."""
        with recording(self._executed) if self.walks.runs_user_code else nullcontext():
            return make_walks(self.manifest.study, self.manifest.data, task, self._resume)

    def _resume(self, task: Task, series: Mapping[str, Any], walk: Callable[[Any], Saved]) -> Saved:
        """The saved walk on the same values under any name, or else one that goes on from the asset's last."""
        folder, data = self.place(task, series)
        file, names = folder / f"{data}-{task.asset}", self._files(folder)
        same = [folder / "".join(name) for name in names if name[0] == data]
        older = [folder / "".join(name) for name in names if name[2] == task.asset and name[0] != data]
        saved = self._find(file)
        if saved is None:
            saved = next(filter(None, map(self._find, same)), None)
            if saved is None:
                can_resume = older and task.protocol in self.manifest.study.settings.protocols
                saved = self._checked(task, partial(walk, self._find(older[0]) if can_resume else None))
            self._note_user_modules(task)
            store.save(file, (saved, self.user_modules))
        for path in older:
            path.unlink(missing_ok=True)
        return saved

    def _find(self, file: Path) -> Saved | None:
        """A saved walk, unless one of the user's modules that it ran has changed."""
        saved, modules = store.find(file) or (None, {})
        if not are_unchanged(modules, self.manifest.source.parent):
            return None
        self.user_modules |= modules
        return saved

    def _note_user_modules(self, task: Task) -> None:
        in_key = loaded_sources(task.leaf.kind).files.values() if plugin_file(task.leaf.kind) else ()
        folder = Path(os.path.abspath(self.manifest.source.parent))
        for path, content in self._executed.items():
            if content not in in_key:
                self.user_modules[path.removeprefix(f"{folder}{os.sep}")] = content

    def place(self, task: Task, series: Mapping[str, Any]) -> tuple[Path, str]:
        """The walk's folder, and the digest of its data. A file of forecasts is searched by the asset's name."""
        values = {name: frame_digest(frame) for name, frame in series.items()}
        read: object = [values.get(task.asset), task.asset if task.leaf.file else ""]
        if task.leaf.is_panel:
            panel = self.manifest.data.panel(task.estimator)
            read = {name: [content, panel[name].closing_group] for name, content in values.items()}
        return _folder(self.manifest, self.walks, task.protocol), digest(read, repr(task.protocol))

    def _checked(self, task: Task, walk: Callable[[], Saved]) -> Saved:
        """A walk is saved under the digest of the code that was planned, so other code must not make it."""
        try:
            is_planned = model_digest(task.leaf) == self.walks.code
            saved = walk() if is_planned else None
            if saved is None or model_digest(task.leaf) != self.walks.code:
                raise VolgridError("its source or file changed during this run; run the study again")
        except VolgridError:
            print(f"{task.leaf.kind} on {task.asset}, {task.estimator}:\n{traceback.format_exc()}", flush=True)
            raise
        return saved


def spare_walks(manifest: Manifest) -> list[Path]:
    """The saved walks that the study does not need, and that there is no room for."""
    wanted = {
        (_folder(manifest, job.walks, protocol), asset)
        for job in manifest.jobs.values()
        if job.walks
        for protocol, asset in {(task.protocol, task.shared.asset) for task in job.walks.tasks}
    }
    files = {file: file.stat() for file in manifest.root.glob("store/walks/*/*")}
    others = {file for file in files if (file.parent, file.name.partition("-")[2]) not in wanted}
    room = max(sum(files[file].st_size for file in files.keys() - others), LEAST_SPARE_BYTES)
    newest_first = sorted(others, key=lambda file: -files[file].st_mtime)
    return [file for file in newest_first if (room := room - files[file].st_size) < 0]
