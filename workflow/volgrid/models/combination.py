"""`combination`: a mixture of a study's other models."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from volgrid.core.errors import VolgridError
from volgrid.core.settings import Name, as_list, unknown
from volgrid.models.base import Composition, Mixing, Model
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
    """A weighted mean of the study's other models, which refits nothing."""

    cited_works = (BATES_GRANGER,)
    family = "combination"
    has_own_fits = False

    of: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = Field(
        (), description="The models to combine. Default: all but other combinations and imported forecasts."
    )
    weights: Literal["equal", "learnt"] = Field("equal", description="Equal, or learnt from past errors at each refit.")

    def min_window(self, max_horizon: int) -> int:
        return 1

    def composed_of(self, others: Sequence[str]) -> Composition:
        for name in self.of:
            if name not in others:
                raise VolgridError(f"`of` takes fitted models of this study: {unknown('model', name, others)}")
        if len(set(self.of or others)) < 2:
            raise VolgridError("a combination needs two or more other models")
        return Composition({name: name for name in self.of or others}, Mixing(self.weights, floor=self.floor))
