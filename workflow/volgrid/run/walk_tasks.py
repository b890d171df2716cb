"""List the walks that a study needs. A walk is one model's walk-forward run on one series.

Each asset needs a walk for every estimator and every leaf (a model, or a part of a composite model, that is not itself
combined from others). The study's variants, the table `importance`, and the outlook (the forecasts from the last bar)
of an asset with a short history need more. `pipeline.planning` divides these tasks among jobs, and `walker` runs them.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import WindowSpec
from volgrid.evaluation.scoring import MAIN
from volgrid.models.exogenous import exogenous_name, is_exogenous
from volgrid.models.imported import SeriesLabels
from volgrid.run.dataset import Dataset
from volgrid.study.definition import Study

# The outlook's interval and VaR come from past forecast errors. In a short history the forecasts start early, to give
# this many. More would make the tails steadier, but take the first fits from fewer periods.
WANTED_PAST_FORECASTS = 400
# The fewest past errors that such an outlook accepts. It is also the shortest first window of a fitted model.
MIN_SHORT_HISTORY_PERIODS = 100
# The `asset` of a panel model's task that covers all assets. No real asset can have this name.
ALL_ASSETS = ""


@dataclass(frozen=True)
class WalkTask:
    """One walk to make: the model `leaf` on one asset's series under one estimator, or on `ALL_ASSETS`."""

    asset: str
    estimator: str
    leaf: ModelSpec
    window_spec: WindowSpec

    @property
    def shared(self) -> "WalkTask":
        """The task that makes this walk: this task or, for a panel model, the task of all assets at once."""
        return replace(self, asset=ALL_ASSETS) if self.leaf.is_panel else self


def tasks_for_asset(study: Study, data: Dataset, asset: str) -> list[WalkTask]:
    """Return every walk that an asset needs, each once."""
    settings = study.settings
    tasks = []
    for estimator, series in data.assets[asset].series.items():
        for variant in (MAIN, *settings.variants):
            leaves = [leaf for spec in study.models_of(variant).values() for leaf in spec.leaves]
            tasks += [WalkTask(asset, estimator, leaf, settings.window_spec_of(variant)) for leaf in leaves]
        for _, _, spec in reduced_models(study, series.columns):
            tasks += [WalkTask(asset, estimator, leaf, settings.window_spec) for leaf in spec.leaves]
        for spec in study.models.values():
            early = early_window_specs(study, data, asset, estimator, spec)
            tasks += [WalkTask(asset, estimator, leaf, window_spec) for leaf, window_spec in early.items()]
    return list(dict.fromkeys(tasks))


def reduced_models(study: Study, columns: Collection[str]) -> Iterator[tuple[str, str, ModelSpec]]:
    """Yield each model's name, an input's name, and the model without that input, for the table `importance`.

    A predictor or a calendar is skipped unless it is among a series' `columns`.
    """
    for model, specs in study.reduced_models.items():
        for left_out, spec in specs.items():
            if left_out in columns or not is_exogenous(left_out):
                yield model, exogenous_name(left_out), spec


def min_periods_for_outlook(spec: ModelSpec) -> int:
    """Return the shortest history from which a model gives an outlook: a first window, and then some past errors."""
    if spec.needs_no_training:
        return spec.min_window
    return max(MIN_SHORT_HISTORY_PERIODS, *(leaf.min_window for leaf in spec.leaves)) + MIN_SHORT_HISTORY_PERIODS


def early_window_specs(
    study: Study, data: Dataset, asset: str, estimator: str, spec: ModelSpec
) -> dict[ModelSpec, WindowSpec]:
    """Return a window spec with a smaller `min_train` for each leaf, if a VaR would otherwise lack past errors.

    The result is empty if the history is long enough as it is, or too short even for an early start. Only the outlook
    uses these early forecasts. A panel model goes by the longest asset, since it begins for all assets at once.
    """
    if spec.is_led:
        # The model mixes two parts in fixed shares, and each part begins as soon as it can.
        by_part = [early_window_specs(study, data, asset, estimator, part) for _, part in spec.parts]
        return {leaf: window_spec for window_specs in by_part for leaf, window_spec in window_specs.items()}
    settings = study.settings
    is_panel = any(leaf.is_panel for leaf in spec.leaves)
    periods = data.longest_series[estimator] if is_panel else data.assets[asset].series[estimator].periods
    min_periods = min_periods_for_outlook(spec)
    min_train = max(
        periods - WANTED_PAST_FORECASTS,
        min_periods - MIN_SHORT_HISTORY_PERIODS,  # The shortest first window of a fitted model.
        # This matters only to a pretrained model, which in a very short history begins at its own minimum.
        MIN_SHORT_HISTORY_PERIODS if periods >= 2 * MIN_SHORT_HISTORY_PERIODS else min_periods,
    )
    if min_periods <= periods < settings.min_train + settings.risk.min_history and min_train < settings.min_train:
        return dict.fromkeys(spec.leaves, replace(settings.window_spec, min_train=min_train))
    return {}


def series_labels(study: Study, data: Dataset, task: WalkTask) -> SeriesLabels | None:
    """Return the names that a walk depends on, or None if it depends only on its series' values.

    Imported forecasts are looked up in their file by the names of the asset and the estimator. Other models use none.
    """
    if not task.leaf.is_imported:
        return None
    counts = {"asset": data.asset_count, "estimator": len(study.estimators)}
    return SeriesLabels(
        values={"asset": task.asset, "estimator": task.estimator},
        required=[column for column, count in counts.items() if count > 1],
    )
