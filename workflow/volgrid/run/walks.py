"""The walks that a study needs."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.scoring import MAIN
from volgrid.models.information import is_outside, outside_name
from volgrid.run.loading import Dataset
from volgrid.study.definition import Study

# Earlier forecasts give the outlook its factor, interval and VaR. A short history starts early to have this many.
WANTED_HISTORY, SHORT_HISTORY = 400, 100


@dataclass(frozen=True)
class Task:
    """One walk: a model spec without parts, on one series."""

    asset: str
    estimator: str
    leaf: ModelSpec
    window_spec: WindowSpec

    @property
    def shared(self) -> "Task":
        """A panel model walks all assets at once, so its task for any of them is the same."""
        return replace(self, asset="") if self.leaf.is_panel else self


def least_periods(spec: ModelSpec) -> int:
    """The shortest history that gives an outlook."""
    if spec.needs_no_training:
        return spec.min_window
    return max(SHORT_HISTORY, *(leaf.min_window for leaf in spec.leaves)) + SHORT_HISTORY


def early_window_specs(
    study: Study, data: Dataset, asset: str, estimator: str, spec: ModelSpec
) -> dict[ModelSpec, WindowSpec]:
    """By leaf: a smaller first window, if `min_train` leaves too few earlier forecasts for a VaR.

    Only the outlook uses them. The parts of a led mixture begin when each can.
    """
    if spec.is_led:
        own = [early_window_specs(study, data, asset, estimator, part) for _, part in spec.parts]
        return {leaf: window_spec for window_specs in own for leaf, window_spec in window_specs.items()}
    settings, is_panel, least = study.settings, any(leaf.is_panel for leaf in spec.leaves), least_periods(spec)
    periods = data.longest[estimator] if is_panel else data.assets[asset].series[estimator].periods
    first = max(
        periods - WANTED_HISTORY, least - SHORT_HISTORY, SHORT_HISTORY if periods >= 2 * SHORT_HISTORY else least
    )
    is_short = least <= periods < settings.min_train + settings.risk.min_history and first < settings.min_train
    return dict.fromkeys(spec.leaves if is_short else (), replace(settings.window_spec, min_train=first))


def reduced_models(study: Study, columns: Collection[str]) -> Iterator[tuple[str, str, ModelSpec]]:
    """Each model, an input that a series with these columns has, and the model without that input."""
    for model, specs in study.reduced.items():
        for left_out, spec in specs.items():
            if left_out in columns or not is_outside(left_out):
                yield model, outside_name(left_out), spec


def tasks_of(study: Study, data: Dataset, asset: str) -> list[Task]:
    tasks, settings = [], study.settings
    for estimator in data.assets[asset].series:
        for variant in (MAIN, *settings.variants):
            leaves = [leaf for spec in study.models_of(variant).values() for leaf in spec.leaves]
            tasks += [Task(asset, estimator, leaf, settings.window_spec_of(variant)) for leaf in leaves]
        for _, _, spec in reduced_models(study, data.assets[asset].series[estimator].columns):
            tasks += [Task(asset, estimator, leaf, settings.window_spec) for leaf in spec.leaves]
        for spec in study.models.values():
            early = early_window_specs(study, data, asset, estimator, spec)
            tasks += [Task(asset, estimator, leaf, window_spec) for leaf, window_spec in early.items()]
    return list(dict.fromkeys(tasks))
