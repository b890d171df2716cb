"""The base class of the textbook models: the HAR and GARCH families, ARIMA, ARFIMA and the simple baselines."""

from collections.abc import Sequence
from typing import ClassVar

from volgrid.models.base import Model
from volgrid.models.input_names import core_columns


class Classical(Model):
    """A textbook model, which by default receives only the estimator and the returns."""

    family = "classical"
    cold_start_every = 1
    # Whether tables should list the returns among the model's inputs.
    uses_returns: ClassVar[bool] = False

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        return () if self.uses_returns else ("return",)
