"""The cost of a first run, and of one more day: python benchmarks/updates.py panel|pooled|network DATA [COMMIT]

`panel` and `pooled` read DATA/panel.parquet, and `network` the three indices. Output goes to results/updates/.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd
from measure import VOLGRID, measure, release

MODELS = {"panel": "log_har, garch, blend", "pooled": "pooled", "network": "lstm"}


def prices_of(kind: str, data: Path) -> pd.DataFrame:
    if kind != "network":
        return pd.read_parquet(data / "panel.parquet")
    return pd.concat(pd.read_csv(data / f"{name}.csv").assign(symbol=name) for name in ("sp500", "nasdaq100", "djia"))


def main(kind: str, data: str, commit: str = "") -> None:
    prices, folder = prices_of(kind, Path(data)), Path("results/updates", kind + commit).resolve()
    environment = release(commit) if commit else {}
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    study = f"name: {kind}\nassets: [{{path: prices.parquet, symbols: all}}]\nmodels: [{MODELS[kind]}]\n"
    (folder / "study.yaml").write_text(study)
    from_end, first = prices.groupby("symbol").cumcount(ascending=False).to_numpy(), 0.0
    if kind == "pooled":
        # One more row of an asset that ended years ago would change the past of a model of all assets.
        from_end = prices["date"].rank(method="dense", ascending=False).to_numpy() - 1
    for label, command, withheld in (("first run", "run", 2), ("update", "update", 1), ("next run", "run", 0)):
        prices[from_end >= withheld].to_parquet(folder / "prices.parquet", index=False)
        usage = measure([*VOLGRID, command, "study.yaml"], folder / f"{label}.log", may_fail=True, **environment)
        store = sum(path.stat().st_size for path in (folder / "results" / kind / "store").rglob("*")) / 1e6
        first = first or usage.cpu_seconds
        print(f"{label}: {usage}, {usage.cpu_seconds / first:.1%} of the first run; store {store:.0f} MB", flush=True)
        if label == "first run":
            fits = pd.read_csv(folder / "results" / kind / "tables" / "fits.csv")
            seconds = fits.groupby("model")["cpu_seconds"].sum()
            print(f"  in the models: {seconds.round().to_dict()}, {seconds.sum() / first:.0%}", flush=True)
    if kind == "network":
        print("importing TensorFlow:", measure([sys.executable, "-c", "import keras, tensorflow"], folder / "tf.log"))


if __name__ == "__main__":
    main(*sys.argv[1:])
