"""Put a stage's files among the results, in place of its earlier ones.

Snakemake deletes a job's output before the job runs, so users get hard links, which stay until they are replaced.
A stage's receipt lists the files that it published, with their digests. Only files on such a list are ever deleted.
"""

import csv
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from volgrid.core.files import write_if_changed
from volgrid.pipeline import store
from volgrid.pipeline.plan import STAGES, Plan
from volgrid.pipeline.pruning import prune
from volgrid.results.file_names import OUT_OF_DATE, OUTLOOK

FAILURES = "tables/failures.csv"
OWNER = ".receipts/owner"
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
    if name.startswith(("figures/", "tables/shap_")):
        return "figures"
    if name.startswith("tables/paper/"):
        return "paper"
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
    if (root / "forecasts").exists():
        from volgrid.results.result_files import cell_path, own_cells  # This is slow to import, and seldom needed.

        yield from (cell_path(cell) for cell, _ in own_cells(root))


def _write_receipts(root: Path, found: Mapping[str, Receipt]) -> None:
    write_if_changed(root / RECEIPTS, json.dumps({stage: vars(own) for stage, own in found.items()}).encode())
    for path in _old_receipts(root):
        path.unlink()


def _files_in(folders: Iterable[str | Path]) -> dict[str, tuple[Path, str]]:
    """The place in the store and the digest of each result in some jobs' outputs."""
    return {
        name: (Path(folder, name), content)
        for folder in folders
        for name, content in store.contents(Path(folder)).items()
        if not name.startswith(".")
    }


def missing_result(name: str, folders: Iterable[str | Path]) -> str:
    """The message about a result that is in none of its stage's outputs."""
    if name.startswith(("forecasts/", "risk_history/")):
        return f"this study makes no file {name}. If its asset or model failed, tables/failures.csv says why"
    closest = get_close_matches(name, _files_in(folders), n=1)
    return f"this study makes no file {name}" + "".join(f"; did you mean {other}?" for other in closest)


def has_failures(root: Path) -> bool:
    """Whether the published results list any failed asset or model."""
    with suppress(FileNotFoundError), open(root / FAILURES, encoding="utf-8", newline="") as table:
        return next(csv.DictReader(table), None) is not None
    return False


def _is_same_file(first: Path, second: Path) -> bool:
    with suppress(OSError):
        return first.samefile(second)
    return False


def has_lost_files(plan: Plan) -> bool:
    """Whether a result that was published under this plan has since been changed or removed."""
    for stage, rules in STAGES.items():
        if (plan.run_folder / stage).exists():
            folders = plan.outputs(*rules)
            if receipts(plan.root)[stage].key != plan.stage_key(stage) or not all(map(Path.exists, folders)):
                return True
            sources = _files_in(folders).items()
            copies = {
                name: content for name, (source, content) in sources if not _is_same_file(source, plan.root / name)
            }
            if not store.holds(plan.root, copies):
                return True
    return False


def publish(plan: Plan, stage: str, folders: Iterable[str | Path]) -> None:
    """`folders` are the outputs of the stage's jobs."""
    root, found, sources = plan.root, receipts(plan.root), _files_in(folders)
    earlier, files = found[stage].files, {name: content for name, (_, content) in sources.items()}
    _write_receipts(root, found | {stage: Receipt(files=earlier | files)})
    for name, (source, content) in sources.items():
        if _is_same_file(source, root / name):
            continue
        if store.holds(root, {name: content}):
            store.link(root / name, source)  # The result keeps its time, and the store drops its own copy.
        else:
            store.link(source, root / name)
    for name in earlier.keys() - files.keys():
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):
            os.removedirs((root / name).parent)
    if stage == "tables":
        write_records(plan)
    _write_receipts(root, found | {stage: Receipt(plan.stage_key(stage), files)})
    begin_run(plan)


def write_records(plan: Plan) -> None:
    for name, text in plan.records.items():
        write_if_changed(plan.root / name, text.encode())


def begin_run(plan: Plan) -> None:
    """Claim the folder for this study, and say which of its results are out of date. A query does neither."""
    if plan.owner is not None:
        write_if_changed(plan.root / OWNER, plan.owner.encode())
    note_out_of_date(plan.root, out_of_date(plan))


def end_run(plan: Plan) -> None:
    """Publish what a run that stopped early has made, and clear the store of what the study no longer needs."""
    for stage, rules in STAGES.items():
        folders = plan.outputs(*rules)
        if not (plan.run_folder / stage).exists() and all(map(Path.exists, folders)):
            publish(plan, stage, folders)
            (plan.run_folder / stage).touch()
    begin_run(plan)
    prune(plan)


def out_of_date(plan: Plan) -> list[str]:
    """The published results that come from an earlier state of the study or its data."""
    places = {
        "tables": [OUTLOOK, "tables/ and forecasts/"],
        "figures": ["figures/"],
        "paper": ["tables/paper/"],
        "report": ["report.html"],
    }
    found = receipts(plan.root)
    stale = [stage for stage in STAGES if found[stage].files and found[stage].key != plan.stage_key(stage)]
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
