"""volgrid beside other tools, on the same series, origins and refit dates. Each side is a process on one thread."""

import json
import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from measure import ONE_THREAD, measure

from volgrid.core.qlike import qlike
from volgrid.data.series import FLOOR_SHARE

HERE = Path(__file__).resolve().parent
HORIZONS = [1, 5, 22]
NIXTLA_PYTHON = os.environ.get("NIXTLA_PYTHON", HERE.parent / ".venv-nixtla/bin/python")
# The sides that have an environment of their own.
PROGRAMS = {
    "neuralforecast": (HERE.parent / ".venv-neuralforecast/bin/python", "contender_neuralforecast.py"),
    "scivol": (NIXTLA_PYTHON, "contender_garch.py"),
    "statsforecast": (NIXTLA_PYTHON, "contender_garch.py"),
}


class Contest(NamedTuple):
    kind: str
    refit_every: int
    rivals: tuple[str, ...]


def run_side(folder: Path, side: str, contest: Contest, series: pd.DataFrame, first: int) -> dict[str, object]:
    """`first` is the row of the first origin."""
    task = {
        "side": side,
        "kind": contest.kind,
        "first": first,
        "refit_every": contest.refit_every,
        "horizons": HORIZONS,
    }
    name, (python, script) = f"{side}-{contest.kind}", PROGRAMS.get(side, (sys.executable, "contenders.py"))
    usage = measure([python, HERE / script, json.dumps(task), name], folder / f"{name}.log", **ONE_THREAD)
    result, rows = np.load(folder / f"{name}.npz"), series.iloc[first:]
    realized, floor = rows["variance"].to_numpy(), FLOOR_SHARE * rows["typical"].to_numpy()
    forecasts = np.maximum(result["forecasts"], floor[:, None])
    losses = {f"QLIKE {h}": qlike(realized[h:], forecasts[:-h, i], floor[h:]).mean() for i, h in enumerate(HORIZONS)}
    times = {"Total": usage.cpu_seconds, "Work": float(result["seconds"]), "Peak MB": usage.peak_mb}
    return {"Model": f"`{contest.kind}`", "Side": side, **times, **losses}


def compared(folder: Path, contests: list[Contest], all_series: list[pd.DataFrame], first: int) -> pd.DataFrame:
    """The means over the series."""
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for series in all_series:
        series.to_parquet(folder / "series.parquet")
        rows += [run_side(folder, side, own, series, first) for own in contests for side in ("volgrid", *own.rivals)]
    table = pd.DataFrame(rows).groupby(["Model", "Side"], sort=False, as_index=False).mean()
    return table.assign(**{"Work over volgrid's": table["Work"] / table.groupby("Model")["Work"].transform("first")})
