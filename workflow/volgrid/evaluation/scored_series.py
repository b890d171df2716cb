"""All models' forecasts of one series, which is one asset under one volatility estimator, prepared for scoring.

`Run.forecasts` collects the models' walks (their walk-forward runs) in a `SeriesForecasts`. `ScoredSeries` pairs those
with the outcomes, decides which models can be scored, and is what the functions in `series_tables.py` receive.
A cell is one model's forecasts at one horizon, and a slice is all models' cells side by side. A target is the realized
variance against which one forecast is scored.
"""

from collections.abc import Mapping
from dataclasses import dataclass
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
from volgrid.evaluation.asset_backtests import backtest_asset
from volgrid.evaluation.columns import Columns, row_count
from volgrid.evaluation.regimes import is_turbulent
from volgrid.evaluation.risk_history import BacktestOutput, split_backtest_output
from volgrid.evaluation.scoring import Scoring, Variant
from volgrid.evaluation.slices import CellKey, Slice, Targets
from volgrid.models.base import History, estimator_ratio
from volgrid.risk.forecast_history import ForecastHistory

# A series, or a variant of the study, is scored only if it has this many targets. A mean of fewer says next to nothing.
MIN_TARGETS = 10


def why_not_scored(series: pd.DataFrame, min_train: int, horizon: int, test_start: pd.Timestamp) -> Notice | None:
    """Say why the data rule out scoring any model on this series, or return None. `horizon` is the study's longest."""
    if reason := why_unusable(series, min_train, horizon + MIN_TARGETS):
        return reason
    if (series["observed"] & (series["time"] >= test_start)).sum() >= MIN_TARGETS:
        return None
    return Notice(
        TOO_SHORT,
        f"fewer than {MIN_TARGETS} periods lie after test_start ({show_time(test_start)}), since the data end on "
        f"{show_time(series['time'].iloc[-1])}",
        "set an earlier test_start",
    )


@dataclass(frozen=True)
class SeriesForecasts:
    """One variance series, with each model's forecasts of it or the reason that there are none."""

    asset: AssetFacts
    estimator_name: str
    estimator: Estimator
    # The frame that the models received, with a row for each period.
    series: pd.DataFrame
    # Each period's log return, with NaN for one that spans a gap. It is None if the asset has no prices.
    returns: Floats | None
    scoring: Scoring
    # The forecasts of the models that finished, and the reasons of those that failed.
    by_model: dict[str, ModelForecasts]
    failed: dict[str, Notice]

    def forecast_history(self, walk: Walk) -> ForecastHistory:
        """Pair a walk's forecasts with the asset's returns, from which the package `risk` derives VaR and ES."""
        paths = walk.paths
        if walk.holds_targets and self.scoring.target == "mean":
            # Imported means over several periods are not forecasts of single steps, so only the first step is usable.
            paths = np.where(np.arange(paths.shape[1]) > 0, np.nan, paths)
        returns = None if self.returns is None else self.returns[-len(paths) :]
        if walk.proxy_history and returns is not None:
            # A newly listed asset's short history is extended backwards with similar assets' forecasts and returns.
            paths = np.concatenate([walk.proxy_history.paths, paths])
            returns = np.concatenate([walk.proxy_history.returns, returns])
        # Forecasts are scaled to the variance of returns by their past errors. With too few past forecasts, the scale
        # is the ratio of the series' squared returns to its estimator.
        is_short = len(paths) <= self.scoring.risk.min_history and "return" in self.series
        return ForecastHistory(
            paths,
            returns,
            self.estimator.kind == "close",
            self.scoring.risk,
            proxy_rows=len(paths) - len(walk.paths),
            last_fit_failed=walk.last_fit_failed,
            last_fit_unreliable=walk.last_fit_unreliable,
            fallback_scale=1 / estimator_ratio(History(self.series, self.estimator, 1)) if is_short else np.nan,
        )

    @property
    def backtest_failures(self) -> dict[str, Notice]:
        """Return the reasons in `failed`, as a backtest reports them.

        If a model failed on too short a history, the notice says how much a backtest needs, and not just one forecast.
        """
        unscored = self.asset.series[self.estimator_name].unscored_reason
        return {
            model: unscored if unscored and reason.kind == TOO_SHORT else reason
            for model, reason in self.failed.items()
        }

    @cached_property
    def histories(self) -> dict[str, ForecastHistory]:
        return {model: self.forecast_history(forecasts.walk) for model, forecasts in self.by_model.items()}


