"""Delete from a results folder the job outputs, logs and saved walks that its study no longer needs.

A saved walk is one model's walk-forward forecasts of one series, with the fits from which it can resume. Walks and job
outputs lie in the store, which is the cache in results/<name>/store. Pruning ends `volgrid run` and `volgrid update`.
It keeps whatever the current `JobPlan` names, and deletes no published result.
"""

import os
from pathlib import Path

from volgrid.core.files import PARTIAL_SUFFIX, remove
from volgrid.pipeline.plan import PLAN_FILE, STORED_STUDY, JobPlan

# Saved walks that the study no longer needs stay for a while, so that undoing a change is quick. They may take as much
# disk as the needed walks, or this much if that is more.
MIN_SPARE_BYTES = 100 * 10**6


def prune(plan: JobPlan) -> None:
    """Delete what the plan does not name from the store and its jobs' log folders, except for a few spare walks."""
    root = plan.root
    needed = {
        *map(Path, plan.frame_files),
        *Path(plan.frame_files[0]).parent.glob("*.assets"),  # `stored_prices` keeps these listings up to date.
        *(Path(job.output) for job in plan.jobs.values()),
        *map(plan.log_file, plan.jobs.values()),
        *(root / name for name in ("store/walks", PLAN_FILE, STORED_STUDY)),
        plan.run_folder,
        root / "logs" / "runs" / plan.name,
    }
    parents_of_needed = {folder for path in needed for folder in path.parents}
    pending = [root / "store", *(folder for folder in root.glob("logs/*") if folder in parents_of_needed)]
    while pending:
        for path in set(pending.pop().glob("*")) - needed:
            if path in parents_of_needed:
                pending.append(path)
            else:
                remove(path)
    for path in [*_partial_files(root), *_walks_to_delete(plan)]:
        remove(path)


def _partial_files(root: Path) -> list[Path]:
    """Return what killed processes left half written among the results, the ledger and the saved walks."""
    partial = [*root.glob(f"store/walks/*/.*{PARTIAL_SUFFIX}"), *root.glob(f"ledger/*/.*{PARTIAL_SUFFIX}")]
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != "store" or folder != str(root)]
        partial += [Path(folder, name) for name in files if name.startswith(".") and name.endswith(PARTIAL_SUFFIX)]
    return partial


def _walks_to_delete(plan: JobPlan) -> list[Path]:
    """Return the saved walks that the study does not need, except for the newest that there is room for."""
    needed = {(folder, asset) for folder, assets in plan.saved_walks.items() for asset in assets}
    saved = set(plan.root.glob("store/walks/*/[!.]*"))
    # A saved walk is a folder called `<digest>-<asset>`. Older releases saved plain files, which are of no use.
    folders = {path for path in saved if path.is_dir()}
    spare = {path for path in folders if (path.parent.name, path.name.partition("-")[2]) not in needed}
    room = max(sum(map(_folder_bytes, folders - spare)), MIN_SPARE_BYTES) if spare else 0
    to_delete = list(saved - folders)
    for path in sorted(spare, key=os.path.getmtime, reverse=True):
        room -= _folder_bytes(path)
        if room < 0:
            to_delete.append(path)
    return to_delete


def _folder_bytes(folder: Path) -> int:
    return sum(os.path.getsize(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names)
