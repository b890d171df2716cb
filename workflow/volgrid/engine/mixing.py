"""Forecasts made from other forecasts: their mean, weights learnt from past errors, or the best so far."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from volgrid.core.arrays import Flags, Floats, Ints, ahead
from volgrid.core.errors import TOO_SHORT, Notice, VolgridError, notice_of
from volgrid.core.winsorising import LEAST_LIMIT
from volgrid.engine.model_spec import ModelSpec
from volgrid.engine.walk import Refit, Walk
from volgrid.models.base import Mixing

# The first step of each range of steps that shares its learnt weights.
BANDS = (1, 2, 8)
# How strongly learnt weights keep to equal ones. Forecasts that differ by 20% match it in 500 periods.
PRIOR_STRENGTH = 10.0


@dataclass(frozen=True)
class ModelForecasts:
    """A model spec's forecasts on one series. `seeds` are the walks of which they are the mean, or the walk itself.

    `choices` gives, for a tuned model, each row at which it changed its candidate and that candidate's name.
    `fell_back_to` names the part that made every forecast, because the leading one had nothing to learn from.
    """

    walk: Walk
    seeds: list[Walk]
    choices: dict[int, str] = field(default_factory=dict)
    fell_back_to: str = ""


def assemble(spec: ModelSpec, series: pd.DataFrame, walk_of: Callable[[ModelSpec], Walk]) -> ModelForecasts:
    mixing = spec.mixing
    if mixing is None:
        walk = walk_of(spec)
        return ModelForecasts(walk, [walk])
    walks: list[Walk] = []
    for _, part in spec.parts:
        try:
            walks.append(assemble(part, series, walk_of).walk)
        except VolgridError as error:
            if mixing.rule == "led" and walks and notice_of(error).kind == TOO_SHORT:
                return _lead_alone(walks[0], len(series))
            raise
    shared = min(len(walk.paths) for walk in walks)
    paths, first = np.array([walk.paths[-shared:] for walk in walks]), len(series) - shared
    weights, records, choices = _weights(spec, mixing, paths, series["variance"].to_numpy()[first:], first)
    shares = np.moveaxis(weights[np.arange(shared) // spec.refit_every], -1, 0)
    if mixing.rule == "led":
        lead = mixing.lead_share * _is_sure(walks[0].records, np.arange(first, len(series)))
        shares, records = np.array([lead, 1 - lead])[:, :, None], walks[0].records.copy()
    mean, floor = (paths * shares).sum(axis=0), mixing.floor * series["typical"].to_numpy()[first:, None]
    floored = np.logical_or.reduce(np.array([walk.floored[-shared:] for walk in walks]) & (shares > 0)) | (mean < floor)
    # The parts' failed fits still count.
    records += [Refit(r.row, converged=False) for walk in walks for r in walk.records if not r.converged]
    refits, seconds = sum(walk.refits for walk in walks), sum(walk.cpu_seconds for walk in walks)
    failed = any(walk.last_fit_failed and share[-1].any() for walk, share in zip(walks, shares, strict=True))
    has_fallen_back = mixing.rule == "led" and not shares[0].any()
    inputs = tuple(dict.fromkeys(name for walk in (walks[1:] if has_fallen_back else walks) for name in walk.inputs))
    mixed = Walk(np.maximum(mean, floor), floored, refits, records, seconds, last_fit_failed=failed, inputs=inputs)
    if mixing.rule == "led":
        mixed = replace(mixed.after(walks[0], len(walks[0].paths) - shared), proxy_history=walks[0].proxy_history)
    return ModelForecasts(
        mixed, walks if mixing.rule == "seeds" else [mixed], choices, spec.parts[-1][0] if has_fallen_back else ""
    )


def _lead_alone(walk: Walk, periods: int) -> ModelForecasts:
    """A fit that is not sure serves only an asset that older ones stand behind."""
    if walk.last_fit_unsure and not walk.proxy_history:
        raise VolgridError(Notice(TOO_SHORT, f"the history is too short: {periods} periods. {walk.records[-1].note}"))
    return ModelForecasts(walk, [walk])


def _is_sure(records: Sequence[Refit], rows: Ints) -> Flags:
    in_force = np.searchsorted([record.row for record in records], rows, side="right") - 1
    return np.array([record.is_sure for record in records])[in_force]


def _weights(
    spec: ModelSpec, mixing: Mixing, paths: Floats, variance: Floats, first: int
) -> tuple[Floats, list[Refit], dict[int, str]]:
    """The weights by refit, step and part, with the records of learnt ones and the choices among candidates."""
    names, refits = [name for name, _ in spec.parts], np.arange(0, paths.shape[1], spec.refit_every)
    if mixing.rule == "best":
        best = best_so_far(paths, variance, refits)
        changes = np.flatnonzero(np.diff(best, prepend=-1))
        return np.eye(len(names))[best][:, None], [], {int(first + refits[i]): names[best[i]] for i in changes}
    if mixing.rule != "learnt":
        return np.full((len(refits), 1, len(names)), 1 / len(names)), [], {}
    weights = learnt_weights(paths, variance, refits)
    records = [
        Refit(int(first + row), parameters=dict(zip(names, by_step[0], strict=True)))
        for row, by_step in zip(refits, weights, strict=True)
    ]
    return weights, records, {}


def _relative(paths: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """The forecasts (parts, origins, steps) and their outcomes over the parts' mean. One outcome has bounded size."""
    centre = paths.mean(axis=0)
    return paths / centre, np.minimum(ahead(variance, paths.shape[2]) / centre, LEAST_LIMIT)


