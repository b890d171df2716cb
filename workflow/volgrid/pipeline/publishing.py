"""Publish the jobs' outputs as the files that users read under results/<name>/, and keep track of those files.

Snakemake deletes a job's output before the job runs. So users get hard links to the outputs, which stay until newer
results replace them. Results are published in stages: the tables, the figures, the paper and the report. Each stage has
a receipt, which lists the files that it published. Only files on a receipt are deleted, so a user's own files are safe.
The publishing rules call this, and so do `volgrid run` and `volgrid update` at their start and end.
"""

import csv
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from volgrid.core.files import write_if_changed
from volgrid.pipeline import store
from volgrid.pipeline.plan import STAGES, JobPlan
from volgrid.pipeline.pruning import prune
from volgrid.results.file_names import OUT_OF_DATE, OUTLOOK

# These paths are inside the results folder.
FAILURES_TABLE = "tables/failures.csv"
OWNER_FILE = ".receipts/owner"
RECEIPTS_FILE = ".receipts/published.json"
# This matches the path of any result that can be a target of Snakemake.
RESULT_PATTERN = (
    r"(?:tables|figures)/.+\.(?:csv|tex|bib|png|pdf)|(?:forecasts|risk_history)/.+\.parquet|outlook\.csv|report\.html"
)
# What a message calls the results of each stage.
STAGE_RESULTS = {
    "tables": [OUTLOOK, "tables/ and forecasts/"],
    "figures": ["figures/"],
    "paper": ["tables/paper/"],
    "report": ["report.html"],
}


@dataclass(frozen=True)
class Receipt:
    """What one stage has published.

    `files` has the SHA-256 of each file, by its path in the results folder. `key` is the plan's `stage_key` that they
    were published under, and is empty while publishing is under way.
    """

    key: str = ""
    files: dict[str, str] = field(default_factory=dict)


class StoredResult(NamedTuple):
    """A result's file in a job's output, and its SHA-256."""

    path: Path
    digest: str


def begin_run(plan: JobPlan) -> None:
    """Claim the results folder for this study, and note which results are out of date. A dry run does neither."""
    if plan.owner is not None:
        write_if_changed(plan.root / OWNER_FILE, plan.owner.encode())
    note_out_of_date(plan.root, out_of_date(plan))


def end_run(plan: JobPlan) -> None:
    """Publish any complete stage that a run left unpublished by stopping early, and prune the store."""
    for stage, rules in STAGES.items():
        folders = plan.outputs(*rules)
        if not (plan.run_folder / stage).exists() and all(map(Path.exists, folders)):
            publish(plan, stage, folders)
            (plan.run_folder / stage).touch()
    begin_run(plan)  # This brings the note about outdated results up to date.
    prune(plan)


def publish(plan: JobPlan, stage: str, folders: Iterable[str | Path]) -> None:
    """Link the files in a stage's output `folders` among the results, and delete results that it no longer has."""
    root = plan.root
    receipts = _read_receipts(root)
    results = _stored_results(folders)
    old_files = receipts[stage].files
    new_files = {name: result.digest for name, result in results.items()}
    # Until this is done, the receipt lists both sets of files, so that a crash leaves none unaccounted for.
    _write_receipts(root, receipts | {stage: Receipt(files=old_files | new_files)})
    for name, result in results.items():
        if _is_same_file(result.path, root / name):
            continue
        if store.has_files(root, {name: result.digest}):
            store.link(root / name, result.path)  # The unchanged result keeps its time, and replaces the output's copy.
        else:
            store.link(result.path, root / name)
    for name in old_files.keys() - new_files.keys():
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):  # Only empty folders can be removed.
            os.removedirs((root / name).parent)
    if stage == "tables":
        write_records(plan)
    _write_receipts(root, receipts | {stage: Receipt(plan.stage_key(stage), new_files)})
    begin_run(plan)  # This brings the note about outdated results up to date.


def write_records(plan: JobPlan) -> None:
    """Write study.yaml and provenance.json, which record what the results were made from."""
    for name, text in plan.provenance_files.items():
        write_if_changed(plan.root / name, text.encode())


def out_of_date(plan: JobPlan) -> list[str]:
    """Name the published results that come from an earlier state of the study or its data."""
    receipts = _read_receipts(plan.root)
    outdated = [stage for stage in STAGES if receipts[stage].files and receipts[stage].key != plan.stage_key(stage)]
    return [name for stage in outdated for name in STAGE_RESULTS[stage]]


def note_out_of_date(root: Path, outdated: Sequence[str]) -> None:
    """Write the file that tells users which results are `outdated`, or remove it if none is."""
    if not outdated:
        (root / OUT_OF_DATE).unlink(missing_ok=True)
        return
    note = (
        f"The study or its data have changed since these were made: {', '.join(outdated)}.\n"
        "`volgrid run` brings them up to date, and removes this note.\n"
    )
    write_if_changed(root / OUT_OF_DATE, note.encode())


