"""The base class of the textbook models: the HAR and GARCH families, ARIMA, ARFIMA and the simple baselines."""

from collections.abc import Sequence
from typing import ClassVar

from volgrid.models.base import Model
from volgrid.models.input_names import core_columns


class Classical(Model):
    """A textbook model, which by default receives the estimator and the returns, and forecasts from the estimator."""

    family = "classical"
    cold_start_every = 1  # Every refit starts afresh, without the previous fit.
    # It receives the returns, but the tables do not list them among its inputs.
    ignored_columns: ClassVar[tuple[str, ...]] = ("return",)

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)
