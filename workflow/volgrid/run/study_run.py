"""A study with its data and its walks, wherever those are kept."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, notice_of
from volgrid.engine.mixing import ModelForecasts, assemble
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import Walk, WindowSpec
from volgrid.evaluation.scored_series import SeriesForecasts
from volgrid.evaluation.scoring import MAIN, Variant
from volgrid.risk.forecast_history import ForecastHistory
from volgrid.run.loading import Dataset
from volgrid.run.walker import WalkOrFailure, make_walks
from volgrid.run.walks import SHORT_HISTORY, Task, early_window_specs, least_periods, reduced_models
from volgrid.study.definition import Study


@dataclass(frozen=True)
class OutlookHistories:
    """By model: the track behind the outlook, or the reason that there is none."""

    histories: dict[str, ForecastHistory]
    failed: dict[str, Notice]


@dataclass(frozen=True)
class Run:
    """`stored` finds the walks of a workflow's jobs. Without it they are made here when needed, and kept in `walks`."""

    study: Study
    data: Dataset
    walks: dict[Task, WalkOrFailure] = field(default_factory=dict)
    stored: Callable[[Task], WalkOrFailure] | None = None

    def walk(self, task: Task) -> Walk:
        if not self.stored and task not in self.walks:
            self.walks.update(make_walks(self.study, self.data, task.shared))
        walk = self.stored(task) if self.stored else self.walks[task]
        if isinstance(walk, Notice):
            raise VolgridError(walk)
        return walk

    def forecasts(self, asset: str, estimator: str, variant: Variant = MAIN) -> SeriesForecasts:
        """Of a series that the asset has, under the study's own settings or a variant's."""
        facts, settings = self.data.assets[asset], self.study.settings
        returns = self.data.returns(asset).to_numpy() if facts.has_prices else None
        series = self.data.series(asset, estimator)
        found = SeriesForecasts(facts, estimator, self.study.estimators[estimator], series, returns, settings, {}, {})
        for model, spec in self.study.models_of(variant).items():
            try:
                found.by_model[model] = self._outcome(found, spec, settings.window_spec_of(variant))
            except VolgridError as error:
                found.failed[model] = notice_of(error)
        return found

    def reduced(self, forecasts: SeriesForecasts) -> dict[tuple[str, str], Walk]:
        """By model and input: the walk without that input, if the model can do without."""
        walks = {}
        for model, left_out, spec in reduced_models(self.study, forecasts.series.columns):
            with suppress(VolgridError):
                walks[model, left_out] = self._outcome(forecasts, spec, self.study.settings.window_spec).walk
        return walks

    def current(self, forecasts: SeriesForecasts) -> OutlookHistories:
        """The study's own tracks, preceded in a short history by the paths of smaller windows."""
        found = OutlookHistories({}, {})
        for model, spec in self.study.models.items():
            track, failure = forecasts.histories.get(model), forecasts.failed.get(model)
            try:
                if failure is None or failure.kind == TOO_SHORT:
                    track = self._early_track(forecasts, model, spec) or track
            except VolgridError as error:
                failure = notice_of(error)
            if track:
                found.histories[model] = track
            elif failure:
                found.failed[model] = failure
        return found

    def _outcome(
        self,
        forecasts: SeriesForecasts,
        spec: ModelSpec,
        window_spec: WindowSpec,
        early: Mapping[ModelSpec, WindowSpec] | None = None,
    ) -> ModelForecasts:
        def walk_of(leaf: ModelSpec) -> Walk:
            return self.walk(
                Task(forecasts.asset.name, forecasts.estimator_name, leaf, (early or {}).get(leaf, window_spec))
            )

        return assemble(spec, forecasts.series, walk_of)

    def _early_track(self, forecasts: SeriesForecasts, model: str, spec: ModelSpec) -> ForecastHistory | None:
        periods, needed = len(forecasts.series), least_periods(spec)
        early = early_window_specs(self.study, self.data, forecasts.asset.name, forecasts.estimator_name, spec)
        if not early and periods < needed < self.study.settings.min_train:
            hourly = "set `period: hour`, or " * ("realized" in forecasts.series and not forecasts.asset.intraday)
            text = f"the history is too short: {periods} periods, where {Path(spec.kind).name} needs {needed}"
            raise VolgridError(Notice(TOO_SHORT, text, f"{hourly}supply more data"))
        if not early:
            return None
        walk = self._outcome(forecasts, spec, self.study.settings.window_spec, early).walk
        if periods >= self.study.settings.min_train and model in forecasts.by_model:
            later = forecasts.by_model[model].walk
            walk = later.after(walk, len(walk.paths) - len(later.paths))
        track = forecasts.history_of(walk)
        if len(track) > track.risk.min_history:
            return track
        return replace(track, risk=track.risk.model_copy(update={"min_history": SHORT_HISTORY}))
