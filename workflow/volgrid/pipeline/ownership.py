"""Keep each study file tied to its own results folder and its own ledger (the record of its issued forecasts).

The folder results/<name> depends only on the study's `name` and on the working directory, which allows two accidents.
Another study of the same name could overwrite it, so the folder records which study file owns it. And `volgrid update`
in another directory could start a second ledger, so a hidden file beside the study file records where the first is.
`session` and `volgrid update` call these checks before they change anything.
"""

import os
from contextlib import suppress
from pathlib import Path

from volgrid.core.errors import VolgridError
from volgrid.io.yaml_text import read_yaml
from volgrid.monitoring.ledger.issues import ledger_files
from volgrid.pipeline.plan import results_folder
from volgrid.pipeline.publishing import OWNER_FILE
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.results.file_names import STUDY_FILE
from volgrid.results.provenance import study_yaml
from volgrid.study.definition import find_study, is_bundled


def owner_to_record(stored: StoredStudy) -> str | None:
    """Return the name under which the results record their study file, or None for the copy among the results."""
    return None if _runs_from_results_copy(stored) else _owner_name(stored.file)


def owned_roots(study_file: Path) -> list[Path]:
    """Return the results folders that a study file has claimed. This works even if the file can no longer be read."""
    owner_files = results_folder("").glob(f"*/{OWNER_FILE}")
    return [file.parents[1] for file in owner_files if file.read_text(encoding="utf-8") == _owner_name(study_file)]


def refuse_other_study(stored: StoredStudy) -> None:
    """Raise if the study's results folder holds the results of a different study."""
    owner_file = stored.root / OWNER_FILE
    owner = owner_file.read_text(encoding="utf-8") if owner_file.is_file() else ""
    if owner == _owner_name(stored.file) or _runs_from_results_copy(stored):
        return
    published_study = stored.root / STUDY_FILE
    if published_study.is_file() and published_study.read_bytes() == study_yaml(stored.study).encode():
        return
    # A study whose file was renamed, or that release 0.1 ran without recording an owner, is known by its assets.
    published_assets = {path.name for path in stored.root.glob("forecasts/*")}
    has_other_assets = published_assets and published_assets.isdisjoint([*stored.data.assets, *stored.data.refused])
    if _is_study_named(owner, stored.study.settings.name) or has_other_assets:
        which = f" ({owner})" if owner else ""
        raise VolgridError(
            f"{stored.root} holds the results of another study{which}. Give this one its "
            "own `name`, or replace those results with --overwrite"
        )


def _owner_name(study_file: Path) -> str:
    """Return a bundled study's name, or else a relative path, so that a study and its results can move together."""
    return study_file.stem if is_bundled(study_file) else os.path.relpath(study_file.resolve(), Path.cwd().resolve())


def _runs_from_results_copy(stored: StoredStudy) -> bool:
    """Return whether the study was read from the study.yaml among its own results."""
    return stored.file.resolve() == (stored.root / STUDY_FILE).resolve()


def _is_study_named(owner: str, name: str) -> bool:
    """Return whether a recorded owner still exists, and still gives its results this name."""
    try:
        content = read_yaml(find_study(owner).read_bytes())
    except (VolgridError, OSError):
        return False
    return isinstance(content, dict) and content.get("name") == name


def note_ledger(stored: StoredStudy) -> None:
    """Record beside the study file where its results are, unless they are in that file's own folder."""
    pointer = _ledger_pointer(stored.file)
    root = stored.root.resolve()
    is_beside_study = root == (pointer.parent / stored.root).resolve()
    if not (is_bundled(stored.file) or _runs_from_results_copy(stored) or is_beside_study):
        with suppress(OSError):  # The study's folder may be read-only.
            pointer.write_text(os.path.relpath(root, pointer.parent), encoding="utf-8")


def refuse_second_ledger(study_file: Path, name: str) -> None:
    """Raise if the study has no ledger under the working directory, but has one elsewhere."""
    if ledger_files(results_folder(name)) or is_bundled(study_file):
        return
    pointer = _ledger_pointer(study_file)
    study_folder = pointer.parent
    recorded = [study_folder / pointer.read_text(encoding="utf-8")] if pointer.is_file() else []
    # The study's folder is itself the results folder if the study is the copy among its results.
    for root in map(Path.resolve, [*recorded, study_folder / results_folder(name), study_folder]):
        if root.name == name and ledger_files(root):
            raise VolgridError(
                f"this study's ledger is {root / 'ledger'}, and an update from here would start a second one. Run it "
                f"from {root.parents[1]}, or give a copy of the study another `name`"
            )


def _ledger_pointer(study_file: Path) -> Path:
    """Return the hidden file beside the study file that holds the relative path to its results folder."""
    return study_file.resolve().with_name(f".{study_file.resolve().name}.ledger")
