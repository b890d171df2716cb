"""The model `combination`: a weighted mean of the forecasts of a study's other models.

This module only declares which models are combined. `volgrid.engine.mixing` estimates the weights and averages
the forecasts.
"""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from volgrid.core.errors import VolgridError
from volgrid.core.settings import Name, as_list, unknown_name_message
from volgrid.models.base import Model
from volgrid.models.composition import Composition, Mixing
from volgrid.works import Work

BATES_GRANGER = Work(
    "Bates, J. M. and Granger, C. W. J.",
    1969,
    "The combination of forecasts",
    "Operational Research Quarterly",
    20,
    "451-468",
)


class Combination(Model):
    """A weighted mean of the study's other models, which refits nothing.

    forecast = sum_i w_i forecast_i, with w_i >= 0 and sum_i w_i = 1
    """

    cited_works = (BATES_GRANGER,)
    family = "combination"
    has_own_fits = False

    of: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = Field(
        default=(), description="The models to combine. Default: all but other combinations and imported forecasts."
    )
    weights: Literal["equal", "learnt"] = Field(
        default="equal", description="Equal, or learnt from past errors at each refit."
    )

    def min_window(self, max_horizon: int) -> int:
        return 1

    def composed_of(self, others: Sequence[str]) -> Composition:
        for name in self.of:
            if name not in others:
                raise VolgridError(
                    f"`of` takes fitted models of this study: {unknown_name_message('model', name, others)}"
                )
        parts = {name: name for name in self.of or others}
        if len(parts) < 2:
            raise VolgridError("a combination needs two or more other models")
        return Composition(parts, Mixing(self.weights, floor=self.floor))
