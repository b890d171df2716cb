"""The command `volgrid train`: train weights for the model `pooled` on a user's own assets.

It writes a *vintage* of weights for each year, trained only on earlier data, so that a backtest cannot look ahead.
"""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from volgrid.api.arguments import prepare
from volgrid.cli.terminal import console, status
from volgrid.core.errors import VolgridError
from volgrid.core.times import ONE_DAY
from volgrid.engine.panel_harness import build_panel
from volgrid.models.panel import Panel
from volgrid.models.pooled.examples import LAST_TRAINED_STEP
from volgrid.models.pooled.pooled_model import Pooled
from volgrid.models.pooled.vintages import train_vintages
from volgrid.pipeline.stored_prices import fetch_prices
from volgrid.run.loading import load_data
from volgrid.run.source_files import SourceFiles
from volgrid.run.study_run import Run
from volgrid.study.definition import load_study


def train(files: Sequence[Path], settings: dict[str, Any], data_dir: Path | None, output: Path, steps: int) -> None:
    if os.path.lexists(output):
        raise VolgridError(f"{output} exists already and is left as it is; choose another file with --output")
    panels, symbols = [], set()
    for file in files:
        run = _read(file, settings, data_dir)
        for panel in _panels(file, run):
            panels.append(panel)
            symbols |= {run.data.assets[asset].symbol or asset for asset in panel}
    if not panels:
        raise VolgridError("no series is long enough to learn from")
    vintages = replace(train_vintages(panels, steps), symbols=tuple(sorted(symbols)))
    vintages.save(output)
    first, last = vintages.dates[[0, -1]].astype("datetime64[Y]")
    console.print(f"Wrote {output}: weights for {first} to {last}, from {sum(map(len, panels)):,} series of variances.")
    console.print(f"Use them in a study with: models: [{{name: pooled, path: {output}}}]")


def _read(file: Path, settings: dict[str, Any], data_dir: Path | None) -> Run:
    """Read a study, or a price file with each of the estimators `close`, `parkinson` and `realized` that it allows."""
    if file.suffix.lower() not in (".yaml", ".yml"):
        return prepare(file, {"estimators": ["close", "parkinson", "realized"], **settings})
    if settings:
        raise VolgridError(f"--set is for price files; put these settings in {file}")
    study = load_study(file, data_dir)
    for failure in fetch_prices(study).values():
        raise failure
    return Run(study, load_data(study, SourceFiles()))


def _panels(file: Path, run: Run) -> Iterator[Panel]:
    """Yield the assets' histories under each estimator. Predictors are left out, since they differ between studies."""
    if run.data.refused:
        status.print(
            f"{file}: `volgrid check` says why these stop early or are left out: {', '.join(run.data.refused)}"
        )
    for name, estimator in run.study.estimators.items():
        members = run.data.panel_assets(name)
        series = {asset: run.data.frames[facts.series[name].digest] for asset, facts in members.items()}
        markets = {asset: facts.closing_group for asset, facts in members.items()}
        panel = build_panel(Pooled(use_predictors=False), series, markets, estimator, LAST_TRAINED_STEP)
        if not_daily := [asset for asset in panel if panel.period_lengths[asset] != ONE_DAY]:
            raise VolgridError(f"{file}: the weights are for daily periods, and those of {not_daily[0]} are not days")
        if panel:
            yield panel
