"""Which study file a results folder belongs to, so that another study of the same name does not overwrite it."""

import os
from pathlib import Path

from volgrid.errors import VolgridError
from volgrid.files import atomic
from volgrid.io.yaml_text import read_yaml
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.provenance import STUDY_FILE
from volgrid.study import find_study, is_bundled
from volgrid.study.writing import study_yaml


def _owner_file(plan: Plan) -> Path:
    return plan.root / ".receipts" / "owner"


def _address(file: Path) -> str:
    """Relative to the working directory, so that the study and its results can move together."""
    return file.stem if is_bundled(file) else os.path.relpath(file.resolve(), Path.cwd().resolve())


def _is_own_copy(plan: Plan) -> bool:
    return plan.source.resolve() == (plan.root / STUDY_FILE).resolve()


def refuse_other_study(plan: Plan) -> None:
    owner = _owner_file(plan).read_text(encoding="utf-8") if _owner_file(plan).is_file() else ""
    copy = plan.root / STUDY_FILE
    if owner == _address(plan.source) or _is_own_copy(plan):
        return
    if copy.is_file() and copy.read_bytes() == study_yaml(plan.study).encode():
        return
    # A study whose file was renamed, or that release 0.1 ran, is known by its assets.
    assets = {path.name for path in plan.root.glob("forecasts/*")}
    if _still_claims(owner, plan.name) or (assets and assets.isdisjoint([*plan.assets, *plan.refused])):
        raise VolgridError(
            f"{plan.root} holds the results of another study{f' ({owner})' if owner else ''}. Give this one its own "
            "`name`, or replace those results with --overwrite"
        )


def _still_claims(owner: str, name: str) -> bool:
    try:
        content = read_yaml(find_study(owner).read_bytes())
    except (VolgridError, OSError):
        return False
    return isinstance(content, dict) and content.get("name") == name


def claim(plan: Plan) -> None:
    if not _is_own_copy(plan):
        with atomic(_owner_file(plan)) as temporary:
            temporary.write_text(_address(plan.source), encoding="utf-8")
