"""Hansen's (2005) test of superior predictive ability, and White's (2000) reality check.

Both ask whether any model beats the benchmark, allowing for the number of models tried. `slice_tables.py` calls them
for each asset, estimator, horizon and tested loss, to fill the table `spa`.
"""

from typing import NamedTuple

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.pair_tests import are_identical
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


class SpaResult(NamedTuple):
    """The fields are columns of the table `spa`. If the p-values are NaN, `note` says why.

    `p_value` is Hansen's consistent p-value, which lies between his bounds `p_lower` and `p_upper`.
    """

    p_value: float = np.nan
    p_lower: float = np.nan
    p_upper: float = np.nan
    reality_check_p: float = np.nan
    note: str = ""


def superior_predictive_ability(bootstrap: LossBootstrap, benchmark: str) -> SpaResult:
    """Test the null hypothesis that no model has a lower expected loss than the benchmark.

    A model's gain is the benchmark's mean loss less its own. Hansen's statistic is the largest studentised gain, and
    White's is the largest gain in units of the loss. A model with the same losses as the benchmark is left out.
    """
    is_rival = [not are_identical(bootstrap.losses[benchmark], losses) for losses in bootstrap.losses.values()]
    if bootstrap.note or not any(is_rival):
        return SpaResult(note=bootstrap.note or "there is no other model to test against")
    unit_weights = np.eye(len(is_rival))
    weights = unit_weights[list(bootstrap.losses).index(benchmark)] - unit_weights[is_rival]
    gains, null_draws, standard_errors = bootstrap.contrasts(weights)

    def p_value(null_means: Floats) -> float:
        """Return the p-value if the rivals' studentised gains have these means under the null hypothesis."""
        return float(np.mean((null_draws + null_means[:, None]).max(axis=0) > gains.max()))

    # Hansen's threshold, sqrt(2 ln ln n), comes from the law of the iterated logarithm.
    is_clearly_worse = gains < -np.sqrt(2 * np.log(np.log(len(bootstrap.loss_matrix))))
    largest_null_gains = (null_draws * standard_errors[:, None]).max(axis=0)
    return SpaResult(
        p_value=p_value(np.where(is_clearly_worse, gains, 0.0)),
        p_lower=p_value(np.minimum(gains, 0.0)),
        p_upper=p_value(np.zeros(len(gains))),
        reality_check_p=float(np.mean(largest_null_gains > (gains * standard_errors).max())),
    )
