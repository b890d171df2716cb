"""How time and memory grow: python benchmarks/scale.py assets [COUNT...] | study NAME DATA | minutes | refits

Output goes to results/scale/. Commit 1951c95 also needs seaborn.
"""

import resource
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from measure import VOLGRID, measure, release
from simulation import garch_bars

from volgrid.data.estimators import Estimator
from volgrid.data.series import variance_series
from volgrid.models.base import History
from volgrid.models.networks.kinds import Lstm
from volgrid.pipeline.workers import spare_the_collector

FOLDER = Path("results/scale").resolve()


def assets(*counts: str) -> None:
    """Simulated assets of 1,500 days x 3 estimators x 3 horizons x 4 classical models. `50@COMMIT` runs a commit."""
    for entry in counts or ("50@1951c95", "50", "500"):
        count, _, commit = entry.partition("@")
        folder, environment = FOLDER / f"assets_{entry}", release(commit) if commit else {}
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        names = [f"asset_{i}" for i in range(int(count))]
        for seed, name in enumerate(names):
            garch_bars(1500, seed).iloc[:, :5].to_csv(folder / f"{name}.csv", index=False)
        grid = {
            "estimators": ["close", "parkinson", "yang_zhang"],
            "models": ["log_har", "har", "har_wls", "leverage_har"],
        }
        (folder / "study.yaml").write_text(yaml.safe_dump({"name": "scale", "assets": names, **grid}))
        for run in ("first run", "second run"):
            usage = measure([*VOLGRID, "run", "study.yaml"], folder / f"{run}.log", **environment)
            print(f"{entry} assets, {run}: {usage}", flush=True)


def study(name: str, data: str, commit: str = "1951c95") -> None:
    """A bundled study at an earlier commit and now, and how far each model's QLIKE has moved."""
    losses = []
    for label, environment in ((commit, release(commit)), ("now", {})):
        folder = FOLDER / f"{name}_{label}"
        shutil.rmtree(folder, ignore_errors=True)
        command = [*VOLGRID, "run", name, "--data-dir", Path(data).resolve()]
        print(f"{name}, {label}: {measure(command, folder / 'run.log', **environment)}", flush=True)
        table = pd.read_csv(folder / "results" / name / "tables" / "losses.csv")
        losses.append(table.set_index(["asset", "estimator", "horizon", "model"])["qlike"])
    print((losses[1] / losses[0]).groupby("model").agg(["min", "mean", "max"]).round(5))


def minutes() -> None:
    """Reading, auditing and gathering one and ten years of minute bars."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(0)
    with (FOLDER / "minutes.csv").open("w") as file:
        last = 100.0
        for year in range(2010, 2020):
            times = pd.date_range(str(year), periods=350_000, freq="min")
            close = last * np.exp(random.normal(0, 3e-4, len(times)).cumsum())
            prices = {"open": close, "high": close * 1.0002, "low": close * 0.9998, "close": close}
            pd.DataFrame(prices, times.rename("time")).round(4).assign(volume=10).to_csv(file, header=year == 2010)
            file.flush()
            last = close[-1]
            if year in (2010, 2019):
                print(
                    f"{(year - 2009) * 350_000:,} rows:",
                    measure([*VOLGRID, "check", file.name], FOLDER / "minutes.log"),
                )


def refits() -> None:
    """A network's peak memory over 100 refits."""
    spare_the_collector()
    bars, estimator = garch_bars(3000), Estimator(kind="parkinson")
    history = History(
        variance_series(bars.assign(**{"return": np.log(bars["close"]).diff()}), estimator), estimator, 22
    )
    fit = None
    for refit in range(1, 101):
        window = history[20 * refit : 20 * refit + 1000]
        fit = Lstm().fit(window, fit)
        Lstm().forecast(fit, window, np.arange(980, 1000))
        if refit in (1, 10, 50, 100):
            print(f"refit {refit}: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    {"assets": assets, "study": study, "minutes": minutes, "refits": refits}[sys.argv[1]](*sys.argv[2:])
