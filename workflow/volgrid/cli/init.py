"""The command `volgrid init`: write a commented study file that suits some price files.

It chooses the estimators and models that the files' columns allow, and shortens the training window and the horizons
if the history is short.
"""

import os
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from statistics import median_high
from typing import Any

import pandas as pd

from volgrid.cli.assignments import file_asset
from volgrid.cli.check import check_symbols, default_estimators, show_symbol
from volgrid.cli.terminal import console, distinct_texts, status
from volgrid.core.errors import VolgridError
from volgrid.core.times import is_intraday
from volgrid.data.estimators import usable_estimators
from volgrid.data.periods import CheckedAsset
from volgrid.io.setting_offers import inline_yaml
from volgrid.run.loading import DEFAULT_TEST_SHARE
from volgrid.study.study_file import StudyFile

# With fewer periods than this, no study can both train and test its models.
MIN_PERIODS = 120
# With fewer than this, the study leaves out the monthly horizon.
SHORT_PERIODS = 400
# From this many on, the usual first training window leaves enough to test on. Below it, the window is a share of all.
AMPLE_PERIODS = 1100
SHORT_TRAIN_SHARE = Fraction(3, 5)
# A repeated asset name is cut to this length before it is numbered, since a name has at most 40 characters.
NUMBERED_NAME_LENGTH = 36
# The share of a panel's symbols that must support an estimator or a model.
MAJORITY_SHARE = 0.75
# The models for files of one series each, with those that need realized measures, and the fewer for a large panel.
SERIES_MODELS = (
    "pooled",
    "blend",
    "log_har",
    "har",
    "har_wls",
    "leverage_har",
    "garch",
    "gjr_garch",
    "ewma",
    "no_change",
)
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
class PriceFile:
    """What `volgrid init` has learnt of one price file.

    Attributes
    ----------
    entry
        The file's entry under `assets` in the study.
    panel
        Its checked series, by symbol.
    median_series
        The periods of its symbol of median length.
    estimators, columns
        Those that most of its symbols have.
    """

    name: str
    entry: dict[str, Any]
    panel: dict[str, CheckedAsset]
    median_series: pd.DataFrame
    estimators: list[str]
    columns: list[str]

    @property
    def is_panel(self) -> bool:
        return len(self.panel) > 1


def init(files: Sequence[Path], settings: dict[str, Any], output: Path) -> None:
    if os.path.lexists(output):
        raise VolgridError(f"{output} exists already and is left as it is; choose another file with --output")
    price_files: list[PriceFile] = []
    for file in files:
        price_file = _inspect(file, settings, output.resolve().parent)
        if price_file.name.lower() in [other.name.lower() for other in price_files]:
            price_file.name = f"{price_file.name[:NUMBERED_NAME_LENGTH]}_{len(price_files) + 1}"
        price_files.append(price_file)
    shortest = min(len(price_file.median_series) for price_file in price_files)
    min_train = (
        int(SHORT_TRAIN_SHARE * shortest) if shortest < AMPLE_PERIODS else StudyFile.model_fields["min_train"].default
    )
    text = _study_text(price_files, min_train, output)
    with output.open("x", encoding="utf-8") as stream:
        stream.write(text)
    for price_file in price_files:
        _print_problems(price_file, min_train)
    console.print(f"Wrote {output}. Next: volgrid run {shlex.quote(str(output))}")


def _inspect(file: Path, settings: dict[str, Any], folder: Path) -> PriceFile:
    asset = file_asset([file], settings)
    panel = check_symbols(asset)
    median_series = _median_series(panel, file)
    intraday = any(is_intraday(checked.bars["time"]) for checked in panel.values() if checked.bars is not None)
    # Intraday bars that cover too few days are forecast by the hour.
    if intraday and len(median_series) < 2 * MIN_PERIODS and "period" not in settings:
        settings = settings | {"period": "hour"}
        panel = check_symbols(file_asset([file], settings))
        median_series = _median_series(panel, file)
    if len(median_series) < MIN_PERIODS:
        raise VolgridError(
            f"{file}: the history is too short: {len(median_series)} periods, where a study needs {MIN_PERIODS}"
        )
    frames = [
        checked.periods
        for checked in panel.values()
        if checked.periods is not None and len(checked.periods) >= MIN_PERIODS
    ]
    entry = {"path": os.path.relpath(file.resolve(), folder)} | ({"symbols": "all"} if len(panel) > 1 else {})
    return PriceFile(
        asset.name,
        entry | {key: value for key, value in settings.items() if key not in ("name", "path")},
        panel,
        median_series,
        _common_items([usable_estimators(frame) for frame in frames], MAJORITY_SHARE),
        _common_items([list(frame) for frame in frames], MAJORITY_SHARE),
    )


