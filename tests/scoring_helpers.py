"""Simulated slices and studies, for the tests of the statistics and the rankings.

A slice is all models' forecasts of one asset, estimator and horizon.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.slices import Slice
from volgrid.evaluation.study_scores import StudyScores
from volgrid.evaluation.tables import add_study_tables, tables_of_slice
from volgrid.evaluation.target_losses import TargetLosses
from volgrid.models.har import Har


def simulated_slice(errors, n=600, seed=0, horizon=1, overlap=0, end="2024-12-31"):
    """Simulate n targets. A model's forecast is the true variance times lognormal noise with its sd in `errors`."""
    random = np.random.default_rng(seed)
    days = pd.bdate_range(end=end, periods=n + horizon)
    truth = np.exp(random.normal(-9, 0.5, n))
    realized = truth * random.gamma(5, 0.2, n)
    return Slice(
        horizon,
        overlap,
        days[horizon:].to_numpy(),
        days[:-horizon].to_numpy(),
        realized,
        stand_in=np.full(n, 1e-6),
        forecasts={model: truth * np.exp(random.normal(0, sd, n)) for model, sd in errors.items()},
        floored=dict.fromkeys(errors, np.zeros(n)),
        is_turbulent=np.zeros(n, dtype=bool),
        previous=np.roll(realized, horizon),
        test_start=days[horizon],
        scoring=Scoring(),
        kinds={model: model for model in errors},
        failed_fits=dict.fromkeys(errors, 0),
    )


def losses_of(cells):
    return pd.DataFrame(cells.losses, cells.times)


def tables_of(cells, **settings):
    """Compute the tables of one slice under these scoring settings."""
    return {
        name: pd.DataFrame(columns) for name, columns in tables_of_slice(replace(cells, scoring=Scoring(**settings)))
    }


def study_of(slices, failures=(), **settings):
    """Compute the tables of a study from its slices, which are keyed by asset or by (asset, estimator)."""
    parts, windows = defaultdict(list), {}
    for key, cells in slices.items():
        asset, estimator = (key, "close") if isinstance(key, str) else key
        windows[estimator] = cells.overlap + 1
        for name, table in tables_of(cells, **settings).items():
            parts[name].append(table.assign(asset=asset, estimator=estimator, horizon=cells.horizon))
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items()}
    tables["fits"] = tables["losses"][["asset", "estimator", "model"]].assign(
        failed_fits=0, cpu_seconds=1.0, note="", fell_back_to=""
    )
    tables["failures"] = pd.DataFrame(list(failures), columns=["asset", "estimator", "model"]).assign(reason="broke")
    tables["assets"] = tables["fits"][["asset"]].drop_duplicates().assign(symbol="")
    tables["model_inputs"] = tables["fits"][["asset", "estimator", "model"]].assign(input="variance")
    models = dict.fromkeys(tables["losses"]["model"], ModelSpec.from_model(Har()))
    target_losses = TargetLosses()
    target_losses.add({name: {column: table[column].to_numpy() for column in table} for name, table in tables.items()})
    add_study_tables(StudyScores(tables, target_losses, windows, models, Scoring(**settings), WindowSpec()))
    return tables


def cosine_t(values, terms):
    """Return the mean over its equal-weighted cosine standard error, computed from the formula."""
    n = len(values)
    parts = [np.sqrt(2 / n) * values @ np.cos(np.pi * j * (np.arange(n) + 0.5) / n) for j in range(1, terms + 1)]
    return np.sqrt(n) * values.mean() / np.sqrt(np.mean(np.square(parts)))
