"""Which study file a results folder belongs to, so that another study of the same name does not overwrite it."""

import os
from contextlib import suppress
from pathlib import Path

from volgrid.core.errors import VolgridError
from volgrid.io.yaml_text import read_yaml
from volgrid.monitoring.ledger.issues import ledger_files
from volgrid.pipeline.plan import root_of
from volgrid.pipeline.publishing import OWNER
from volgrid.pipeline.stored_study import StoredStudy
from volgrid.results.file_names import STUDY_FILE
from volgrid.results.provenance import study_yaml
from volgrid.study.definition import find_study, is_bundled


def _address(file: Path) -> str:
    """Relative to the working directory, so that the study and its results can move together."""
    return file.stem if is_bundled(file) else os.path.relpath(file.resolve(), Path.cwd().resolve())


def _is_own_copy(stored: StoredStudy) -> bool:
    return stored.file.resolve() == (stored.root / STUDY_FILE).resolve()


def refuse_other_study(stored: StoredStudy) -> None:
    owner = (stored.root / OWNER).read_text(encoding="utf-8") if (stored.root / OWNER).is_file() else ""
    copy = stored.root / STUDY_FILE
    if owner == _address(stored.file) or _is_own_copy(stored):
        return
    if copy.is_file() and copy.read_bytes() == study_yaml(stored.study).encode():
        return
    # A study whose file was renamed, or that release 0.1 ran, is known by its assets.
    assets = {path.name for path in stored.root.glob("forecasts/*")}
    if _still_claims(owner, stored.study.settings.name) or (
        assets and assets.isdisjoint([*stored.data.assets, *stored.data.refused])
    ):
        raise VolgridError(
            f"{stored.root} holds the results of another study{f' ({owner})' if owner else ''}. Give this one its "
            "own `name`, or replace those results with --overwrite"
        )


def _still_claims(owner: str, name: str) -> bool:
    try:
        content = read_yaml(find_study(owner).read_bytes())
    except (VolgridError, OSError):
        return False
    return isinstance(content, dict) and content.get("name") == name


def owner_of(stored: StoredStudy) -> str | None:
    """How the results name their study's file. The copy of the study among them claims nothing."""
    return None if _is_own_copy(stored) else _address(stored.file)


def owned_roots(study_file: Path) -> list[Path]:
    """The results that this file has claimed, even if it can no longer be read."""
    owners = root_of("").glob(f"*/{OWNER}")
    return [file.parents[1] for file in owners if file.read_text(encoding="utf-8") == _address(study_file)]


def _ledger_note(study_file: Path) -> Path:
    return study_file.resolve().with_name(f".{study_file.resolve().name}.ledger")


def note_ledger(stored: StoredStudy) -> None:
    """Record beside the study file where its ledger is, since the results' place depends on the working directory."""
    note, root = _ledger_note(stored.file), stored.root.resolve()
    if not is_bundled(stored.file) and not _is_own_copy(stored) and root != (note.parent / stored.root).resolve():
        with suppress(OSError):  # The study's folder may be read-only.
            note.write_text(os.path.relpath(root, note.parent), encoding="utf-8")


def refuse_second_ledger(study_file: Path, name: str) -> None:
    folder, note = study_file.resolve().parent, _ledger_note(study_file)
    if ledger_files(root_of(name)):
        return
    noted = [folder / note.read_text(encoding="utf-8")] if note.is_file() else []
    for root in (place.resolve() for place in [*noted, folder / root_of(name), folder]):
        if root.name == name and not is_bundled(study_file) and ledger_files(root):
            raise VolgridError(
                f"this study's ledger is {root / 'ledger'}, and an update from here would start a second one. Run it "
                f"from {root.parents[1]}, or give a copy of the study another `name`"
            )
