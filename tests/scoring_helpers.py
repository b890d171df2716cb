"""Made-up slices, for the tests of the statistics."""

from collections import defaultdict

import numpy as np
import pandas as pd

from volgrid.evaluation.accuracy import Slice, slice_tables
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.summary import summary_tables


def made_slice(errors, n=600, seed=0, horizon=1, overlap=0, end="2024-12-31"):
    """Each model's forecast is the true variance, off by noise of the size that `errors` gives it."""
    random, days = np.random.default_rng(seed), pd.bdate_range(end=end, periods=n + horizon)
    truth, times = np.exp(random.normal(-9, 0.5, n)), days[horizon:].rename("target_time")
    realized = truth * random.gamma(5, 0.2, n)
    targets = pd.DataFrame({"origin": days[:-horizon], "realized": realized, "stand_in": 1e-6}, times)
    forecasts = pd.DataFrame({m: truth * np.exp(random.normal(0, sd, n)) for m, sd in errors.items()}, times)
    floored = pd.DataFrame(0, times, forecasts.columns)
    return Slice(horizon, overlap, targets, forecasts, floored, times[0], {model: model for model in errors})


def tables_of(cells, turbulent=None, **settings):
    turbulent = pd.Series(False, cells.targets["origin"]) if turbulent is None else turbulent
    parts = defaultdict(list)
    for name, columns in slice_tables(cells, turbulent, Scoring(**settings)):
        parts[name].append(pd.DataFrame(columns))
    return {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}


def study_of(slices, failures=(), **settings):
    """Every table of a study, from its slices by asset, or by (asset, estimator)."""
    parts, windows = defaultdict(list), {}
    for key, cells in slices.items():
        asset, estimator = (key, "close") if isinstance(key, str) else key
        windows[estimator] = cells.overlap + 1
        for name, table in tables_of(cells, **settings).items():
            parts[name].append(table.assign(asset=asset, estimator=estimator, horizon=cells.horizon))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    tables["fits"] = tables["losses"][["asset", "estimator", "model"]].assign(failed_fits=0, cpu_seconds=1.0)
    tables["failures"] = pd.DataFrame(list(failures), columns=["asset", "estimator", "model"]).assign(reason="broke")
    families = dict.fromkeys(tables["losses"]["model"], "classical")
    return tables | summary_tables(tables, windows, families, Scoring(**settings))


def cosine_t(values, terms):
    """A mean over its cosine standard error, written out."""
    n = len(values)
    parts = [np.sqrt(2 / n) * values @ np.cos(np.pi * j * (np.arange(n) + 0.5) / n) for j in range(1, terms + 1)]
    return np.sqrt(n) * values.mean() / np.sqrt(np.mean(np.square(parts)))
