"""The test of Clark and West (2007), for a small model that is a special case of a large one."""

from collections.abc import Mapping, Sequence

from volgrid.arrays import Floats
from volgrid.evaluation.dm import Comparison, diebold_mariano
from volgrid.evaluation.losses import TestLoss, period_losses

# Each small kind, and the kinds that become it when their extra coefficients are fixed.
NESTED_KINDS = {
    "har": ("harq", "shar", "har_j", "har_x"),
    "log_har": ("leverage_har", "log_har_x"),
    "garch": ("gjr_garch", "garch_x", "aparch"),
    "gjr_garch": ("aparch",),
}


def nested_pairs(kinds: Mapping[str, str], given: Sequence[tuple[str, str]] | None) -> list[tuple[str, str]]:
    """The (small, large) pairs among the models in `kinds`: those given, or else those that the kinds imply.

    Of several models of one kind, only the one named after it is paired, since the others' settings differ.
    """
    if given is not None:
        return [(small, large) for small, large in given if small in kinds and large in kinds]
    listed = list(kinds.values())
    model = {kind: name for name, kind in kinds.items() if name == kind or listed.count(kind) == 1}
    pairs = [(small, large) for small, larger in NESTED_KINDS.items() for large in larger]
    return [(model[small], model[large]) for small, large in pairs if small in model and large in model]


def clark_west(
    realized: Floats, small: Floats, large: Floats, stand_in: Floats, loss: TestLoss, memory: int
) -> Comparison:
    """One-sided, from two models' forecasts. The statistic is positive when the large model adds information.

    If the small model is right, the large one loses only by the noise in its extra coefficients. That loss is the
    large forecast's own against the small one, and is refunded. Under `mse` this is the published adjustment.
    """
    refunded = period_losses(loss, realized, large, stand_in) - period_losses(loss, small, large, stand_in)
    statistic, two_sided, note = diebold_mariano(period_losses(loss, realized, small, stand_in), refunded, memory)
    return Comparison(statistic, two_sided / 2 if statistic > 0 else 1 - two_sided / 2, note)
