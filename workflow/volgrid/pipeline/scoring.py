"""The scoring job: every table of one asset."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from volgrid.data.estimators import Estimator
from volgrid.data.series import FLOOR_SHARE
from volgrid.errors import VolgridError
from volgrid.evaluation.accuracy import Slice, Tables, slice_tables
from volgrid.evaluation.decisions import decision_tables, latest_table
from volgrid.evaluation.descriptive import describe
from volgrid.evaluation.diagnostics import fit_tables, train_qlike
from volgrid.evaluation.options import Scoring
from volgrid.evaluation.regimes import turbulent
from volgrid.pipeline.cells import pick_horizon, recorded_key
from volgrid.pipeline.frames import read_frames, stack, write_frames
from volgrid.pipeline.plan import Plan
from volgrid.qlike import qlike


def score_asset(plan: Plan, asset: str) -> None:
    prepared = read_frames(Path(plan.assets[asset]["periods"]))
    returns = {"estimator": "", "series": "return", **describe(prepared["periods"]["return"].to_numpy())}
    tables = [("audit", prepared["audit"]), ("descriptive", pd.DataFrame([returns]))]
    for estimator in plan.estimators:
        tables += _labelled(_series_tables(plan, asset, estimator), estimator=estimator)
    collected = defaultdict(list)
    for name, table in _labelled(iter(tables), asset=asset):
        collected[name].append(table)
    write_frames(plan.scores(asset), {name: stack(parts) for name, parts in collected.items()})


def _labelled(tables: Tables, **label: object) -> Tables:
    for name, table in tables:
        yield name, table.assign(**label)[[*label, *table]]


def _series_tables(plan: Plan, asset: str, estimator: str) -> Tables:
    facts, scoring = plan.assets[asset], Scoring.parse(plan.scoring)
    series, test_start = pd.read_parquet(plan.series(facts["series"][estimator])), pd.Timestamp(facts["test_start"])
    files = {model: [plan.fit(name) for name in names] for model, names in plan.entries[asset][estimator].items()}
    records = {
        model: [json.loads(np.load(file)["record"].tobytes()) for file in seeds] for model, seeds in files.items()
    }

    variance = series["variance"].to_numpy()
    described = {
        "variance": variance,
        "log_variance": np.log(np.maximum(variance, FLOOR_SHARE * series["typical"].to_numpy())),
    }
    yield "descriptive", pd.DataFrame([{"series": name, **describe(values)} for name, values in described.items()])
    for model, fits in records.items():
        yield from _labelled(fit_tables(fits, series["time"], plan.horizons), model=model)

    is_turbulent = turbulent(series)
    for horizon in plan.horizons:
        cells = _read_slice(plan, asset, estimator, horizon, test_start)
        train = [train_qlike(fits, series["time"], test_start, scoring.target, horizon) for fits in records.values()]
        fit = pd.DataFrame(
            {"model": list(records), "train": train, "test": cells.scored(cells.all_losses).mean().to_numpy()}
        )
        extra = [
            (
                "train_test",
                fit.assign(ratio=fit["train"] / fit["test"], note=np.where(np.isnan(train), "imported", "")),
            ),
            ("seeds", _seed_spread(files, horizon, scoring.target, test_start)),
        ]
        yield from _labelled(iter([*slice_tables(cells, is_turbulent, scoring), *extra]), horizon=horizon)

    paths = {model: np.mean([np.load(file)["paths"] for file in seeds], axis=0) for model, seeds in files.items()}
    for model, seeds in files.items():
        if scoring.target == "mean" and not np.load(seeds[0])["is_path"]:
            paths[model][:, 1:] = np.nan
    yield "latest", latest_table(paths, series, facts["per_year"], scoring.risk)
    yield from decision_tables(paths, series, test_start, facts["per_year_at_start"], scoring)


def _read_slice(plan: Plan, asset: str, estimator: str, horizon: int, test_start: pd.Timestamp) -> Slice:
    cells = {}
    for model in plan.models:
        path = plan.cell(asset, estimator, horizon, model)
        if recorded_key(path) != plan.cell_key(asset, estimator, horizon, model):
            raise VolgridError(f"{path} was changed during this run; run the study again")
        cells[model] = pd.read_parquet(path).set_index("target_time")
    targets = cells[plan.scoring["benchmark"]]
    forecasts, floored = (
        pd.DataFrame({m: cell[name] for m, cell in cells.items()}, targets.index) for name in ("forecast", "floored")
    )
    overlap = Estimator.parse(plan.estimators[estimator]).window - 1
    return Slice(horizon, overlap, targets, forecasts, floored.fillna(0).astype(int), test_start)


def _seed_spread(files: dict[str, list[Path]], horizon: int, target: str, test_start: pd.Timestamp) -> pd.DataFrame:
    def score(seeds: list[Path]) -> float:
        cell = pick_horizon(seeds, horizon, target)
        return float(
            qlike(cell["realized"], cell["forecast"], cell["stand_in"])[cell["target_time"] >= test_start].mean()
        )

    alone = {model: np.array([score([file]) for file in seeds]) for model, seeds in files.items() if len(seeds) > 1}
    rows = [(model, len(q), score(files[model]), q.min(), q.max(), q.std(ddof=1)) for model, q in alone.items()]
    return pd.DataFrame(rows, columns=["model", "seeds", "qlike_of_mean", "best_seed", "worst_seed", "sd"])
