"""All models' forecasts of one asset under one estimator, and which of them can be scored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats
from volgrid.core.errors import ERROR, TOO_SHORT, Notice
from volgrid.core.times import show_time
from volgrid.data.estimators import Estimator
from volgrid.data.facts import AssetFacts
from volgrid.data.series import extreme_limits, why_unusable
from volgrid.engine.mixing import ModelForecasts
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import Walk
from volgrid.evaluation.columns import Columns, length
from volgrid.evaluation.decisions import decision_tables
from volgrid.evaluation.regimes import turbulent
from volgrid.evaluation.risk_history import RiskHistory, parted
from volgrid.evaluation.scoring import Scoring, Variant
from volgrid.evaluation.slices import CellKey, Slice, Targets
from volgrid.models.base import History, estimator_ratio
from volgrid.risk.forecast_history import ForecastHistory

MIN_TARGETS = 10


def why_not_scored(series: pd.DataFrame, min_train: int, horizon: int, test_start: pd.Timestamp) -> Notice | None:
    """What the data alone decide. `horizon` is the longest."""
    if reason := why_unusable(series, min_train, horizon + MIN_TARGETS):
        return reason
    if (series["observed"] & (series["time"] >= test_start)).sum() >= MIN_TARGETS:
        return None
    text = f"fewer than {MIN_TARGETS} periods lie after test_start ({show_time(test_start)}), since the data end on"
    return Notice(TOO_SHORT, f"{text} {show_time(series['time'].iloc[-1])}", "set an earlier test_start")


@dataclass(frozen=True)
class SeriesForecasts:
    """One series, and by model its outcome or the reason that it failed. `name` is the estimator's.

    `returns` are by period, with NaN for any that is not one period's, and None without prices.
    """

    asset: AssetFacts
    estimator_name: str
    estimator: Estimator
    series: pd.DataFrame
    returns: Floats | None
    scoring: Scoring
    by_model: dict[str, ModelForecasts]
    failed: dict[str, Notice]

    def history_of(self, walk: Walk) -> ForecastHistory:
        paths, borrowed = walk.paths, 0
        if walk.holds_targets and self.scoring.target == "mean":
            paths = np.where(np.arange(paths.shape[1]) > 0, np.nan, paths)
        returns = None if self.returns is None else self.returns[-len(paths) :]
        if walk.proxy_history and returns is not None:
            paths, borrowed = np.concatenate([walk.proxy_history.paths, paths]), len(walk.proxy_history.paths)
            returns = np.concatenate([walk.proxy_history.returns, returns])
        is_close, risk = self.estimator.kind == "close", self.scoring.risk
        track = ForecastHistory(paths, returns, is_close, risk, borrowed=borrowed, last_fit_failed=walk.last_fit_failed)
        if len(track) <= risk.min_history and "return" in self.series:
            track = replace(track, plain_factor=1 / estimator_ratio(History(self.series, self.estimator, 1)))
        return replace(track, last_fit_unsure=walk.last_fit_unsure)

    @property
    def untested(self) -> dict[str, Notice]:
        """`failed`, where a short history says what a backtest would need."""
        unscored = self.asset.series[self.estimator_name].unscored
        return {model: unscored if unscored and why.kind == TOO_SHORT else why for model, why in self.failed.items()}

    @cached_property
    def histories(self) -> dict[str, ForecastHistory]:
        return {model: self.history_of(outcome.walk) for model, outcome in self.by_model.items()}


class ScoredSeries:
    """`scored` has the models that can be scored, and `unscored` says why any other that finished cannot.

    `current` are the tracks behind the outlook, and `variants` the forecasts under each of the study's variants.
    `reduced` has each model's walk without each input.
    """

    def __init__(
        self,
        forecasts: SeriesForecasts,
        models: Mapping[str, ModelSpec],
        current: Mapping[str, ForecastHistory],
        variants: Mapping[Variant, SeriesForecasts],
        reduced: Mapping[tuple[str, str], Walk],
    ) -> None:
        self.reduced = reduced
        self.forecasts, self.models, self.current, self.variants = forecasts, models, current, variants
        self.asset, self.series, self.scoring = forecasts.asset, forecasts.series, forecasts.scoring
        self.times, made, benchmark = self.series["time"], forecasts.by_model, self.scoring.benchmark
        self.targets = {h: Targets(self.series, h, self.scoring.target) for h in self.scoring.horizons}
        self.cells = {h: {m: own.cell(made[m].walk) for m in made} for h, own in self.targets.items()}
        self.unscored = {model: gap for model in made if (gap := self._gap(model))}
        reason = self.asset.series[forecasts.estimator_name].unscored
        if not reason and (benchmark in self.unscored or benchmark not in made):
            reason = Notice(ERROR, f"it is not scored, because the benchmark {benchmark} failed")
        self.unscored = dict.fromkeys(made, reason) if reason else self.unscored
        self.scored = {model: outcome for model, outcome in made.items() if model not in self.unscored}

    def _gap(self, model: str) -> Notice | None:
        for horizon, cells in self.cells.items():
            wanted = cells[model]["target_time"] >= self.asset.test_start
            missing = cells[model]["origin"][wanted & ~np.isfinite(cells[model]["forecast"])]
            if len(missing):
                text = (
                    f"the file lacks {len(missing):,} of the {wanted.sum():,} scored forecasts at horizon {horizon}, "
                    f"first from the origin {show_time(pd.Timestamp(missing[0]))}"
                )
                return Notice(ERROR, text, "add them, or set a later test_start")
            if wanted.sum() < 2:
                text = f"hardly any target at horizon {horizon} was observed after test_start"
                return Notice(ERROR, text, "set an earlier one")
        return None

    def finished_cells(self) -> dict[CellKey, Columns]:
        return {
            CellKey(self.asset.name, self.forecasts.estimator_name, horizon, model): {
                name: values[~np.isnan(cell["forecast"])] for name, values in cell.items()
            }
            for horizon, cells in self.cells.items()
            for model, cell in cells.items()
        }

    @cached_property
    def slices(self) -> list[Slice]:
        return [self._slice(horizon, {m: cells[m] for m in self.scored}) for horizon, cells in self.cells.items()]

    @cached_property
    def variant_slices(self) -> list[tuple[str, Slice]]:
        """The scored part of each that has enough targets, with its variant's name."""
        found = []
        for variant, forecasts in self.variants.items():
            target = variant.target or self.scoring.target
            is_same = target == self.scoring.target
            walks = {
                model: own.walk for model, own in forecasts.by_model.items() if is_same or not own.walk.holds_targets
            }
            for horizon in self.scoring.horizons if self.scoring.benchmark in walks else ():
                whole = self.slice_of(walks, horizon, target)
                found.append(
                    (variant.name, whole.between(variant.test_start or self.asset.test_start, variant.test_end))
                )
        return [(name, cells) for name, cells in found if len(cells.times) >= MIN_TARGETS]

    def slice_of(self, walks: Mapping[str, Walk], horizon: int, target: str) -> Slice:
        targets = Targets(self.series, horizon, target)
        return self._slice(horizon, {model: targets.cell(walk) for model, walk in walks.items()})

    def _slice(self, horizon: int, cells: Mapping[str, Columns]) -> Slice:
        """From the first origin that all the cells have."""
        shortest, start = min(cells.values(), key=length), self.asset.test_start
        times, times_made = shortest["target_time"], self.times.to_numpy()
        first = len(self.times) - len(self.forecasts.histories[self.scoring.benchmark])
        origins, span = times_made.searchsorted(shortest["origin"]), horizon if self.scoring.target == "mean" else 1
        variance = self.series["variance"]
        forecasts = {model: cell["forecast"][length(cell) - len(times) :] for model, cell in cells.items()}
        is_scored, limits = times >= start.to_datetime64(), extreme_limits(variance.to_numpy())[origins]
        return Slice(
            horizon,
            self.forecasts.estimator.window - 1,
            times,
            shortest["origin"],
            shortest["realized"],
            shortest["stand_in"],
            forecasts=forecasts,
            extreme={model: int((is_scored & (forecast > limits)).sum()) for model, forecast in forecasts.items()},
            floored={model: cell["floored"][length(cell) - len(times) :] for model, cell in cells.items()},
            is_turbulent=self._turbulent[origins],
            previous=variance.rolling(span, min_periods=1).mean().to_numpy()[origins],
            test_start=start,
            scoring=self.scoring,
            kinds={
                model: f"{self.models[model].kind} {self.models[model].description.form}".strip() for model in cells
            },
            failed_fits=self.failed_fits,
            left_out=int((times_made[max(first + horizon, 0) :] >= start).sum() - (times >= start).sum()),
        )

    @cached_property
    def _turbulent(self) -> Flags:
        return turbulent(self.series).to_numpy(dtype=bool)

    @cached_property
    def failed_fits(self) -> dict[str, int]:
        return {m: sum(not r.converged for walk in o.seeds for r in walk.records) for m, o in self.scored.items()}

    @cached_property
    def decisions(self) -> tuple[dict[str, Columns], list[RiskHistory]]:
        """The risk and trading tables by name, and the histories behind them. Without prices there are none."""
        if "return" not in self.series:
            return {}, []
        tracks = {model: self.forecasts.histories[model] for model in self.scored}
        return parted(decision_tables(tracks, self.times, self.asset, self.forecasts.estimator_name, self.scoring))
