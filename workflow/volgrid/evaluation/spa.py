"""Does any model beat the benchmark? Hansen's superior predictive ability, and White's reality check."""

from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.evaluation.bootstrap import Resampled
from volgrid.evaluation.pair_tests import identical
from volgrid.works import Work

SUPERIOR_ABILITY = Work(
    "Hansen, P. R.",
    2005,
    "A test for superior predictive ability",
    "Journal of Business & Economic Statistics",
    23,
    "365-380",
)
REALITY_CHECK = Work("White, H.", 2000, "A reality check for data snooping", "Econometrica", 68, "1097-1126")


class Superiority(NamedTuple):
    """`p_value` is Hansen's consistent one, which lies between `p_lower` and `p_upper`."""

    p_value: float = np.nan
    p_lower: float = np.nan
    p_upper: float = np.nan
    reality_check_p: float = np.nan
    note: str = ""


def superior_predictive_ability(sample: Resampled, benchmark: str) -> Superiority:
    rivals = [not identical(sample.losses[benchmark], own) for own in sample.losses.values()]
    if sample.note or not any(rivals):
        return Superiority(note=sample.note or "there is no other model to test against")
    units = np.eye(len(rivals))
    gains, errors, spreads = sample.contrasts(units[list(sample.losses).index(benchmark)] - units[rivals])

    def p_value(handicaps: Floats) -> float:
        """A model that is taken to be worse than the benchmark keeps its handicap in the resamples."""
        return float(np.mean((errors + handicaps[:, None]).max(axis=0) > gains.max()))

    is_clearly_worse = gains < -np.sqrt(2 * np.log(np.log(len(sample.values))))
    return Superiority(
        p_value(np.where(is_clearly_worse, gains, 0.0)),
        p_value(np.minimum(gains, 0.0)),
        p_value(np.zeros(len(gains))),
        float(np.mean((errors * spreads[:, None]).max(axis=0) > (gains * spreads).max())),
    )
