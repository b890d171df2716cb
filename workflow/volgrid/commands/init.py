"""volgrid init"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from volgrid.commands.shared import console, file_asset, status
from volgrid.data.cleaning import clean
from volgrid.data.estimators import usable_estimators
from volgrid.data.periods import to_periods
from volgrid.errors import VolgridError, about
from volgrid.io.check import DataCheck
from volgrid.io.reader import read_table
from volgrid.times import is_intraday

FEWEST, SHORT, LONG = 120, 400, 1100
TEMPLATE = """\
# Run this with: volgrid run {file}
name: {name}

# Paths are relative to this file. `volgrid check FILE` shows how one is read.
assets:
{assets}

# What to forecast. {others}
estimators: [{estimators}]

# In periods ahead.
horizons: [{horizons}]

# `volgrid models` lists more, such as the network lstm. log_har is the benchmark.
models: [{models}]
{training}
# The first target scored. By default, each asset's last 20% of periods.
# test_start: {test_start}
"""


def init(files: Sequence[Path], settings: dict[str, Any], output: Path) -> None:
    if os.path.lexists(output):
        raise VolgridError(f"{output} exists already and is left as it is; choose another file with --output")
    entries: list[dict[str, Any]] = []
    frames = []
    for file in files:
        entry, periods = _describe(file, settings)
        name = entry.pop("name")
        if name.lower() in [other["name"].lower() for other in entries]:
            name = f"{name[:36]}_{len(entries) + 1}"
        entries.append({"name": name, "path": os.path.relpath(file.resolve(), output.resolve().parent), **entry})
        frames.append(periods)
    text = _render(entries, frames, output)
    with output.open("x", encoding="utf-8") as stream:
        stream.write(text)
    console.print(f"Wrote {output}. Next: volgrid run {output}")


def _describe(file: Path, settings: dict[str, Any]) -> tuple[dict[str, Any], pd.DataFrame]:
    asset, audit = file_asset([file], settings), DataCheck()
    table = read_table(asset, audit)
    with about(file):
        bars = clean(table, asset, audit)
        periods = to_periods(bars, asset, audit)
        if is_intraday(bars["time"]) and len(periods) < 2 * FEWEST and "period" not in settings:
            settings = settings | {"period": "hour"}
            periods = to_periods(bars, file_asset([file], settings), audit)
        if len(periods) < FEWEST:
            raise VolgridError(f"the history is too short: {len(periods)} periods, where a study needs {FEWEST}")
    for blocker in audit.blockers:
        status.print(f"Before you run, add a setting to the asset {asset.name}: {blocker}")
    return {"name": asset.name, **settings}, periods


def _flow(value: object) -> str:
    return yaml.safe_dump(value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6).strip()


def _render(entries: list[dict[str, Any]], frames: list[pd.DataFrame], output: Path) -> str:
    usable = [kind for kind in usable_estimators(frames[0]) if all(kind in usable_estimators(f) for f in frames)]
    wanted = ["realized"] if "realized" in usable else ["close", "parkinson"]
    estimators = [kind for kind in wanted if kind in usable]
    others = ", ".join(kind for kind in usable if kind not in estimators)
    models = ["blend", "log_har", "har", "har_wls", "leverage_har", "garch", "gjr_garch", "ewma", "no_change"]
    extras = {"realized": "realized_garch", "quarticity": "harq", "upside": "shar"}
    models += [model for column, model in extras.items() if all(column in frame for frame in frames)]
    shortest = min(frames, key=len)
    n = len(shortest)
    training = ""
    if n < LONG:
        training = f"\n# The shortest history has only {n} periods, so forecasts start early and tests will be weak.\n"
        training += f"min_train: {3 * n // 5}\n" + ("max_horizon: 5\n" if n < SHORT else "")
    # Another study in this folder may have the same first asset, but not the same file name.
    name = entries[0]["name"] if output.stem == "study" else file_asset([output], {}).name
    return TEMPLATE.format(
        file=" ".join(output.name.split()),
        name=_flow([name])[1:-1],
        assets="\n".join(f"  - {_flow(entry)}" for entry in entries),
        others=f"These files also support {others}." if others else "These files support nothing else.",
        estimators=", ".join(estimators),
        horizons="1, 5" if n < SHORT else "1, 5, 22",
        models=", ".join(models),
        training=training,
        test_start=f"{shortest['time'].iloc[4 * n // 5]:%Y-%m-%d}",
    )