def _median_series(panel: dict[str, CheckedAsset], file: Path) -> pd.DataFrame:
    frames = {len(checked.periods): checked.periods for checked in panel.values() if checked.periods is not None}
    if not frames:
        stops = "\n".join(next(iter(panel.values())).stops)
        raise VolgridError(stops if stops.startswith(str(file)) else f"{file}: {stops}")
    lengths = [len(checked.periods) for checked in panel.values() if checked.periods is not None]
    return frames[median_high([length for length in lengths if length >= MIN_PERIODS] or lengths)]


def _common_items(lists: list[list[str]], share: float) -> list[str]:
    """List the items that are in at least this share of the lists."""
    counts = Counter(item for items in lists for item in items)
    return [item for item, count in counts.items() if count >= share * len(lists)]


def _print_problems(price_file: PriceFile, min_train: int) -> None:
    for parts_read in distinct_texts(checked.check.parts_read for checked in price_file.panel.values()):
        status.print(f"{price_file.name}: {parts_read}")
    for symbol, checked in price_file.panel.items():
        for stop in checked.stops:
            if price_file.is_panel:
                status.print(f"A run will leave out {show_symbol(symbol)} until this is settled: {stop}")
            else:
                status.print(f"Before you run, add a setting to the asset {price_file.name}: {stop}")
    lengths = {
        symbol: len(checked.periods) for symbol, checked in price_file.panel.items() if checked.periods is not None
    }
    if young := [show_symbol(symbol) for symbol, length in lengths.items() if length <= min_train]:
        status.print(
            f"Too short to compare models on after {min_train} periods, so left out of the ranking: {', '.join(young)}"
        )


def _study_text(price_files: list[PriceFile], min_train: int, output: Path) -> str:
    usable = _common_items([price_file.estimators for price_file in price_files], 1)
    estimators = default_estimators(usable)
    if not estimators:
        raise VolgridError("the files support no estimator in common; write a study for each kind")
    others = ", ".join(kind for kind in usable if kind not in estimators)
    columns = set(_common_items([price_file.columns for price_file in price_files], 1))
    has_panel = any(price_file.is_panel for price_file in price_files)
    models = PANEL_MODELS if has_panel else SERIES_MODELS + MEASURE_MODELS
    shortest = min((price_file.median_series for price_file in price_files), key=len)
    periods = len(shortest)
    training = ""
    if periods < AMPLE_PERIODS:
        history = "A typical history" if has_panel else "The shortest history"
        training = f"\n# {history} has only {periods} periods, so forecasts start early and tests will be weak.\n"
        training += f"min_train: {min_train}\n" + ("max_horizon: 5\n" if periods < SHORT_PERIODS else "")
    entries = [
        price_file.entry if price_file.is_panel else {"name": price_file.name} | price_file.entry
        for price_file in price_files
    ]
    return TEMPLATE.format(
        file=shlex.quote(" ".join(output.name.split())),
        # Another study in this folder may have the same first asset, but not the same file name.
        name=inline_yaml(price_files[0].name if output.stem == "study" else file_asset([output], {}).name),
        assets="\n".join(f"  - {inline_yaml(entry)}" for entry in entries),
        panel_help=PANEL_HELP if has_panel else "",
        others=f"These files also support {others}." if others else "These files support nothing else.",
        estimators=", ".join(estimators),
        horizons="1, 5" if periods < SHORT_PERIODS else "1, 5, 22",
        models=", ".join(model for model in models if columns >= NEEDED_COLUMNS.get(model, set())),
        training=training,
        test_start=f"{shortest['time'].iloc[int((1 - DEFAULT_TEST_SHARE) * periods)]:%Y-%m-%d}",
    )
