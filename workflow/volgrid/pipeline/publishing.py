"""Copy a stage's files into the results, in place of its earlier ones.

A stage's receipt lists the files that it published, with their digests. Only files on such a list are ever deleted.
"""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from volgrid.errors import VolgridError
from volgrid.evaluation.tables import declared
from volgrid.files import atomic, write_if_changed
from volgrid.pipeline import store
from volgrid.pipeline.manifest import STAGES, Manifest
from volgrid.pipeline.ownership import claim
from volgrid.pipeline.provenance import write_provenance
from volgrid.result_files import OUT_OF_DATE, OUTLOOK, cell_path, own_cells

RECEIPTS = ".receipts/published.json"
# Releases before 0.4 kept a receipt for each of other stages, and listed no cells.
OLD_RECEIPTS = (".receipts/*.receipt", ".receipts/*-*")
RESULT = (
    r"(?:tables|figures)/.+\.(?:csv|tex|bib|png|pdf)|(?:forecasts|risk_history)/.+\.parquet|outlook\.csv|report\.html"
)


@dataclass(frozen=True)
class Receipt:
    key: str = ""
    files: dict[str, str] = field(default_factory=dict)


def stage_of(name: str) -> str:
    """The stage that makes a result."""
    is_late_table = name.startswith("tables/") and declared(Path(name).stem).comes_with_figures
    if is_late_table or name.startswith(("figures/", "tables/paper/")):
        return "figures"
    return "report" if name == "report.html" else "tables"


def receipts(root: Path) -> dict[str, Receipt]:
    """By stage. They name no file outside the results."""
    found = {stage: Receipt() for stage in STAGES}
    with suppress(OSError, ValueError, TypeError):
        found |= {stage: Receipt(**own) for stage, own in json.loads((root / RECEIPTS).read_bytes()).items()}
    if not (root / RECEIPTS).exists() or _old_receipts(root):
        for name in _listed_earlier(root):
            found[stage_of(name)].files.setdefault(name, "")
    for receipt in found.values():
        for name in [name for name in receipt.files if name.startswith((".", "/")) or "/../" in name]:
            del receipt.files[name]
    return found


def _old_receipts(root: Path) -> list[Path]:
    return [path for pattern in OLD_RECEIPTS for path in root.glob(pattern)]


def _listed_earlier(root: Path) -> Iterator[str]:
    for path in _old_receipts(root):
        with suppress(OSError, ValueError, TypeError, KeyError):
            listed = json.loads(path.read_bytes())
            yield from listed if path.suffix == ".files" else listed["files"]
    yield from (cell_path(cell) for cell, _ in own_cells(root))


def _write_receipts(root: Path, found: Mapping[str, Receipt]) -> None:
    write_if_changed(root / RECEIPTS, json.dumps({stage: vars(own) for stage, own in found.items()}).encode())
    for path in _old_receipts(root):
        path.unlink()


def stage_files(manifest: Manifest, stage: str) -> dict[str, tuple[Path, str]]:
    """The place in the store and the digest of each of a stage's results. The cells go with the tables."""
    jobs = [*(manifest.of_kind("scores") if stage == "tables" else ()), manifest.stage(stage)]
    return {
        name: (job.output / name, content)
        for job in jobs
        for name, content in store.contents(job.output).items()
        if not name.startswith(".")
    }


def is_published(manifest: Manifest, stage: str) -> bool:
    receipt = receipts(manifest.root)[stage]
    return receipt.key == manifest.stage(stage).key and store.holds(manifest.root, receipt.files)


def publish(manifest: Manifest, stage: str) -> dict[str, str]:
    """Returns the digest of each file."""
    root, found, sources = manifest.root, receipts(manifest.root), stage_files(manifest, stage)
    earlier, files = found[stage].files, {name: content for name, (_, content) in sources.items()}
    _write_receipts(root, found | {stage: Receipt(files=earlier | files)})
    for name, (source, content) in sources.items():
        if not store.holds(root, {name: content}):
            _copy(source, root / name)
    for name in earlier.keys() - files.keys():
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((root / name).parent)
    if stage == "tables":
        claim(manifest)
        write_provenance(manifest.study, manifest.data, root)
    _write_receipts(root, found | {stage: Receipt(manifest.stage(stage).key, files)})
    return files


def _copy(source: Path, target: Path) -> None:
    with atomic(target, sync=False) as temporary:
        shutil.copyfile(source, temporary)


def out_of_date(manifest: Manifest) -> list[str]:
    """The published results that come from an earlier state of the study or its data."""
    places = {"tables": [OUTLOOK, "tables/ and forecasts/"], "figures": ["figures/"], "report": ["report.html"]}
    stale = [
        stage for stage, own in receipts(manifest.root).items() if own.files and own.key != manifest.stage(stage).key
    ]
    return [place for stage in stale for place in places[stage]]


def note_out_of_date(root: Path, stale: Sequence[str]) -> None:
    if not stale:
        (root / OUT_OF_DATE).unlink(missing_ok=True)
        return
    note = (
        f"The study or its data have changed since these were made: {', '.join(stale)}.\n"
        "`volgrid run` brings them up to date, and removes this note.\n"
    )
    write_if_changed(root / OUT_OF_DATE, note.encode())


def result_pattern(root: Path) -> str:
    """What Snakemake can be asked for by name. A user's own files are not, since it would delete them to make them."""
    own = {name for receipt in receipts(root).values() for name in receipt.files}
    present = {
        os.path.relpath(os.path.join(folder, name), root)
        for part in ("tables", "figures", "forecasts", "risk_history")
        for folder, _, names in os.walk(root / part)
        for name in names
    }
    foreign = "|".join(map(re.escape, sorted(present - own))).replace("{", "x7b").replace("}", "x7d")
    return rf"(?!(?:{foreign})$)(?:{RESULT})"


def inputs_of_result(manifest: Manifest, name: str) -> list[Path]:
    """A result that is older than the manifest may be stale. Snakemake makes only the outputs that it is asked for."""
    jobs = list(manifest.jobs.values())
    return [manifest.file, *(job.output for job in jobs[: jobs.index(manifest.publisher(stage_of(name))) + 1])]


def restore(manifest: Manifest, name: str) -> None:
    """Snakemake deletes a file that is asked for by name before its job, which puts it back."""
    files = stage_files(manifest, stage_of(name))
    if name not in files:
        raise VolgridError(f"this study makes no file {name}")
    _copy(files[name][0], manifest.root / name)


def shown_in_report(manifest: Manifest) -> list[tuple[str, Path]]:
    """The category and file of each result that is made, for `snakemake --report`."""
    folders = [job.output for job in map(manifest.stage, STAGES) if job.output.exists()]
    names = [(folder, name) for folder in folders for name in store.contents(folder)]
    shown = [(folder, Path(name)) for folder, name in names if name.endswith((".csv", ".png", ".html"))]
    return [(Path(name.parts[0]).stem.capitalize(), folder / name) for folder, name in shown]
