"""Combine the walks of a composite model's parts into its forecasts. `run.study_run` calls this for every model.

A walk is one model's walk-forward forecasts of one series. The model's `Mixing` names the rule that weighs the parts:

- "seeds" and "equal" take their mean.
- "learnt" takes the weights with the least squared error so far (Bates and Granger, 1969), shrunk towards equal.
- "best" takes the part with the lowest QLIKE so far, which is how a model is tuned.
- "led" gives a fixed share to the first of two parts, the lead. The lead forecasts alone until the second can begin.

Weights at an origin use only the outcomes that are known by then. In this module `paths` holds the parts' variance
forecasts, with the shape (parts, origins, steps), and `variance` holds the estimator's value at each of those origins.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints, future_windows
from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, failure_notice
from volgrid.core.winsorising import MIN_CAP_MULTIPLE
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import Refit, Walk
from volgrid.models.composition import Mixing

# Step 1, steps 2 to 7 and the later steps each get their own learnt weights. More bands would fit the horizons better,
# but leave fewer errors to learn each from.
BAND_FIRST_STEPS = (1, 2, 8)
# The penalty that shrinks learnt weights towards equal weights, in squared relative errors. For forecasts that differ
# by 20%, it counts as much as 500 periods of data.
SHRINKAGE_PENALTY = 10.0


@dataclass(frozen=True)
class ModelForecasts:
    """A model's forecasts of one series.

    Attributes
    ----------
    walk
        The forecasts, after any mixing.
    seed_walks
        The walk of each random seed if the model is their mean, and otherwise `walk` alone.
    choices
        For a tuned model, the name of the candidate that it switched to, by the row at which it did so.
    fell_back_to
        The name of a "led" mixture's second part if that made every forecast, because the lead had too little data.
        Otherwise it is empty.
    """

    walk: Walk
    seed_walks: list[Walk]
    choices: dict[int, str] = field(default_factory=dict)
    fell_back_to: str = ""


class _Weighting(NamedTuple):
    """The parts' `shares`, of shape (parts, origins, steps or 1), and what the diagnostics report of them."""

    shares: Floats
    records: list[Refit]
    choices: dict[int, str]


def assemble_forecasts(spec: ModelSpec, series: pd.DataFrame, walk_of: Callable[[ModelSpec], Walk]) -> ModelForecasts:
    """Return a model's forecasts of a series. `walk_of` gives the walk of a model spec that has no parts."""
    if spec.mixing is None:
        walk = walk_of(spec)
        return ModelForecasts(walk, [walk])
    walks: list[Walk] = []
    for _, part in spec.parts:
        try:
            walks.append(assemble_forecasts(part, series, walk_of).walk)
        except VolgridError as error:
            if spec.is_led and walks and failure_notice(error).kind == TOO_SHORT:
                return _lead_alone(walks[0], len(series))
            raise
    return _mix(spec, spec.mixing, walks, series)


def _lead_alone(lead: Walk, periods: int) -> ModelForecasts:
    """Return the lead's forecasts of a series that is too short for the other part.

    A lead that had too little data to learn from is accepted only if it has a proxy history, in which older assets'
    rescaled forecasts and returns supply its past errors.
    """
    if lead.last_fit_unreliable and not lead.proxy_history:
        raise VolgridError(Notice(TOO_SHORT, f"the history is too short: {periods} periods. {lead.records[-1].note}"))
    return ModelForecasts(lead, [lead])


def _mix(spec: ModelSpec, mixing: Mixing, walks: list[Walk], series: pd.DataFrame) -> ModelForecasts:
    """Return the weighted mean of the parts' walks, on the origins that all of them have."""
    origin_count = min(len(walk.paths) for walk in walks)
    first_row = len(series) - origin_count
    paths = np.array([walk.paths[-origin_count:] for walk in walks])
    if spec.is_led:
        shares, records, choices = _led_weighting(mixing, walks[0], np.arange(first_row, len(series)))
    else:
        shares, records, choices = _weighting(spec, mixing, paths, series["variance"].to_numpy()[first_row:], first_row)
    mean = (paths * shares).sum(axis=0)
    floor = mixing.floor * series["typical"].to_numpy()[first_row:, None]
    # A floored forecast of a part counts only where that part has any weight.
    parts_floored = np.array([walk.floored[-origin_count:] for walk in walks]) & (shares > 0)
    # The parts' failed fits count as the mixture's.
    failures = [Refit(record.row, converged=False) for walk in walks for record in walk.records if not record.converged]
    has_fallen_back = spec.is_led and not shares[0].any()
    used_walks = walks[1:] if has_fallen_back else walks
    mixed = Walk(
        paths=np.maximum(mean, floor),
        floored=parts_floored.any(axis=0) | (mean < floor),
        refits=sum(walk.refits for walk in walks),
        records=records + failures,
        cpu_seconds=sum(walk.cpu_seconds for walk in walks),
        proxy_history=walks[0].proxy_history if spec.is_led else None,
        last_fit_failed=any(
            walk.last_fit_failed and share[-1].any() for walk, share in zip(walks, shares, strict=True)
        ),
        inputs=tuple(dict.fromkeys(name for walk in used_walks for name in walk.inputs)),
    )
    if spec.is_led:
        mixed = mixed.preceded_by(walks[0], len(walks[0].paths) - origin_count)
    return ModelForecasts(
        mixed,
        seed_walks=walks if mixing.rule == "seeds" else [mixed],
        choices=choices,
        fell_back_to=spec.parts[-1][0] if has_fallen_back else "",
    )


