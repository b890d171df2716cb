"""Put a stage's files in place of its earlier ones.

A stage's receipt lists the files that it wrote, with their digests. Only files on such a list are ever deleted.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from volgrid.errors import VolgridError
from volgrid.files import atomic, file_digest, write_json
from volgrid.pipeline.plan import PARTIAL_KEY, Plan


@dataclass(frozen=True)
class Receipt:
    key: str = ""
    files: dict[str, str] = field(default_factory=dict)


def _receipt_file(root: Path, stage: str) -> Path:
    return root / ".receipts" / f"{stage}.receipt"


def read_receipt(root: Path, stage: str) -> Receipt:
    """Empty if there is none. Release 0.1 kept lists of files with no digests."""
    files: dict[str, str] = {}
    try:
        for journal in (root / ".receipts").glob(f"{stage}-*.files"):
            files |= dict.fromkeys(json.loads(journal.read_bytes()), "")
        receipt = Receipt(**json.loads(_receipt_file(root, stage).read_bytes()))
    except (OSError, ValueError, TypeError):
        receipt = Receipt(files=files)
    inside = {name: content for name, content in receipt.files.items() if ".." not in Path(name).parts}
    return Receipt(receipt.key, {name: content for name, content in inside.items() if not Path(name).is_absolute()})


def published_stages(root: Path) -> set[str]:
    receipts = [*root.glob(".receipts/*.receipt"), *root.glob(".receipts/*.files")]
    return {path.stem.partition("-")[0] for path in receipts}


def kept_copy(plan: Plan, stage: str) -> Path:
    """The folder in the store that holds a stage's files, with any that only later stages read under `.private/`."""
    return plan.store / "published" / stage


def is_current(plan: Plan, stage: str) -> bool:
    receipt = read_receipt(plan.root, stage)
    return receipt.key == plan.stage_keys[stage] and all(
        path.is_file() and file_digest(path) == content
        for name, content in receipt.files.items()
        for path in [kept_copy(plan, stage) / name, *([] if name.startswith(".") else [plan.root / name])]
    )


@contextmanager
def publish(plan: Plan, stage: str) -> Iterator[Path]:
    """Yield an empty folder whose files then go into the results."""
    folder, earlier = kept_copy(plan, stage), read_receipt(plan.root, stage).files
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    yield folder
    files = {p.relative_to(folder).as_posix(): file_digest(p) for p in sorted(folder.rglob("*")) if p.is_file()}
    write_json(_receipt_file(plan.root, stage), asdict(Receipt(files=earlier | files)))
    for name, content in files.items():
        if not name.startswith(".") and not ((plan.root / name).is_file() and file_digest(plan.root / name) == content):
            _copy(folder / name, plan.root / name)
    _delete(plan.root, stage, earlier.keys() - files.keys())
    key = plan.stage_keys[stage] + (PARTIAL_KEY if plan.has_failed_fits() else "")
    write_json(_receipt_file(plan.root, stage), asdict(Receipt(key, files)))


def withdraw(root: Path, stage: str) -> None:
    """Delete what a stage published."""
    _delete(root, stage, set(read_receipt(root, stage).files))
    _receipt_file(root, stage).unlink(missing_ok=True)


def _delete(root: Path, stage: str, names: set[str]) -> None:
    others = {name for other in published_stages(root) - {stage} for name in read_receipt(root, other).files}
    for name in names - others:
        (root / name).unlink(missing_ok=True)
    for journal in (root / ".receipts").glob(f"{stage}-*"):
        journal.unlink()


def restore(plan: Plan, path: Path) -> None:
    """Snakemake deletes a file that is asked for by name before its job, which puts it back."""
    name = path.relative_to(plan.root).as_posix()
    for stage in published_stages(plan.root):
        if name in read_receipt(plan.root, stage).files and (kept_copy(plan, stage) / name).is_file():
            _copy(kept_copy(plan, stage) / name, path)
            return
    raise VolgridError(f"this study makes no file {name}")


def foreign_files(root: Path) -> list[str]:
    """The files among the tables and figures that volgrid did not write."""
    own = {name for stage in published_stages(root) for name in read_receipt(root, stage).files}
    present = [path for folder in ("tables", "figures") for path in (root / folder).rglob("*") if path.is_file()]
    return sorted({path.relative_to(root).as_posix() for path in present} - own)


def _copy(source: Path, target: Path) -> None:
    with atomic(target, sync=False) as temporary:
        shutil.copyfile(source, temporary)
