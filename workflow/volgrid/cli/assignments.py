"""Read the option `--set KEY=VALUE`, with which a command takes the settings that a study would give an asset."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from volgrid.core.errors import VolgridError
from volgrid.core.settings import to_valid_name
from volgrid.io.yaml_text import read_yaml
from volgrid.study.asset_entries import AssetEntry, locate_asset


def parse_assignments(assignments: Sequence[str] | None) -> dict[str, Any]:
    """Turn assignments into settings.

    Each is `KEY=VALUE`, or `KEY: VALUE` as a study and the messages write it. A value in brackets, braces or quotes is
    YAML. `columns.close=Last` sets one entry of a mapping, in which a whole number stands for a column's position.
    """
    settings: dict[str, Any] = {}
    for assignment in assignments or ():
        if re.match(r"\w+: ", assignment):
            settings |= read_yaml(assignment)
            continue
        key, equals, text = assignment.partition("=")
        if not equals:
            raise VolgridError(f"--set takes KEY=VALUE, such as decimal=, (got '{assignment}')")
        value = read_yaml(text) if text.startswith(("[", "{", "'", '"')) else text
        key, _, entry = key.partition(".")
        if entry and isinstance(settings.setdefault(key, {}), dict):
            settings[key][entry] = int(text) if re.fullmatch(r"[1-9][0-9]{0,8}", text) else value
        else:
            settings[key] = value
    return settings


def file_asset(files: Sequence[Path], settings: dict[str, Any]) -> AssetEntry:
    """Make the entry that a study would have for these files, named after the first."""
    entry = {"name": to_valid_name(files[0].stem), **settings, "path": [str(file) for file in files]}
    if "overrides" in settings:  # Overrides are by symbol, so they imply a file of many.
        entry["symbols"] = "all"
    return locate_asset(AssetEntry.parse(entry), Path())
