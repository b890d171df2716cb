"""scivol's and statsforecast's side of a GARCH comparison. `compare.py` runs this in envs/nixtla.txt's environment.

Each tool only estimates the parameters, with the settings that we found fastest. Neither fits a mean. The forecasts
between refits come from a linear filter, which is quicker than either tool's own way.
"""

import numpy as np
import pandas as pd
from forecast_task import ForecastTask, task_from_command_line, time_and_save
from scipy.signal import lfilter

# Each refit's omega, alpha, gamma and beta, for returns in percent. A symmetric GARCH has gamma = 0.
Estimates = list[list[float]]


def scivol_estimates(task: ForecastTask, returns: np.ndarray) -> Estimates:
    """Fit a GARCH with normal shocks, or a GJR with Student's t. Each refit starts from the last one."""
    from scivol import GARCH, GJRGARCH, Normal, StudentT

    is_symmetric = task.kind == "garch"
    model = GARCH(1, 1) + Normal() if is_symmetric else GJRGARCH(1, 1) + StudentT()
    result = model.fit_rolling(
        returns,
        window=task.first_origin + 1,
        step=task.refit_every,
        expanding=True,
        solver="trust" if is_symmetric else "slsqp",
        log_mode=True,
        n_jobs=1,
    )
    fits = [window.batch.results["0"].params for window in result.windows]
    return [[*fit[:2], 0, fit[2]] if is_symmetric else fit[:4] for fit in fits]


def statsforecast_estimates(task: ForecastTask, returns: np.ndarray) -> Estimates:
    from statsforecast.models import GARCH

    fits = [GARCH(1, 1).fit(returns[: end + 1]).model_["coeff"] for end, _ in task.refits(len(returns))]
    return [[omega, alpha, 0, beta] for omega, alpha, beta in fits]


ESTIMATE_BY_SIDE = {"scivol": scivol_estimates, "statsforecast": statsforecast_estimates}


def garch_forecasts(task: ForecastTask, series: pd.DataFrame) -> np.ndarray:
    """Return the forecasts of shape (origins, horizons) that follow from the tool's estimates.

    The next period's variance is h[t+1] = omega + (alpha + gamma 1(r[t] < 0)) r[t]² + beta h[t]. With the persistence
    p = alpha + gamma / 2 + beta, the variance k periods later is p^k h[t+1] + omega (1 + p + ... + p^(k-1)). It is
    converted to the series' units by the training window's ratio of mean variance to mean squared return.
    """
    returns = 100 * series["return"].to_numpy()
    variances = series["variance"].to_numpy()
    estimates = ESTIMATE_BY_SIDE[task.side](task, returns)
    blocks = []
    for (end, stop), (omega, alpha, gamma, beta) in zip(task.refits(len(series)), estimates, strict=True):
        past = returns[:stop]
        next_variances = lfilter([1], [1, -beta], omega + (alpha + gamma * (past < 0)) * past**2)[end:]
        powers = (alpha + gamma / 2 + beta) ** np.arange(max(task.horizons))
        paths = np.outer(next_variances, powers) + omega * (powers.cumsum() - powers)
        blocks.append(paths[:, task.path_columns] * variances[: end + 1].mean() / np.mean(past[: end + 1] ** 2))
    return np.concatenate(blocks)


if __name__ == "__main__":
    time_and_save(garch_forecasts, task_from_command_line(), warm_up=True)
