"""volgrid beside what one would otherwise write, on the same series, origins and refit dates.

Each side is its own process on one thread. docs/performance.md gives the method.
"""

import argparse
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from arch.data import sp500
from measure import measure

from volgrid.api import prepare
from volgrid.data.series import FLOOR_SHARE
from volgrid.qlike import qlike

HERE = Path(__file__).resolve().parent
HORIZONS = [1, 5, 22]
REFITS, YEAR = 6, 252
ONE_THREAD = dict.fromkeys(
    ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"],
    "1",
)
# Longest first. Each is a model's kind, its refit interval and the rival.
CONTESTS = [
    ("lstm", YEAR, "keras"),
    ("patchtst", YEAR, "keras"),
    ("lstm", YEAR, "neuralforecast"),
    ("patchtst", YEAR, "neuralforecast"),
    ("har", 1, "statsmodels"),
    ("log_har", 1, "statsmodels"),
    ("garch", 22, "arch"),
    ("arima", YEAR, "statsmodels"),
]


def run_side(folder: Path, side: str, kind: str, refit_every: int, series: pd.DataFrame) -> dict[str, object]:
    first = len(series) - REFITS * YEAR
    task = {"side": side, "kind": kind, "first": first, "refit_every": refit_every, "horizons": HORIZONS}
    name = f"{side}-{kind}"
    python, script = sys.executable, "contenders.py"
    if side == "neuralforecast":
        python, script = str(HERE.parent / ".venv-neuralforecast/bin/python"), "contender_neuralforecast.py"
    usage = measure([python, HERE / script, json.dumps(task), name], folder / f"{name}.log", **ONE_THREAD)
    result, rows = np.load(folder / f"{name}.npz"), series.iloc[first:]
    realized, floor = rows["variance"].to_numpy(), FLOOR_SHARE * rows["typical"].to_numpy()
    forecasts = np.maximum(result["forecasts"], floor[:, None])
    losses = {f"qlike_{h}": qlike(realized[h:], forecasts[:-h, i], floor[h:]).mean() for i, h in enumerate(HORIZONS)}
    times = {"cpu_seconds": usage.cpu_seconds, "work_seconds": float(result["seconds"]), "peak_mb": usage.peak_mb}
    print(f"{name}: {usage.cpu_seconds:.1f} CPU seconds", file=sys.stderr)
    return {"kind": kind, "side": side, **times, **losses, "forecasts": forecasts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prices", help="a daily price file; default: the S&P 500 prices inside arch")
    parser.add_argument("--only", nargs="*", help="model kinds to compare")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    prices = options.prices or sp500.load()
    data = prepare(prices, {"name": "bench", "estimators": ["parkinson"]}).data
    series, folder = data.series("bench", "parkinson"), Path("results/bench").resolve()
    folder.mkdir(parents=True, exist_ok=True)
    series.to_parquet(folder / "series.parquet")

    contests = [contest for contest in CONTESTS if not options.only or contest[0] in options.only]
    sides = [(rival, kind, every) for kind, every, rival in contests]
    sides += list(dict.fromkeys(("volgrid", kind, every) for kind, every, _ in contests))
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pd.DataFrame(pool.map(lambda side: run_side(folder, *side, series), sides))
    ours = results[results["side"] == "volgrid"].set_index("kind").loc[results["kind"]].set_axis(results.index)
    losses = [f"qlike_{h}" for h in HORIZONS]
    table = results.drop(columns="forecasts").assign(
        cpu_ratio=results["cpu_seconds"] / ours["cpu_seconds"],
        work_ratio=results["work_seconds"] / ours["work_seconds"],
        our_qlike_ratio=np.exp(np.log(ours[losses] / results[losses]).mean(axis=1)),
        largest_difference=[
            np.abs(a / b - 1).max() for a, b in zip(results["forecasts"], ours["forecasts"], strict=True)
        ],
    )
    table = table.sort_values(["kind", "cpu_ratio"])
    table.to_csv(folder / "comparison.csv", index=False)
    print(table.to_string(index=False, float_format="{:.4g}".format))


if __name__ == "__main__":
    main()
