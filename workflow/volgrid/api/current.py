"""One model's track record on a series of any length, for a forecast without a study."""

from dataclasses import replace

import numpy as np

from volgrid.api.inputs import Prepared
from volgrid.api.outlook import track_of
from volgrid.api.walks import Walker, outcomes_of
from volgrid.engine.entrants import Entrant
from volgrid.engine.walk import Protocol, Walk
from volgrid.errors import VolgridError
from volgrid.risk.track import Track
from volgrid.study import Study

# Earlier forecasts give the factor, the interval and the VaR.
WANTED_HISTORY, SHORT_HISTORY = 400, 100


def first_window(entrant: Entrant, estimator: str, prepared: Prepared, walker: Walker) -> int:
    """The study's `min_train`, or a smaller one if that would leave too few earlier forecasts for a VaR."""
    settings = walker.study.settings
    periods = walker.longest(estimator) if entrant.is_panel else len(prepared.series[estimator])
    if periods - settings.min_train >= settings.risk.min_history:
        return settings.min_train
    earliest = max(SHORT_HISTORY, *(leaf.model.min_window(Protocol.max_horizon) for leaf in entrant.leaves))
    if periods - SHORT_HISTORY < earliest:
        raise VolgridError(
            f"the history is too short: {periods} periods, where {entrant.kind} needs {earliest + SHORT_HISTORY}; "
            + ("set `period: hour`, or " if "realized" in prepared.periods and not prepared.facts.intraday else "")
            + "supply more data"
        )
    return min(settings.min_train, max(periods - WANTED_HISTORY, earliest))


def current_track(study: Study, prepared: Prepared, estimator: str, model: str, walk_of: Walker) -> Track:
    """A study's paths, preceded in a short history by paths from smaller windows."""

    def walk(protocol: Protocol) -> Walk:
        outcomes = outcomes_of(replace(study, models={model: entrant}), prepared, estimator, protocol, walk_of)
        if outcomes.failed:
            raise VolgridError(outcomes.failed[model])
        return outcomes.made[model].walk

    if estimator in prepared.faults:
        raise VolgridError(prepared.faults[estimator])
    series, entrant, protocol = prepared.series[estimator], study.models[model], study.settings.protocol
    first = first_window(entrant, estimator, prepared, walk_of)
    if first == protocol.min_train:
        return track_of(walk(protocol), prepared, estimator, study)
    needed = max(leaf.model.min_window(protocol.max_horizon) for leaf in entrant.leaves)
    if needed > first:
        raise VolgridError(f"the history is too short for a horizon of {protocol.max_horizon}; choose a shorter one")
    early = walk(replace(protocol, min_train=first))
    if len(series) >= protocol.min_train:
        later = walk(protocol).paths
        early = replace(early, paths=np.concatenate([early.paths[: -len(later)], later]))
    track = track_of(early, prepared, estimator, study)
    if len(track) > track.risk.min_history:
        return track
    return replace(track, risk=track.risk.model_copy(update={"min_history": SHORT_HISTORY}))