def _known_sums(values: Floats, steps: Sequence[int], origins: Ints) -> Floats:
    """At each origin, the sum over these steps of the `values` (origins, steps, ...) whose period has passed."""
    arrivals = np.zeros((len(values), *values.shape[2:]))
    for step in steps:
        arrivals[step:] += values[:-step, step - 1]
    return np.asarray(arrivals.cumsum(axis=0)[origins])


def best_so_far(paths: Floats, variance: Floats, refits: Ints) -> Ints:
    """At each refit, the part with the lowest QLIKE over all steps on the outcomes known by then."""
    forecasts, outcomes = _relative(paths, variance)
    losses = np.moveaxis(outcomes / forecasts + np.log(forecasts), 0, -1)
    return np.asarray(_known_sums(losses, range(1, paths.shape[2] + 1), refits).argmin(axis=1))


def learnt_weights(paths: Floats, variance: Floats, refits: Ints) -> Floats:
    """Weights (refits, steps, parts) that sum to 1 and minimise the squared relative errors known at each refit."""
    forecasts, outcomes = _relative(paths, variance)
    errors, steps = np.moveaxis(outcomes - forecasts, 0, -1), paths.shape[2]
    weights = np.empty((len(refits), steps, len(paths)))
    for first, end in zip(BANDS, [*BANDS[1:], steps + 1], strict=True):
        band = range(first, min(end, steps + 1))
        products = np.zeros((len(refits), len(paths), len(paths)))
        for step in band:
            error = errors[:, step - 1 : step]
            known = _known_sums(error[..., None] * error[..., None, :], [1], np.maximum(refits - step + 1, 0))
            # Outcomes further ahead say less about which forecast is better.
            products += known / len(band) / np.sqrt(first)
        weights[:, first - 1 : end - 1] = np.array([_least_error(product) for product in products])[:, None]
    return weights


def _least_error(products: Floats) -> Floats:
    """The weights on the simplex with the least w' products w + PRIOR_STRENGTH |w - equal weights|^2."""
    from scipy.optimize import nnls

    departures = np.eye(len(products)) - 1 / len(products)
    matrix = products + PRIOR_STRENGTH * departures.T @ departures
    # On the simplex a constant changes nothing, and it makes the matrix invertible.
    root = np.linalg.cholesky(matrix + 1.0)
    weights = nnls(root.T, np.linalg.solve(root, np.ones(len(products))))[0]
    return np.asarray(weights / weights.sum())
