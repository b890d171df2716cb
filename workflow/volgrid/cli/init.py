"""volgrid init"""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high
from typing import Any

import pandas as pd

from volgrid.cli.check import examine_all, main_estimators, show_symbol
from volgrid.cli.terminal import console, file_asset, status
from volgrid.core.errors import VolgridError
from volgrid.core.times import is_intraday
from volgrid.data.estimators import usable_estimators
from volgrid.data.periods import CheckedAsset
from volgrid.io.offers import flow

FEWEST, SHORT, LONG = 120, 400, 1100
USUAL_MIN_TRAIN = 750
# The share of a panel's symbols that must support an estimator or a model.
MOST = 0.75
MODELS = ("pooled", "blend", "log_har", "har", "har_wls", "leverage_har", "garch", "gjr_garch", "ewma", "no_change")
MEASURE_MODELS = ("realized_garch", "harq", "shar")
PANEL_MODELS = ("pooled", "blend", "log_har", "garch")
NEEDED_COLUMNS = {
    **{model: {"return"} for model in ("leverage_har", "garch", "gjr_garch")},
    "realized_garch": {"realized", "return"},
    "harq": {"quarticity"},
    "shar": {"upside"},
}
TEMPLATE = """\
# Run this with: volgrid run {file}
name: {name}

# Paths are relative to this file. `volgrid check FILE` shows how one is read.
assets:
{assets}
{panel_help}
# What to forecast. {others}
estimators: [{estimators}]

# In periods ahead. A forecast is of the mean variance over its horizon.
horizons: [{horizons}]

# `volgrid models` lists more, such as the network lstm. log_har is the benchmark.
models: [{models}]
{training}
# The models are ranked from this date on. By default, on each asset's last 20% of periods.
# test_start: {test_start}
"""
PANEL_HELP = """\
# `symbols` can be a list. Add `market: us` if the symbols close together, and give one symbol its own
# settings with `overrides: {AAA: {start: 2010-01-01}}`.
"""


@dataclass
class Described:
    """One file's entry in the study. `typical` holds the periods of its symbol of median length."""

    name: str
    entry: dict[str, Any]
    panel: dict[str, CheckedAsset]
    typical: pd.DataFrame
    estimators: list[str]
    columns: list[str]

    @property
    def is_panel(self) -> bool:
        return len(self.panel) > 1


def init(files: Sequence[Path], settings: dict[str, Any], output: Path) -> None:
    if os.path.lexists(output):
        raise VolgridError(f"{output} exists already and is left as it is; choose another file with --output")
    described: list[Described] = []
    for file in files:
        new = _describe(file, settings, output.resolve().parent)
        if new.name.lower() in [other.name.lower() for other in described]:
            new.name = f"{new.name[:36]}_{len(described) + 1}"
        described.append(new)
    shortest = min(len(one.typical) for one in described)
    min_train = 3 * shortest // 5 if shortest < LONG else USUAL_MIN_TRAIN
    text = _render(described, min_train, output)
    with output.open("x", encoding="utf-8") as stream:
        stream.write(text)
    for one in described:
        _warn(one, min_train)
    console.print(f"Wrote {output}. Next: volgrid run {shlex.quote(str(output))}")


def _describe(file: Path, settings: dict[str, Any], folder: Path) -> Described:
    asset = file_asset([file], settings)
    panel = examine_all(asset)
    typical = _typical(panel, file)
    intraday = any(is_intraday(one.bars["time"]) for one in panel.values() if one.bars is not None)
    if intraday and len(typical) < 2 * FEWEST and "period" not in settings:
        settings = settings | {"period": "hour"}
        panel = examine_all(file_asset([file], settings))
        typical = _typical(panel, file)
    if len(typical) < FEWEST:
        raise VolgridError(f"{file}: the history is too short: {len(typical)} periods, where a study needs {FEWEST}")
    frames = [one.periods for one in panel.values() if one.periods is not None and len(one.periods) >= FEWEST]
    entry = {"path": os.path.relpath(file.resolve(), folder)} | ({"symbols": "all"} if len(panel) > 1 else {})
    return Described(
        asset.name,
        entry | {key: value for key, value in settings.items() if key not in ("name", "path")},
        panel,
        typical,
        _in_most([usable_estimators(frame) for frame in frames], MOST),
        _in_most([list(frame) for frame in frames], MOST),
    )


def _typical(panel: dict[str, CheckedAsset], file: Path) -> pd.DataFrame:
    frames = {len(one.periods): one.periods for one in panel.values() if one.periods is not None}
    if not frames:
        stops = "\n".join(next(iter(panel.values())).stops)
        raise VolgridError(stops if stops.startswith(str(file)) else f"{file}: {stops}")
    lengths = [len(one.periods) for one in panel.values() if one.periods is not None]
    return frames[median_high([length for length in lengths if length >= FEWEST] or lengths)]


def _in_most(lists: list[list[str]], share: float) -> list[str]:
    counts = Counter(item for items in lists for item in items)
    return [item for item, count in counts.items() if count >= share * len(lists)]


def _warn(one: Described, min_train: int) -> None:
    for parts in dict.fromkeys(filter(None, (examined.check.parts_read for examined in one.panel.values()))):
        status.print(f"{one.name}: {parts}")
    for symbol, examined in one.panel.items():
        for stop in examined.stops:
            if one.is_panel:
                status.print(f"A run will leave out {show_symbol(symbol)} until this is settled: {stop}")
            else:
                status.print(f"Before you run, add a setting to the asset {one.name}: {stop}")
    lengths = {symbol: len(own.periods) for symbol, own in one.panel.items() if own.periods is not None}
    if young := [show_symbol(symbol) for symbol, length in lengths.items() if length <= min_train]:
        status.print(
            f"Too short to compare models on after {min_train} periods, so left out of the ranking: {', '.join(young)}"
        )


def _render(described: list[Described], min_train: int, output: Path) -> str:
    usable = _in_most([one.estimators for one in described], 1)
    estimators = main_estimators(usable)
    if not estimators:
        raise VolgridError("the files support no estimator in common; write a study for each kind")
    others = ", ".join(kind for kind in usable if kind not in estimators)
    columns = set(_in_most([one.columns for one in described], 1))
    has_panel = any(one.is_panel for one in described)
    models = PANEL_MODELS if has_panel else MODELS + MEASURE_MODELS
    shortest = min((one.typical for one in described), key=len)
    n, training = len(shortest), ""
    if n < LONG:
        history = "A typical history" if has_panel else "The shortest history"
        training = f"\n# {history} has only {n} periods, so forecasts start early and tests will be weak.\n"
        training += f"min_train: {min_train}\n" + ("max_horizon: 5\n" if n < SHORT else "")
    entries = [one.entry if one.is_panel else {"name": one.name} | one.entry for one in described]
    return TEMPLATE.format(
        file=shlex.quote(" ".join(output.name.split())),
        # Another study in this folder may have the same first asset, but not the same file name.
        name=flow(described[0].name if output.stem == "study" else file_asset([output], {}).name),
        assets="\n".join(f"  - {flow(entry)}" for entry in entries),
        panel_help=PANEL_HELP if has_panel else "",
        others=f"These files also support {others}." if others else "These files support nothing else.",
        estimators=", ".join(estimators),
        horizons="1, 5" if n < SHORT else "1, 5, 22",
        models=", ".join(model for model in models if columns >= NEEDED_COLUMNS.get(model, set())),
        training=training,
        test_start=f"{shortest['time'].iloc[4 * n // 5]:%Y-%m-%d}",
    )
