"""The tables of one slice: all models' forecasts of one asset, estimator and horizon."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from volgrid.errors import VolgridError
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.columns import Tables
from volgrid.evaluation.dm import Comparison, diebold_mariano, holm
from volgrid.evaluation.losses import average_losses, copper_paper_losses
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.options import Scoring
from volgrid.evaluation.regimes import regime_losses
from volgrid.qlike import qlike


@dataclass(frozen=True)
class Slice:
    """Frames by target time. `targets` has origin, realized and stand_in; the others have a column per model."""

    horizon: int
    overlap: int
    targets: pd.DataFrame
    forecasts: pd.DataFrame
    floored: pd.DataFrame
    test_start: pd.Timestamp
    kinds: Mapping[str, str]

    @cached_property
    def all_losses(self) -> pd.DataFrame:
        realized, stand_in = (self.targets[[name]].to_numpy() for name in ("realized", "stand_in"))
        losses = qlike(realized, self.forecasts.to_numpy(), stand_in)
        return pd.DataFrame(losses, self.forecasts.index, self.forecasts.columns)

    def scored(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame[frame.index >= self.test_start]


def slice_tables(cells: Slice, is_turbulent: pd.Series, scoring: Scoring) -> Tables:
    for name, frame in _frames(cells, is_turbulent, scoring):
        yield name, {column: frame[column].to_numpy() for column in frame}


def _frames(cells: Slice, is_turbulent: pd.Series, scoring: Scoring) -> Iterator[tuple[str, pd.DataFrame]]:
    targets, forecasts, losses = (cells.scored(frame) for frame in (cells.targets, cells.forecasts, cells.all_losses))
    for model in losses.columns[~np.isfinite(losses).all()]:
        raise VolgridError(f"{model} has no finite forecast for some scored targets")
    realized, stand_in = targets["realized"].to_numpy(), targets["stand_in"].to_numpy()
    by_model = {str(model): values.to_numpy() for model, values in forecasts.items()}

    table = pd.DataFrame([{"model": m, **average_losses(realized, f, stand_in)} for m, f in by_model.items()])
    table["qlike_ratio"] = table["qlike"] / losses[scoring.benchmark].mean()
    yield "losses", table.assign(floored=cells.scored(cells.floored).sum().to_numpy())
    yield "copper_losses", pd.DataFrame([{"model": m, **copper_paper_losses(realized, f)} for m, f in by_model.items()])
    calibrations = [{"model": m, **mincer_zarnowitz(realized, f, cells.horizon)} for m, f in by_model.items()]
    yield "calibration", pd.DataFrame(calibrations)
    yield "dm", _pairs(losses, cells.horizon, scoring.dm_test)
    confident = confidence_set(losses, cells.horizon + cells.overlap, scoring.mcs_size)
    yield "mcs", confident
    yield "winners", _winner(losses, confident)
    at_origin = is_turbulent[cells.targets["origin"]].set_axis(cells.targets.index)
    yield "regimes", regime_losses(cells.all_losses, at_origin, scoring.regimes)
    # Models are columns here, and the prefix keeps their names apart from the other columns'.
    yield "scored_losses", losses.add_prefix(":").reset_index()
    yield "scored_forecasts", forecasts.add_prefix(":").assign(realized=realized).reset_index()


def _pairs(losses: pd.DataFrame, horizon: int, method: str) -> pd.DataFrame:
    rows = [
        (a, b, *diebold_mariano(losses[a].to_numpy(), losses[b].to_numpy(), horizon, method))
        for a, b in combinations(losses, 2)
    ]
    table = pd.DataFrame(rows, columns=["model_a", "model_b", *Comparison._fields])
    table.insert(4, "p_holm", holm(table["p_value"].to_numpy(dtype=float)))
    return table


def deciding_day(scores: pd.DataFrame, leader: str) -> str:
    """The date without which another model leads by most, from each model's score with each date left out."""
    margins = scores[leader] - scores.min(axis=1)
    return f"{margins.idxmax():%Y-%m-%d}" if margins.max() > 1e-12 else ""


def sums_without_each_day(losses: pd.DataFrame) -> pd.DataFrame:
    return losses.sum() - losses.groupby(losses.index.normalize()).sum()


def _winner(losses: pd.DataFrame, confident: pd.DataFrame) -> pd.DataFrame:
    best = str(losses.mean().idxmin())
    rivals = confident.loc[confident["included"] & (confident["model"] != best), "model"]
    day = deciding_day(sums_without_each_day(losses), best)
    return pd.DataFrame([{"best": best, "not_separated_from": " ".join(rivals), "deciding_day": day}])
