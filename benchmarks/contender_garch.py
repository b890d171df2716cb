"""scivol's and statsforecast's side of a GARCH comparison, in the environment of envs/nixtla.txt. compare.py runs this.

Each only fits, with the settings that we found fastest. Neither fits a mean. The forecasts between refits come from a
linear filter, which is quicker than either tool's own way.
"""

import importlib
import json
import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def scivol(returns: np.ndarray, kind: str, first: int, every: int) -> list[list[float]]:
    """Each refit's omega, alpha, gamma and beta, with warm starts."""
    from scivol import GARCH, GJRGARCH, Normal, StudentT

    model = GARCH(1, 1) + Normal() if kind == "garch" else GJRGARCH(1, 1) + StudentT()
    options = {"solver": "trust" if kind == "garch" else "slsqp", "log_mode": True, "n_jobs": 1}
    rolled = model.fit_rolling(returns, window=first + 1, step=every, expanding=True, **options)
    fits = [window.batch.results["0"].params for window in rolled.windows]
    return [[*fit[:2], 0, fit[2]] if kind == "garch" else fit[:4] for fit in fits]


def statsforecast(returns: np.ndarray, kind: str, first: int, every: int) -> list[list[float]]:
    from statsforecast.models import GARCH

    fits = [GARCH(1, 1).fit(returns[: end + 1]).model_["coeff"] for end in range(first, len(returns), every)]
    return [[omega, alpha, 0, beta] for omega, alpha, beta in fits]


def main() -> None:
    task, series = json.loads(sys.argv[1]), pd.read_parquet("series.parquet")
    importlib.import_module(task["side"])
    fit, first, every = (
        {"scivol": scivol, "statsforecast": statsforecast}[task["side"]],
        task["first"],
        task["refit_every"],
    )
    returns, variances = 100 * series["return"].to_numpy(), series["variance"].to_numpy()
    fit(returns[: first + 1], task["kind"], first, every)
    started, blocks, later = time.process_time(), [], np.array(task["horizons"]) - 1
    for i, (omega, alpha, gamma, beta) in enumerate(fit(returns, task["kind"], first, every)):
        end = first + i * every
        seen, powers = returns[: end + every], (alpha + gamma / 2 + beta) ** np.arange(later.max() + 1)
        following = lfilter([1], [1, -beta], omega + (alpha + gamma * (seen < 0)) * seen**2)[end:]
        paths = np.outer(following, powers) + omega * (powers.cumsum() - powers)
        blocks.append(paths[:, later] * variances[: end + 1].mean() / np.mean(seen[: end + 1] ** 2))
    np.savez(sys.argv[2], forecasts=np.concatenate(blocks), seconds=time.process_time() - started)


if __name__ == "__main__":
    main()
