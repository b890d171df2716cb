"""A study together with its data and its walks, which gives every model's forecasts of any series.

A walk is the walk-forward run on one series of a leaf, which is a model or a part that is not combined from others.
A `Run` finds or makes the walks that a model needs, combines them if the model is composite, and records why any model
fails. `results.scores` scores what it returns. The outlook is the forecasts from the last bar.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, failure_notice
from volgrid.engine.mixing import ModelForecasts, assemble_forecasts
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.evaluation.scored_series import SeriesForecasts
from volgrid.evaluation.scoring import MAIN, Variant
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.run.dataset import Dataset
from volgrid.run.walk_tasks import (
    MIN_SHORT_HISTORY_PERIODS,
    WalkTask,
    early_window_specs,
    min_periods_for_outlook,
    reduced_models,
)
from volgrid.run.walker import WalkOrFailure, make_walks
from volgrid.study.definition import Study


@dataclass(frozen=True)
class OutlookHistories:
    """For one series, the forecast history behind each model's outlook, or the reason that the model has none."""

    histories: dict[str, ForecastHistory]
    failed: dict[str, Notice]


@dataclass(frozen=True)
class Run:
    """One run of a study, in memory or on the outputs of the workflow's jobs.

    Attributes
    ----------
    walks
        The walks that have been made in memory.
    find_stored_walk
        A function that reads a saved walk from disk. Without it, a walk is made in memory when it is first needed.
    """

    study: Study
    data: Dataset
    walks: dict[WalkTask, WalkOrFailure] = field(default_factory=dict)
    find_stored_walk: Callable[[WalkTask], WalkOrFailure] | None = None

    def walk(self, task: WalkTask) -> Walk:
        """Return a task's walk, or raise the reason that it failed."""
        if not self.find_stored_walk and task not in self.walks:
            self.walks.update(make_walks(self.study, self.data, task.shared))
        walk = self.find_stored_walk(task) if self.find_stored_walk else self.walks[task]
        if isinstance(walk, Notice):
            raise VolgridError(walk)
        return walk

    def forecasts(self, asset: str, estimator: str, variant: Variant = MAIN) -> SeriesForecasts:
        """Return every model's forecasts of one series, under the study's main settings or a variant's."""
        facts = self.data.assets[asset]
        settings = self.study.settings
        returns = self.data.returns(asset).to_numpy() if facts.has_prices else None
        series = self.data.series(asset, estimator)
        forecasts = SeriesForecasts(
            facts, estimator, self.study.estimators[estimator], series, returns, settings, by_model={}, failed={}
        )
        for model, spec in self.study.models_of(variant).items():
            try:
                forecasts.by_model[model] = self._model_forecasts(forecasts, spec, settings.window_spec_of(variant))
            except VolgridError as error:
                forecasts.failed[model] = failure_notice(error)
        return forecasts

    def reduced_walks(self, forecasts: SeriesForecasts) -> dict[tuple[str, str], Walk]:
        """Return, by model and input, the walk of that model without that input. A failed walk is left out."""
        walks = {}
        for model, left_out, spec in reduced_models(self.study, forecasts.series.columns):
            with suppress(VolgridError):
                walks[model, left_out] = self._model_forecasts(forecasts, spec, self.study.settings.window_spec).walk
        return walks

    def outlook_histories(self, forecasts: SeriesForecasts) -> OutlookHistories:
        """Return the forecast histories behind the outlook. For a short series, they start before `min_train`."""
        outlook = OutlookHistories(histories={}, failed={})
        for model, spec in self.study.models.items():
            history, failure = forecasts.histories.get(model), forecasts.failed.get(model)
            try:
                if failure is None or failure.kind == TOO_SHORT:
                    history = self._history_with_early_start(forecasts, model, spec) or history
            except VolgridError as error:
                failure = failure_notice(error)
            if history:
                outlook.histories[model] = history
            elif failure:
                outlook.failed[model] = failure
        return outlook

    def _model_forecasts(
        self,
        forecasts: SeriesForecasts,
        spec: ModelSpec,
        window_spec: WindowSpec,
        early: Mapping[ModelSpec, WindowSpec] | None = None,
    ) -> ModelForecasts:
        """Return one model's forecasts of the series of `forecasts`. `early` overrides some leaves' window spec."""

        def walk_of(leaf: ModelSpec) -> Walk:
            leaf_window_spec = early.get(leaf, window_spec) if early else window_spec
            return self.walk(WalkTask(forecasts.asset.name, forecasts.estimator_name, leaf, leaf_window_spec))

        return assemble_forecasts(spec, forecasts.series, walk_of)

    def _history_with_early_start(
        self, forecasts: SeriesForecasts, model: str, spec: ModelSpec
    ) -> ForecastHistory | None:
        """Return a model's forecast history, preceded by forecasts from smaller windows, or None if it gets none.

        Raise if the series is too short even for the smaller windows.
        """
        settings = self.study.settings
        periods = len(forecasts.series)
        early = early_window_specs(self.study, self.data, forecasts.asset.name, forecasts.estimator_name, spec)
        if not early:
            needed = min_periods_for_outlook(spec)
            if periods < needed < settings.min_train:
                could_use_hours = "realized" in forecasts.series and not forecasts.asset.intraday
                text = f"the history is too short: {periods} periods, where {Path(spec.kind).name} needs {needed}"
                advice = "set `period: hour`, or supply more data" if could_use_hours else "supply more data"
                raise VolgridError(Notice(TOO_SHORT, text, advice))
            return None
        walk = self._model_forecasts(forecasts, spec, settings.window_spec, early).walk
        if periods >= settings.min_train and model in forecasts.by_model:
            # From `min_train` on, the outlook uses the same forecasts as the backtests.
            regular_walk = forecasts.by_model[model].walk
            walk = regular_walk.preceded_by(walk, len(walk.paths) - len(regular_walk.paths))
        history = forecasts.forecast_history(walk)
        if len(history) > history.risk.min_history:
            return history
        # The history is still too short for the study's `min_history`, so the outlook accepts fewer past errors.
        return replace(history, risk=history.risk.model_copy(update={"min_history": MIN_SHORT_HISTORY_PERIODS}))
