"""What the commands share: printing tables and outlooks, and reading --set."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from volgrid.core.errors import VolgridError
from volgrid.core.settings import usable_name
from volgrid.core.times import DAILY_PERIODS_A_YEAR, show_time
from volgrid.core.wording import level_name, listing, printable
from volgrid.io.yaml_text import read_yaml
from volgrid.report.causes import Cause
from volgrid.study.asset_entries import AssetEntry, locate_asset


class PlainConsole(Console):
    """Prints users' text as text: neither brackets nor control characters in it have any effect."""

    def __init__(self, stderr: bool = False) -> None:
        super().__init__(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=stderr)

    def render_str(self, text: str, **options: Any) -> Text:
        return super().render_str(printable(text), **options)


console, status = PlainConsole(), PlainConsole(stderr=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0), pad_edge=False, show_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    console.print(table, soft_wrap=False)


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """KEY=VALUE, or `KEY: VALUE` as a study and the messages write it.

    A value in brackets, braces or quotes is YAML, and `columns.close=Last` sets one entry.
    """
    settings: dict[str, Any] = {}
    for assignment in assignments:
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
    entry = {"name": usable_name(files[0].stem), **settings, "path": [str(file) for file in files]}
    return locate_asset(AssetEntry.parse(entry | ({"symbols": "all"} if "overrides" in settings else {})), Path())


def print_json(value: object) -> None:
    print(json.dumps(_json_ready(value), indent=2))


def _json_ready(value: Any) -> Any:
    if is_dataclass(value):
        return _json_ready(vars(value))
    if isinstance(value, dict):
        return {key: _json_ready(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_json_ready(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    return None if pd.isna(value) else show_time(value) if isinstance(value, pd.Timestamp | Path) else value


def percent(value: float, form: str = ".1%") -> str:
    return format(value, form) if pd.notna(value) else ""


# The rows of assets and the lines of warnings that fit on a screen beside the rest.
SCREEN_ROWS, SCREEN_WARNINGS = 8, 4


def first_rows(outlook: pd.DataFrame) -> pd.DataFrame:
    """At the shortest horizon and the lowest level, on each asset's first estimator."""
    is_first = (outlook["horizon"] == outlook["horizon"].min()) & (outlook["level"] == outlook["level"].min())
    return outlook[is_first].drop_duplicates("asset")


def span_words(horizon: int, periods_per_year: Iterable[float]) -> str:
    """What follows "the next": `day`, `5 days` or `3 periods`."""
    fewest, most = DAILY_PERIODS_A_YEAR
    unit = "day" if all(fewest <= count <= most for count in periods_per_year) else "period"
    return unit if horizon == 1 else f"{horizon} {unit}s"


def print_rows(rows: pd.DataFrame, most: int | None = None) -> None:
    """Some `first_rows` of the outlook. Any columns `change` and `backtest` are shown too.

    Of more than `most` rows, those that are most volatile against their own past are shown.
    """
    estimator, horizon, level = rows.iloc[0][["estimator", "horizon", "level"]]
    span = span_words(horizon, rows["periods_per_year"])
    count, models = len(rows), rows["model"] + (" on " + rows["estimator"]).where(rows["estimator"] != estimator, "")
    if most and count > most:
        rows = rows.sort_values("percentile", ascending=False, kind="stable").head(most)
    is_one_model = models.nunique() == 1
    columns = {
        "Asset": rows["symbol"],
        "Data to": rows["origin"].map(show_time),
        **({} if is_one_model else {"Model": models[rows.index]}),
        "Volatility": rows["volatility"].map(percent),
        **({"Change": rows["change"]} if "change" in rows else {}),
        f"{level_name(level)} VaR": [percent(value, ".2%") for value in rows["var"]],
        f"{level_name(level)} ES": [percent(value, ".2%") for value in rows["es"]],
        **({"VaR backtest": rows["backtest"]} if "backtest" in rows else {}),
    }
    columns = {name: values for name, values in columns.items() if any(values)}
    method = f"model {models.iloc[0]}, estimator {estimator}" if is_one_model else f"estimator {estimator}"
    console.print(f"Forecast for the next {span} ({method}). Volatility is annualised.\n")
    print_table(list(columns), zip(*columns.values(), strict=True))
    if len(rows) < count:
        console.print(
            f"Shown: {len(rows)} of {count:,}. Assets that are unusually volatile come first. outlook.csv has all."
        )
    console.print()


def print_warnings(causes: Sequence[Cause], label: Callable[[str], str], most: int | None = None) -> None:
    """A line for each cause, of which the gravest come first."""
    for cause in causes[:most]:
        console.print(f"Warning: {cause.line(label)}", soft_wrap=most is None)
    if most and len(causes) > most:
        console.print(f"Further warnings: {listing(dict.fromkeys(cause.title.lower() for cause in causes[most:]))}.")


def symbols_of(outlook: pd.DataFrame) -> Callable[[str], str]:
    """What a reader calls each asset of the outlook."""
    return dict(zip(outlook["asset"], outlook["symbol"], strict=True)).__getitem__
