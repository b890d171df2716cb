"""How a model declares that its forecast is a weighted mean of other models' forecasts.

Such a model returns a `Composition` from `composed_of`. The walk-forward loop then runs each part separately, and
`volgrid.engine.mixing` averages their forecasts.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from volgrid.models.base import Model


@dataclass(frozen=True)
class Mixing:
    """How a mixture weighs its parts.

    Attributes
    ----------
    rule
        - "seeds": equal weights on copies of one model that differ in their random seed.
        - "equal": equal weights.
        - "learnt": weights that are estimated from the parts' past errors.
        - "best": all the weight on the part with the lowest loss so far.
        - "led": fixed weights on two parts. The first, the lead, forecasts alone until the second has enough history.
    lead_share
        Under "led", the lead's weight once both parts forecast. It is 0 where the lead's fit has `is_reliable` false.
    floor
        The floor of the mixed forecast, as a share of the recent median variance.
    """

    rule: Literal["seeds", "equal", "learnt", "best", "led"]
    lead_share: float = 0.0
    floor: float = 0.0


class Composition(NamedTuple):
    """A mixture's parts by name, and how they are weighed. A part is a model, or the name of a model in the study."""

    parts: Mapping[str, "Model | str"]
    mixing: Mixing
