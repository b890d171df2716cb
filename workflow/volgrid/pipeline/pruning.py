"""Clear a results folder of the outputs, logs and saved walks that its study no longer needs."""

import os
from pathlib import Path

from volgrid.core.files import PARTIAL, remove
from volgrid.pipeline.plan import PLAN_FILE, STORED_STUDY, Plan

# Walks that the study no longer needs stay, so that undoing a change is quick, up to the size of those that it needs.
LEAST_SPARE_BYTES = 100 * 10**6


def prune(plan: Plan) -> None:
    root, jobs = plan.root, plan.jobs.values()
    frames = list(map(Path, plan.frames))
    kept = {*frames, *frames[0].parent.glob("*.assets"), *(Path(job.output) for job in jobs), *map(plan.log, jobs)}
    kept |= {root / name for name in ("store/walks", PLAN_FILE, STORED_STUDY)}
    kept |= {plan.run_folder, root / "logs" / "runs" / plan.name}
    on_the_way = {folder for path in kept for folder in path.parents}
    pending = [root / "store", *(folder for folder in root.glob("logs/*") if folder in on_the_way)]
    for folder in pending:
        for path in set(folder.glob("*")) - kept:
            if path in on_the_way:
                pending.append(path)
            else:
                remove(path)
    for path in [*_unfinished(root), *_spare_walks(plan)]:
        remove(path)


def _unfinished(root: Path) -> list[Path]:
    """What a killed process was writing among the results and the saved walks."""
    found = list(root.glob(f"store/walks/*/.*{PARTIAL}")) + list(root.glob(f"ledger/*/.*{PARTIAL}"))
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = [name for name in subfolders if name != "store" or folder != str(root)]
        found += [Path(folder, name) for name in files if name.startswith(".") and name.endswith(PARTIAL)]
    return found


def _spare_walks(plan: Plan) -> list[Path]:
    """The saved walks that the study does not need, and that there is no room for. Older releases' are plain files."""
    wanted = {(folder, asset) for folder, assets in plan.saved_walks.items() for asset in assets}
    saved = set(plan.root.glob("store/walks/*/[!.]*"))
    files = {path for path in saved if not path.is_dir()}
    others = {path for path in saved - files if (path.parent.name, path.name.partition("-")[2]) not in wanted}
    room = max(sum(map(_size, saved - files - others)), LEAST_SPARE_BYTES) if others else 0
    newest_first = sorted(others, key=lambda path: -path.stat().st_mtime)
    return [*files, *(path for path in newest_first if (room := room - _size(path)) < 0)]


def _size(folder: Path) -> int:
    return sum(os.path.getsize(os.path.join(parent, name)) for parent, _, names in os.walk(folder) for name in names)
