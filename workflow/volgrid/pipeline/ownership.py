"""Which study file a results folder belongs to, so that another study of the same name does not overwrite it."""

import os
from contextlib import suppress
from pathlib import Path

from volgrid.errors import VolgridError
from volgrid.files import write_if_changed
from volgrid.io.yaml_text import read_yaml
from volgrid.ledger.issues import ledger_files
from volgrid.pipeline.manifest import Manifest, root_of
from volgrid.pipeline.provenance import STUDY_FILE, study_yaml
from volgrid.study import find_study, is_bundled

OWNER = ".receipts/owner"


def _owner_file(manifest: Manifest) -> Path:
    return manifest.root / OWNER


def _address(file: Path) -> str:
    """Relative to the working directory, so that the study and its results can move together."""
    return file.stem if is_bundled(file) else os.path.relpath(file.resolve(), Path.cwd().resolve())


def _is_own_copy(manifest: Manifest) -> bool:
    return manifest.source.resolve() == (manifest.root / STUDY_FILE).resolve()


def refuse_other_study(manifest: Manifest) -> None:
    owner = _owner_file(manifest).read_text(encoding="utf-8") if _owner_file(manifest).is_file() else ""
    copy = manifest.root / STUDY_FILE
    if owner == _address(manifest.source) or _is_own_copy(manifest):
        return
    if copy.is_file() and copy.read_bytes() == study_yaml(manifest.study).encode():
        return
    # A study whose file was renamed, or that release 0.1 ran, is known by its assets.
    assets = {path.name for path in manifest.root.glob("forecasts/*")}
    if _still_claims(owner, manifest.study.settings.name) or (
        assets and assets.isdisjoint([*manifest.data.assets, *manifest.data.refused])
    ):
        raise VolgridError(
            f"{manifest.root} holds the results of another study{f' ({owner})' if owner else ''}. Give this one its "
            "own `name`, or replace those results with --overwrite"
        )


def _still_claims(owner: str, name: str) -> bool:
    try:
        content = read_yaml(find_study(owner).read_bytes())
    except (VolgridError, OSError):
        return False
    return isinstance(content, dict) and content.get("name") == name


def claim(manifest: Manifest) -> None:
    if not _is_own_copy(manifest):
        write_if_changed(_owner_file(manifest), _address(manifest.source).encode())


def owned_roots(study_file: Path) -> list[Path]:
    """The results that this file has claimed, even if it can no longer be read."""
    owners = root_of("").glob(f"*/{OWNER}")
    return [file.parents[1] for file in owners if file.read_text(encoding="utf-8") == _address(study_file)]


def _ledger_note(study_file: Path) -> Path:
    return study_file.resolve().with_name(f".{study_file.resolve().name}.ledger")


def note_ledger(manifest: Manifest) -> None:
    """Record beside the study file where its ledger is, since the results' place depends on the working directory."""
    note, root = _ledger_note(manifest.source), manifest.root.resolve()
    if (
        not is_bundled(manifest.source)
        and not _is_own_copy(manifest)
        and root != (note.parent / manifest.root).resolve()
    ):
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