class ScoredSeries:
    """The forecasts of one series, paired with their outcomes at each of the study's horizons.

    Attributes
    ----------
    specs
        The specification of each of the study's models.
    outlook_histories
        Each model's past forecasts for the outlook, which is the VaR and ES from the last period. For a short series
        they start earlier than the forecasts that are scored.
    variants
        The forecasts under each of the study's variants, which change some settings as a robustness check.
    walks_without_input
        For a model and one of its inputs, that model's walk without the input.
    targets, cells
        The outcomes by horizon, and the cells by horizon and then by model.
    scored, unscored
        The forecasts of the models that can be scored, and the reason for each other model that finished.
    """

    def __init__(
        self,
        forecasts: SeriesForecasts,
        specs: Mapping[str, ModelSpec],
        outlook_histories: Mapping[str, ForecastHistory],
        variants: Mapping[Variant, SeriesForecasts],
        walks_without_input: Mapping[tuple[str, str], Walk],
    ) -> None:
        self.forecasts = forecasts
        self.specs = specs
        self.outlook_histories = outlook_histories
        self.variants = variants
        self.walks_without_input = walks_without_input
        self.asset, self.frame, self.scoring = forecasts.asset, forecasts.series, forecasts.scoring
        self.times = self.frame["time"]
        self.targets = {horizon: Targets(self.frame, horizon, self.scoring.target) for horizon in self.scoring.horizons}
        self.cells = {
            horizon: {model: targets.cell(result.walk) for model, result in forecasts.by_model.items()}
            for horizon, targets in self.targets.items()
        }
        self.unscored = self._unscored_models()
        self.scored = {model: result for model, result in forecasts.by_model.items() if model not in self.unscored}

    def _unscored_models(self) -> dict[str, Notice]:
        """Give the reason for each model that cannot be scored. No model can if the data or the benchmark fail."""
        finished, benchmark = self.forecasts.by_model, self.scoring.benchmark
        incomplete = {model: reason for model in finished if (reason := self._why_incomplete(model))}
        shared_reason = self.asset.series[self.forecasts.estimator_name].unscored_reason
        if not shared_reason and (benchmark in incomplete or benchmark not in finished):
            shared_reason = Notice(ERROR, f"it is not scored, because the benchmark {benchmark} failed")
        return dict.fromkeys(finished, shared_reason) if shared_reason else incomplete

    def _why_incomplete(self, model: str) -> Notice | None:
        """Say why the model cannot be scored on the test period, or return None.

        The period needs at least two targets, and a forecast of each. Only an imported file can lack forecasts.
        """
        for horizon, cells in self.cells.items():
            is_scored = cells[model]["target_time"] >= self.asset.test_start
            missing_origins = cells[model]["origin"][is_scored & ~np.isfinite(cells[model]["forecast"])]
            if len(missing_origins):
                return Notice(
                    ERROR,
                    f"the file lacks {len(missing_origins):,} of the {is_scored.sum():,} scored forecasts at horizon "
                    f"{horizon}, first from the origin {show_time(pd.Timestamp(missing_origins[0]))}",
                    "add them, or set a later test_start",
                )
            if is_scored.sum() < 2:
                return Notice(
                    ERROR, f"hardly any target at horizon {horizon} was observed after test_start", "set an earlier one"
                )
        return None

    def published_cells(self) -> dict[CellKey, Columns]:
        """Return the cells of every model that finished, scored or not, without the rows that have no forecast."""
        return {
            CellKey(self.asset.name, self.forecasts.estimator_name, horizon, model): {
                name: values[~np.isnan(cell["forecast"])] for name, values in cell.items()
            }
            for horizon, cells in self.cells.items()
            for model, cell in cells.items()
        }

    @cached_property
    def slices(self) -> list[Slice]:
        """Return the slice of the scored models at each horizon."""
        return [
            self._build_slice(horizon, {model: cells[model] for model in self.scored})
            for horizon, cells in self.cells.items()
        ]

    @cached_property
    def variant_slices(self) -> list[tuple[str, Slice]]:
        """Return each variant's name with each of its slices, cut to its test period, if enough targets remain."""
        named_slices = []
        for variant, forecasts in self.variants.items():
            target = variant.target or self.scoring.target
            # Imported forecasts of the study's target say nothing about another kind of target.
            walks = {
                model: result.walk
                for model, result in forecasts.by_model.items()
                if target == self.scoring.target or not result.walk.holds_targets
            }
            if self.scoring.benchmark not in walks:
                continue
            for horizon in self.scoring.horizons:
                targets = Targets(self.frame, horizon, target)
                whole = self._build_slice(horizon, {model: targets.cell(walk) for model, walk in walks.items()})
                scored_part = whole.between(variant.test_start or self.asset.test_start, variant.test_end)
                named_slices.append((variant.name, scored_part))
        return [(name, cells) for name, cells in named_slices if len(cells.times) >= MIN_TARGETS]

    def _build_slice(self, horizon: int, cells: Mapping[str, Columns]) -> Slice:
        """Put the models' cells side by side, from the first origin that all of them have."""
        shortest = min(cells.values(), key=row_count)
        target_times = shortest["target_time"]
        first_rows = {model: row_count(cell) - len(target_times) for model, cell in cells.items()}
        forecasts = {model: cell["forecast"][first_rows[model] :] for model, cell in cells.items()}
        test_start = self.asset.test_start
        is_scored = target_times >= test_start.to_datetime64()

        times, variance = self.times.to_numpy(), self.frame["variance"]
        origin_rows = times.searchsorted(shortest["origin"])
        limits = extreme_limits(variance.to_numpy())[origin_rows]
        target_periods = horizon if self.scoring.target == "mean" else 1
        # The benchmark forecast these target times, observed or not. `left_out` counts the unobserved targets.
        first_origin_row = len(times) - len(self.forecasts.histories[self.scoring.benchmark])
        possible_targets = times[max(first_origin_row + horizon, 0) :]
        return Slice(
            horizon=horizon,
            overlap=self.forecasts.estimator.window - 1,
            times=target_times,
            origins=shortest["origin"],
            realized=shortest["realized"],
            stand_in=shortest["stand_in"],
            forecasts=forecasts,
            floored={model: cell["floored"][first_rows[model] :] for model, cell in cells.items()},
            is_turbulent=self._is_turbulent[origin_rows],
            previous=variance.rolling(target_periods, min_periods=1).mean().to_numpy()[origin_rows],
            test_start=test_start,
            scoring=self.scoring,
            kinds={
                model: f"{self.specs[model].kind} {self.specs[model].description.equation_form}".strip()
                for model in cells
            },
            failed_fits=self.failed_fits,
            left_out=int((possible_targets >= test_start).sum() - is_scored.sum()),
            extreme={model: int((is_scored & (forecast > limits)).sum()) for model, forecast in forecasts.items()},
        )

    @cached_property
    def _is_turbulent(self) -> Flags:
        return is_turbulent(self.frame).to_numpy(dtype=bool)

    @cached_property
    def failed_fits(self) -> dict[str, int]:
        """Count each scored model's fits that did not converge, over all of its seeds."""
        return {
            model: sum(not refit.converged for walk in result.seed_walks for refit in walk.records)
            for model, result in self.scored.items()
        }

    @cached_property
    def risk_backtest(self) -> BacktestOutput:
        """Return the tables of the VaR, ES and trading backtests, and their risk histories. They need prices."""
        if "return" not in self.frame:
            return BacktestOutput({}, [])
        histories = {model: self.forecasts.histories[model] for model in self.scored}
        return split_backtest_output(
            backtest_asset(histories, self.times, self.asset, self.forecasts.estimator_name, self.scoring)
        )
