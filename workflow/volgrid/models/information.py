"""Which predictors and calendars a model is given, and what a window can use of a predictor that starts late."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field

from volgrid.core.arrays import Floats
from volgrid.core.errors import UNSUITABLE, Notice, VolgridError
from volgrid.core.settings import Choice
from volgrid.data.events import EVENT_PREFIX
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.models.base import History, Model

UsePredictors = Annotated[Choice, Field(description="The asset's `predictors` to use: true, false or a list of names.")]
UseEvents = Annotated[Choice, Field(description="The calendars of `events` to use: true, false or a list of names.")]
# The setting that chooses among the columns with each prefix.
CHOSEN_BY = {PREDICTOR_PREFIX: "use_predictors", EVENT_PREFIX: "use_events"}
# A predictor that starts within a window is used once it has this many periods, plus the horizon.
LEAST_KNOWN = 250
LEFT_OUT = f"A predictor was left out of the fits that had fewer than {LEAST_KNOWN} periods of it, plus the horizon."
LARGEST_SCORE = 6.0


def predictor_names(columns: Iterable[str]) -> list[str]:
    return [name for name in columns if name.startswith(PREDICTOR_PREFIX)]


def is_outside(column: str) -> bool:
    """Whether it is a predictor or a calendar, and not the asset's own data."""
    return column.startswith(tuple(CHOSEN_BY))


def outside_name(column: str) -> str:
    """The name that the study gives it."""
    return column.partition("_")[2] if is_outside(column) else column


class ExogenousModel(Model):
    """A model that can be given predictors, and calendars too if it declares `use_events`."""

    use_predictors: UsePredictors = True

    def chosen(self, available: Iterable[str]) -> list[str]:
        """The columns of the predictors and calendars that it uses."""
        return [
            name for name in filter(is_outside, available) if _is_chosen(name, getattr(self, _setting(name), False))
        ]

    def required(self, available: Sequence[str]) -> list[str]:
        """As `chosen`, for a model that is there to use some."""
        if self.use_predictors and not self.chosen(available):
            advice = "add one to the study or the asset, or remove the model"
            raise VolgridError(
                Notice(UNSUITABLE, "it needs `predictors`, and this asset has none that it uses", advice)
            )
        return self.chosen(available)

    def without_input(self, name: str, among: Sequence[str]) -> Self | None:
        if name not in (used := self.chosen(among)):
            return None
        rest = tuple(outside_name(other) for other in used if other != name and _setting(other) == _setting(name))
        return self.model_copy(
            update={_setting(name): rest or False} | ({"use_predictors": False} if used == [name] else {})
        )

    def listed(self) -> list[str]:
        """The columns that its settings name."""
        choices = {prefix: getattr(self, setting, False) for prefix, setting in CHOSEN_BY.items()}
        return [prefix + name for prefix, names in choices.items() if isinstance(names, tuple) for name in names]


def _setting(column: str) -> str:
    return next(setting for prefix, setting in CHOSEN_BY.items() if column.startswith(prefix))


def _is_chosen(column: str, choice: Choice) -> bool:
    return choice if isinstance(choice, bool) else outside_name(column) in choice


def first_rows(history: History) -> dict[str, int]:
    """For each predictor, the row from which it has values."""
    missing = {name: np.isnan(history.column(name)) for name in predictor_names(history.columns)}
    return {name: len(history) if flags.all() else int(flags.argmin()) for name, flags in missing.items()}


def usable(history: History) -> dict[str, int]:
    """The `first_rows` of the predictors that this window can use."""
    latest = max(len(history) - LEAST_KNOWN - history.max_horizon, 0)
    return {name: row for name, row in first_rows(history).items() if row <= latest}


def note_on(history: History) -> str:
    return LEFT_OUT if len(usable(history)) < len(first_rows(history)) else ""


@dataclass(frozen=True)
class PredictorScale:
    """A predictor's mean and spread in a window, and the slope of its standard score on the log level."""

    mean: float
    spread: float
    slope: float
    mean_level: float

    @classmethod
    def fit(cls, values: Floats, log_level: Floats) -> Self:
        spread, centred = float(values.std()) if np.ptp(values) else 1.0, log_level - log_level.mean()
        slope = np.mean(centred * values / spread) / (centred.var() + 1e-12)
        return cls(float(values.mean()), spread, float(slope), float(log_level.mean()))

    def features(self, values: Floats, log_level: Floats) -> list[Floats]:
        """What the level does not explain of it, and its surprise over its own recent mean."""
        scores = pd.Series((values - self.mean) / self.spread)
        unexplained = scores - self.slope * (log_level - self.mean_level)
        return [unexplained.to_numpy(), (scores - scores.ewm(halflife=5).mean()).to_numpy()]


@dataclass(frozen=True)
class PredictorFeatures:
    """For the learners and the networks. `scales` are of the predictors that the training window could use."""

    scales: dict[str, PredictorScale]

    @classmethod
    def fit(cls, history: History, log_level: Floats, first: int = 0) -> Self:
        """`first` is the first row that has a level."""
        rows = {name: max(row, first) for name, row in usable(history).items()}
        return cls(
            {name: PredictorScale.fit(history.column(name)[row:], log_level[row:]) for name, row in rows.items()}
        )

    def of(self, history: History, log_level: Floats) -> Floats:
        """Two columns for each predictor, which are 0 where it is not known or not used."""
        columns = [np.empty((len(history), 0))]
        for name in predictor_names(history.columns):
            scale = self.scales.get(name)
            columns += scale.features(history.column(name), log_level) if scale else [np.zeros((len(history), 2))]
        return np.clip(np.nan_to_num(np.column_stack(columns)), -LARGEST_SCORE, LARGEST_SCORE)
