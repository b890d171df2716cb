"""Which exogenous inputs a model uses: predictors, such as the VIX, and calendars of scheduled events.

Each is a column of the model's history, with the prefix `x_` or `e_`. The settings `use_predictors` and `use_events`
choose among them. A predictor that starts later than the asset is NaN until then, and the functions at the end say
whether a training window has enough of its values.
"""

from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np

from volgrid.core.errors import UNSUITABLE, Notice, VolgridError
from volgrid.data.events import EVENT_PREFIX
from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.models.base import History, Model
from volgrid.models.input_names import core_columns
from volgrid.models.setting_types import UsePredictors

# The setting that chooses among the columns with each prefix.
SETTING_BY_PREFIX = {PREDICTOR_PREFIX: "use_predictors", EVENT_PREFIX: "use_events"}
# A predictor that starts within a training window is used once it has this many periods, plus the horizon. HAR-X and
# GARCH-X drop the rows that lack a predictor, so a shorter wait would leave them too little to fit on.
MIN_PREDICTOR_PERIODS = 250
LEFT_OUT_NOTE = (
    f"A predictor was left out of the fits that had fewer than {MIN_PREDICTOR_PERIODS} periods of it, plus the horizon."
)
# A predictor's z-score is clipped at this size, so that a value far outside the training range has a bounded effect.
MAX_PREDICTOR_Z_SCORE = 6.0


def predictor_names(columns: Iterable[str]) -> list[str]:
    """Return the columns that hold predictors."""
    return [name for name in columns if name.startswith(PREDICTOR_PREFIX)]


def is_exogenous(column: str) -> bool:
    """Return whether a column holds a predictor or an event calendar, and not the asset's own data."""
    return column.startswith(tuple(SETTING_BY_PREFIX))


def exogenous_name(column: str) -> str:
    """Return the name that the study gives a predictor or calendar: "vix" for `x_vix`. Other columns keep theirs."""
    return column.partition("_")[2] if is_exogenous(column) else column


def _setting_for(column: str) -> str:
    return next(setting for prefix, setting in SETTING_BY_PREFIX.items() if column.startswith(prefix))


class ExogenousModel(Model):
    """A model that can use predictors, and event calendars too if it declares the setting `use_events`."""

    use_predictors: UsePredictors = True

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*core_columns(available), *self.chosen_columns(available)]

    def _is_chosen(self, column: str) -> bool:
        choice = getattr(self, _setting_for(column), False)
        return choice if isinstance(choice, bool) else exogenous_name(column) in choice

    def chosen_columns(self, available: Iterable[str]) -> list[str]:
        """Return the columns of the available predictors and calendars that the settings choose."""
        return [name for name in available if is_exogenous(name) and self._is_chosen(name)]

    def required_columns(self, available: Sequence[str]) -> list[str]:
        """Return the `chosen_columns`, and raise an error if there are none while `use_predictors` is on."""
        chosen = self.chosen_columns(available)
        if self.use_predictors and not chosen:
            advice = "add one to the study or the asset, or remove the model"
            raise VolgridError(
                Notice(UNSUITABLE, "it needs `predictors`, and this asset has none that it uses", advice)
            )
        return chosen

    def without_unchosen(self, available: Sequence[str]) -> list[str]:
        """Return all the available columns, except the predictors and calendars that the settings leave out."""
        return [name for name in available if not is_exogenous(name) or self._is_chosen(name)]

    def listed_columns(self) -> list[str]:
        """Return the columns that the settings list by name, so that the study can check that they exist."""
        choices = {prefix: getattr(self, setting, False) for prefix, setting in SETTING_BY_PREFIX.items()}
        return [prefix + name for prefix, names in choices.items() if isinstance(names, tuple) for name in names]

    def without_input(self, name: str, among: Sequence[str]) -> Self | None:
        chosen = self.chosen_columns(among)
        if name not in chosen:
            return None
        setting = _setting_for(name)
        remaining = tuple(exogenous_name(other) for other in chosen if other != name and _setting_for(other) == setting)
        changes = {setting: remaining or False}
        if chosen == [name]:
            # Otherwise `required_columns` would refuse the model that is left.
            changes["use_predictors"] = False
        return self.model_copy(update=changes)


def predictor_starts(history: History) -> dict[str, int]:
    """Return the first row in which each predictor has a value, or the history's length if it has none."""
    missing = {name: np.isnan(history.column(name)) for name in predictor_names(history.columns)}
    return {name: len(history) if flags.all() else int(flags.argmin()) for name, flags in missing.items()}


def usable_predictor_starts(history: History) -> dict[str, int]:
    """Return `predictor_starts` for the predictors that cover the window, or enough of it (MIN_PREDICTOR_PERIODS)."""
    latest_start = max(len(history) - MIN_PREDICTOR_PERIODS - history.max_horizon, 0)
    return {name: row for name, row in predictor_starts(history).items() if row <= latest_start}


def late_predictor_note(history: History) -> str:
    """Return the note for a fit whose window cannot use one of its predictors, and otherwise an empty string."""
    return LEFT_OUT_NOTE if len(usable_predictor_starts(history)) < len(predictor_starts(history)) else ""
