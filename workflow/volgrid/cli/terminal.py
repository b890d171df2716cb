"""How the commands print: plain text, tables and JSON. Results go to `console`, and remarks to `status` (stderr)."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from volgrid.core.times import show_time
from volgrid.core.wording import printable


class PlainConsole(Console):
    """Prints users' text as text: neither brackets nor control characters in it have any effect."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


console = PlainConsole()
status = PlainConsole(stderr=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table, soft_wrap=False)


def print_json(value: object) -> None:
    """Print strict JSON. A dataclass becomes an object, a time or a path becomes text, and NaN becomes null."""
    print(json.dumps(_json_ready(value), indent=2))


def _json_ready(value: Any) -> Any:
    if is_dataclass(value):
        return _json_ready(vars(value))
    if isinstance(value, dict):
        return {key: _json_ready(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_ready(item) for item in value]
    if isinstance(value, pd.Timestamp | Path):
        return show_time(value)
    if pd.isna(value):
        return None
    return value.item() if isinstance(value, np.generic) else value


def percent(fraction: float, format_spec: str = ".1%") -> str:
    """Format a fraction as a percentage, and NaN as a blank."""
    return format(fraction, format_spec) if pd.notna(fraction) else ""


def distinct_texts(texts: Iterable[str]) -> list[str]:
    """List the texts that are not empty, each once, in their order."""
    return list(dict.fromkeys(filter(None, texts)))
