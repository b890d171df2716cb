"""A study with its data and its walks, wherever those are kept."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, notice_of
from volgrid.engine.mixing import Outcome, assemble
from volgrid.engine.model_spec import Entrant
from volgrid.engine.walk import Protocol, Walk
from volgrid.evaluation.scored_series import Forecasts
from volgrid.evaluation.scoring import MAIN, Variant
from volgrid.risk.forecast_history import Track
from volgrid.run.loading import Dataset
from volgrid.run.walker import Walked, make_walks
from volgrid.run.walks import SHORT_HISTORY, Task, early_protocols, least_periods, reduced_models
from volgrid.study.definition import Study


@dataclass(frozen=True)
class Current:
    """By model: the track behind the outlook, or the reason that there is none."""

    tracks: dict[str, Track]
    failed: dict[str, Notice]


@dataclass(frozen=True)
class Run:
    """`stored` finds the walks of a workflow's jobs. Without it they are made here when needed, and kept in `walks`."""

    study: Study
    data: Dataset
    walks: dict[Task, Walked] = field(default_factory=dict)
    stored: Callable[[Task], Walked] | None = None

    def walk(self, task: Task) -> Walk:
        if not self.stored and task not in self.walks:
            self.walks.update(make_walks(self.study, self.data, task.shared))
        walk = self.stored(task) if self.stored else self.walks[task]
        if isinstance(walk, Notice):
            raise VolgridError(walk)
        return walk

    def forecasts(self, asset: str, estimator: str, variant: Variant = MAIN) -> Forecasts:
        """Of a series that the asset has, under the study's own settings or a variant's."""
        facts, settings = self.data.assets[asset], self.study.settings
        returns = self.data.returns(asset).to_numpy() if facts.has_prices else None
        series = self.data.series(asset, estimator)
        found = Forecasts(facts, estimator, self.study.estimators[estimator], series, returns, settings, {}, {})
        for model, entrant in self.study.models_of(variant).items():
            try:
                found.made[model] = self._outcome(found, entrant, settings.protocol_of(variant))
            except VolgridError as error:
                found.failed[model] = notice_of(error)
        return found

    def reduced(self, forecasts: Forecasts) -> dict[tuple[str, str], Walk]:
        """By model and input: the walk without that input, if the model can do without."""
        walks = {}
        for model, left_out, entrant in reduced_models(self.study, forecasts.series.columns):
            with suppress(VolgridError):
                walks[model, left_out] = self._outcome(forecasts, entrant, self.study.settings.protocol).walk
        return walks

    def current(self, forecasts: Forecasts) -> Current:
        """The study's own tracks, preceded in a short history by the paths of smaller windows."""
        found = Current({}, {})
        for model, entrant in self.study.models.items():
            track, failure = forecasts.tracks.get(model), forecasts.failed.get(model)
            try:
                if failure is None or failure.kind == TOO_SHORT:
                    track = self._early_track(forecasts, model, entrant) or track
            except VolgridError as error:
                failure = notice_of(error)
            if track:
                found.tracks[model] = track
            elif failure:
                found.failed[model] = failure
        return found

    def _outcome(
        self,
        forecasts: Forecasts,
        entrant: Entrant,
        protocol: Protocol,
        early: Mapping[Entrant, Protocol] | None = None,
    ) -> Outcome:
        def walk_of(leaf: Entrant) -> Walk:
            return self.walk(Task(forecasts.asset.name, forecasts.name, leaf, (early or {}).get(leaf, protocol)))

        return assemble(entrant, forecasts.series, walk_of)

    def _early_track(self, forecasts: Forecasts, model: str, entrant: Entrant) -> Track | None:
        periods, needed = len(forecasts.series), least_periods(entrant)
        early = early_protocols(self.study, self.data, forecasts.asset.name, forecasts.name, entrant)
        if not early and periods < needed < self.study.settings.min_train:
            hourly = "set `period: hour`, or " * ("realized" in forecasts.series and not forecasts.asset.intraday)
            text = f"the history is too short: {periods} periods, where {Path(entrant.kind).name} needs {needed}"
            raise VolgridError(Notice(TOO_SHORT, text, f"{hourly}supply more data"))
        if not early:
            return None
        walk = self._outcome(forecasts, entrant, self.study.settings.protocol, early).walk
        if periods >= self.study.settings.min_train and model in forecasts.made:
            later = forecasts.made[model].walk
            walk = later.after(walk, len(walk.paths) - len(later.paths))
        track = forecasts.track(walk)
        if len(track) > track.risk.min_history:
            return track
        return replace(track, risk=track.risk.model_copy(update={"min_history": SHORT_HISTORY}))