def has_lost_files(plan: JobPlan) -> bool:
    """Return whether any result that was published under this plan has since been changed or removed."""
    for stage, rules in STAGES.items():
        if (plan.run_folder / stage).exists():
            folders = plan.outputs(*rules)
            if _read_receipts(plan.root)[stage].key != plan.stage_key(stage) or not all(map(Path.exists, folders)):
                return True
            # Planning has checked the outputs, and with them their hard links. Only the other results need to be read.
            not_linked = {
                name: result.digest
                for name, result in _stored_results(folders).items()
                if not _is_same_file(result.path, plan.root / name)
            }
            if not store.has_files(plan.root, not_linked):
                return True
    return False


def has_failures(root: Path) -> bool:
    """Return whether the published results list any failed asset or model."""
    with suppress(FileNotFoundError), open(root / FAILURES_TABLE, encoding="utf-8", newline="") as table:
        return next(csv.DictReader(table), None) is not None
    return False


def stage_of(name: str) -> str:
    """Return the stage that publishes the result with this path."""
    if name.startswith(("figures/", "tables/shap_")):
        return "figures"
    if name.startswith("tables/paper/"):
        return "paper"
    return "report" if name == "report.html" else "tables"


def result_pattern(root: Path) -> str:
    """Return the regular expression of the results that Snakemake can be asked for by name.

    It excludes the files that a user has put among them, since Snakemake would delete such a file in order to make it.
    """
    published = {name for receipt in _read_receipts(root).values() for name in receipt.files}
    present = {
        os.path.relpath(os.path.join(folder, name), root)
        for top_folder in ("tables", "figures", "forecasts", "risk_history")
        for folder, _, names in os.walk(root / top_folder)
        for name in names
    }
    user_files = "|".join(map(re.escape, sorted(present - published)))
    # Snakemake would take a brace for a wildcard. `re.escape` gave each a backslash, so `\{` becomes `\x7b`.
    user_files = user_files.replace("{", "x7b").replace("}", "x7d")
    return rf"(?!(?:{user_files})$)(?:{RESULT_PATTERN})"


def missing_result_message(name: str, folders: Iterable[str | Path]) -> str:
    """Return the error message for a result that was asked for, but is in none of its stage's output `folders`."""
    if name.startswith(("forecasts/", "risk_history/")):
        return f"this study makes no file {name}. If its asset or model failed, tables/failures.csv says why"
    closest = get_close_matches(name, _stored_results(folders), n=1)
    suggestion = f"; did you mean {closest[0]}?" if closest else ""
    return f"this study makes no file {name}{suggestion}"


def _stored_results(folders: Iterable[str | Path]) -> dict[str, StoredResult]:
    """Return the files in some jobs' outputs that are for users, by their path in the results folder."""
    return {
        name: StoredResult(Path(folder, name), digest)
        for folder in folders
        for name, digest in store.listed_digests(Path(folder)).items()
        if not name.startswith(".")
    }


def _is_same_file(first: Path, second: Path) -> bool:
    """Return whether both paths exist, and are links to one file."""
    with suppress(OSError):
        return first.samefile(second)
    return False


def _read_receipts(root: Path) -> dict[str, Receipt]:
    """Return every stage's receipt. A missing or damaged receipt is empty."""
    receipts = {stage: Receipt() for stage in STAGES}
    with suppress(OSError, ValueError, TypeError):
        saved = json.loads((root / RECEIPTS_FILE).read_bytes())
        receipts |= {stage: Receipt(**fields) for stage, fields in saved.items()}
    if _old_receipt_files(root) or not (root / RECEIPTS_FILE).exists():
        # These modules are slow to import, and needed only until a folder has receipts of this release.
        from volgrid.results.migrations import files_in_old_receipts
        from volgrid.results.result_files import cell_path, find_cell_files

        cell_files = [cell_path(cell) for cell, _ in find_cell_files(root)]
        for name in [*files_in_old_receipts(_old_receipt_files(root)), *cell_files]:
            receipts[stage_of(name)].files.setdefault(name, "")  # The file's digest is not known.
    # Listed files get deleted, so a receipt that was tampered with must not name a file outside the results.
    for receipt in receipts.values():
        for name in [name for name in receipt.files if name.startswith((".", "/")) or "/../" in name]:
            del receipt.files[name]
    return receipts


def _write_receipts(root: Path, receipts: Mapping[str, Receipt]) -> None:
    write_if_changed(root / RECEIPTS_FILE, json.dumps(receipts, default=vars).encode())
    for path in _old_receipt_files(root):
        path.unlink()


def _old_receipt_files(root: Path) -> list[Path]:
    """List the receipts of releases before 0.4, which kept one file for each stage."""
    return [*root.glob(".receipts/*.receipt"), *root.glob(".receipts/*-*")]