def _led_weighting(mixing: Mixing, lead: Walk, rows: Ints) -> _Weighting:
    """Give the lead its share at each of these rows where its fit is reliable, and the other part the rest."""
    refit_in_force = np.searchsorted([record.row for record in lead.records], rows, side="right") - 1
    lead_share = mixing.lead_share * np.array([record.is_reliable for record in lead.records])[refit_in_force]
    return _Weighting(np.array([lead_share, 1 - lead_share])[:, :, None], lead.records, {})


def _weighting(spec: ModelSpec, mixing: Mixing, paths: Floats, variance: Floats, first_row: int) -> _Weighting:
    """Weigh the parts by any rule but "led". The weights are renewed every `spec.refit_every` origins."""
    names = [name for name, _ in spec.parts]
    refits = np.arange(0, paths.shape[1], spec.refit_every)
    records: list[Refit] = []
    choices = {}
    if mixing.rule == "best":
        best = _best_so_far(paths, variance, refits)
        weights = np.eye(len(names))[best][:, None]
        switches = np.flatnonzero(np.diff(best, prepend=-1))
        choices = {int(first_row + refits[switch]): names[best[switch]] for switch in switches}
    elif mixing.rule == "learnt":
        weights = _learnt_weights(paths, variance, refits)
        records = [
            Refit(int(first_row + origin), parameters=dict(zip(names, by_step[0], strict=True)))
            for origin, by_step in zip(refits, weights, strict=True)
        ]
    else:
        weights = np.full((len(refits), 1, len(names)), 1 / len(names))
    by_origin = weights[np.arange(paths.shape[1]) // spec.refit_every]
    return _Weighting(np.moveaxis(by_origin, -1, 0), records, choices)


def _relative_to_mean(paths: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return the forecasts and their outcomes (origins, steps), both divided by the parts' mean forecast.

    The outcomes are winsorised, so that one crash cannot decide the weights.
    """
    mean = paths.mean(axis=0)
    return paths / mean, np.minimum(future_windows(variance, paths.shape[2]) / mean, MIN_CAP_MULTIPLE)


def _known_sums(values: Floats, steps: Sequence[int], origins: Ints) -> Floats:
    """At each of the `origins`, sum the `values` of these steps that are known by then.

    `values` has the shape (all origins, steps, ...). The value for origin t and step h becomes known at t + h.
    """
    arrivals = np.zeros((len(values), *values.shape[2:]))
    for step in steps:
        arrivals[step:] += values[:-step, step - 1]
    return np.asarray(arrivals.cumsum(axis=0)[origins])


def _best_so_far(paths: Floats, variance: Floats, refits: Ints) -> Ints:
    """Return for each refit the part with the lowest QLIKE, outcome / forecast + log(forecast), over all steps."""
    forecasts, outcomes = _relative_to_mean(paths, variance)
    losses = np.moveaxis(outcomes / forecasts + np.log(forecasts), 0, -1)
    return np.asarray(_known_sums(losses, range(1, paths.shape[2] + 1), refits).argmin(axis=1))


def _learnt_weights(paths: Floats, variance: Floats, refits: Ints) -> Floats:
    """Return the weights, of shape (refits, steps, parts), with the least squared relative error known at each refit.

    For each band of steps, the outer products e e' of the parts' errors are summed over origins and averaged over
    steps. They are divided by the square root of the band's first step, since outcomes further ahead say less about
    which forecast is better. So the weights of later steps stay closer to equal.
    """
    part_count, _, step_count = paths.shape
    forecasts, outcomes = _relative_to_mean(paths, variance)
    errors = np.moveaxis(outcomes - forecasts, 0, -1)
    weights = np.empty((len(refits), step_count, part_count))
    for first, end in zip(BAND_FIRST_STEPS, [*BAND_FIRST_STEPS[1:], step_count + 1], strict=True):
        band = range(first, min(end, step_count + 1))
        products = np.zeros((len(refits), part_count, part_count))
        for step in band:
            # One step at a time saves memory. `_known_sums` takes that lone step for step 1, but its outcomes arrive
            # `step - 1` periods later, so the sums are read that many origins earlier.
            error = errors[:, step - 1 : step]
            known = _known_sums(error[..., None] * error[..., None, :], [1], np.maximum(refits - step + 1, 0))
            products += known / len(band) / np.sqrt(first)
        weights[:, first - 1 : end - 1] = np.array([_least_squares_weights(matrix) for matrix in products])[:, None]
    return weights


def _least_squares_weights(products: Floats) -> Floats:
    """Return the w >= 0 with sum 1 that minimises w' products w + SHRINKAGE_PENALTY |w - equal weights|^2.

    Where w sums to 1, the objective is a quadratic form w' M w. Its minimum is a multiple of the non-negative minimum
    of w' M w - 2 sum(w), and with the Cholesky factor of M that is a non-negative least-squares problem.
    """
    from scipy.optimize import nnls

    centring = np.eye(len(products)) - 1 / len(products)
    matrix = products + SHRINKAGE_PENALTY * centring.T @ centring
    # Adding 1 to every entry adds only a constant to the objective, and makes the matrix invertible.
    root = np.linalg.cholesky(matrix + 1.0)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(products))))[0]
    return np.asarray(weights / weights.sum())
