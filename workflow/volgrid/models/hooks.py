"""The members of a model that tell the harness (the walk-forward loop) how to run it, and reports how to describe it.

`Model` in `base` extends `ModelHooks`. The built-in models override these members. The defaults suit a plug-in,
which is a user's own model, so its author can ignore them.
"""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

from volgrid.core.arrays import Floats
from volgrid.core.settings import Settings
from volgrid.models.composition import Composition
from volgrid.models.input_names import INPUT_WORDS
from volgrid.models.refit_schedule import Schedule

if TYPE_CHECKING:
    from volgrid.models.base import History
    from volgrid.models.standard_errors import Coefficient


class ModelHooks(Settings):
    """What a model can tell volgrid about how to run it and how to describe it.

    Attributes
    ----------
    cold_start_every : int
        One refit in this many is made without a warm start, so that the latest forecasts can be reproduced without
        the earliest fits. 0 means never. A plug-in's value is ignored.
    trains_network : bool
        Whether the model runs a neural network, which needs more memory and is less exactly repeatable.
    has_own_fits : bool
        False for a model that only passes on other forecasts. Such a model cannot be a part of a combination.
    leaves_events_to_harness : bool
        Whether the harness should divide the effects of scheduled events out of the model's history, and multiply
        them back into its forecasts.
    has_path : bool
        Whether the model has a setting `path`, which names a file or folder relative to the study file.
    ignored_columns : tuple of str
        The columns that the model receives but does not forecast from. Tables do not list them among its inputs.
    """

    cold_start_every: ClassVar[int] = 0
    trains_network: ClassVar[bool] = False
    has_own_fits: ClassVar[bool] = True
    leaves_events_to_harness: ClassVar[bool] = False
    has_path: ClassVar[bool] = False
    ignored_columns: ClassVar[tuple[str, ...]] = ()

    # How the model is run.

    def dependency_versions(self) -> list[str]:
        """Return the versions or digests of the libraries and files that it uses. Any change refits the model."""
        return []

    def composed_of(self, others: Sequence[str]) -> Composition | None:
        """Return the parts of a model that is a mixture and is not fitted itself, or None for any other model.

        `others` are the names of the study's fitted models, which can be parts.
        """
        return None

    def forecast_all(self, history: "History", schedule: Schedule) -> Floats | None:
        """Return the forecasts from all of a schedule's origins at once, or None if the model has no such shortcut.

        The result has the shape (origins, max_horizon), and must equal what `fit` and `forecast` give refit by refit.
        """
        return None

    # How tables and reports describe the model.

    @classmethod
    def summary_line(cls) -> str:
        """Return the first line of the class's docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @property
    def stated_description(self) -> str:
        """The sentence that describes the model in a report. It may depend on the settings."""
        return self.summary_line()

    @property
    def equation_form(self) -> str:
        """Words such as "in logs", if the settings change the kind's usual equation. Otherwise it is empty."""
        return ""

    @property
    def longest_window(self) -> int | None:
        """The most periods that the model fits on, or None if it uses the study's whole training window."""
        return None

    @property
    def pretraining_symbols(self) -> tuple[str, ...]:
        """The symbols of the assets that the model was pretrained on, if they are known."""
        return ()

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        """Return the inputs that tables list for a model that receives these columns, with `variance` first.

        Predictors and event calendars keep their column's name, including its prefix.
        """
        used = [name for name in columns if name not in self.ignored_columns]
        words = [INPUT_WORDS.get(name, name) for name in sorted(used, key=lambda name: name != "variance")]
        return [word for word in words if word]

    def coefficients(self, history: "History") -> list["Coefficient"]:
        """Fit the one-step equation on all of `history`, for the table `coefficients`. No forecast uses this fit."""
        return []

    # The reduced models behind the table `importance`, which measures what each input adds.

    def without_input(self, name: str, among: Sequence[str]) -> Self | None:
        """Return a copy that does not use the column `name`, or None if the model does not use it anyway.

        `among` are the columns of all the study's predictors and event calendars.
        """
        return None

    def without_each_term(self) -> dict[str, Self]:
        """For each term that comes from the asset's own data, such as a HAR mean, return a copy without that term."""
        return {}
