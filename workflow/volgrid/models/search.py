"""The search for the greatest likelihood, within linear limits, that the GARCH family and ARIMA share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from volgrid.core.arrays import Floats

# In log-likelihood: a search ends when its next step promises under NEAR, and has failed if it sticks beyond FAR.
NEAR, FAR = 1e-3, 0.05
# Once warm starts have gained this much, the new data may have raised another peak, so the first guesses are tried too.
SURPRISE = 0.8
# They are tried at every refit while another peak is at most this much lower.
RIVAL = 5.0
# A search from a first guess stops when it is this near to a peak that is known.
SAME_PEAK = 0.1
# After a step that gains this much, the curvature is worked out anew.
LEAP = 3.0
MOST_STEPS, MOST_CUTS = 150, 10
# A step is rough if it gains under this share of what it promised.
ROUGH, MOST_ROUGH_STEPS = 0.05, 3
# The last step is taken untested if it moves no parameter by more than this.
LAST_STEP = 0.005
# A curvature that keeps a parameter where it is.
HELD = 1e12


class Point(NamedTuple):
    """The log-likelihood and its gradient. `information` estimates minus its Hessian."""

    value: float
    gradient: Floats
    information: Callable[[], Floats]


Objective = Callable[[Floats], Point]


class Peak(NamedTuple):
    """Where a search ends, or begins. `surprise` is what warm starts have gained since the first guesses were tried."""

    theta: Floats
    curvature: Floats | None = None
    value: float = -np.inf
    surprise: float = 0.0
    converged: bool = False

    def is_near(self, theta: Floats) -> bool:
        gap = theta - self.theta
        return self.converged and self.curvature is not None and float(gap @ self.curvature @ gap) < 2 * SAME_PEAK


@dataclass(frozen=True)
class Limits:
    """`bounds` has each parameter's lowest and highest value. All the limits together say rows @ theta <= most.

    `mean` is the position of the parameter that is the mean return, if the model has one.
    """

    bounds: Floats
    rows: Floats
    most: Floats
    mean: int | None = None

    @classmethod
    def of(
        cls,
        bounds: Mapping[str, tuple[float, float]],
        sums: Sequence[tuple[Mapping[str, float], float]] = (),
        mean: str | None = None,
    ) -> Self:
        """Each of the `sums` has the weights of some parameters, and the most that their weighted sum may be."""
        (lows, highs), alone = np.transpose(list(bounds.values())), np.eye(len(bounds))
        rows = np.vstack([-alone, alone, *([weights.get(name, 0) for name in bounds] for weights, _ in sums)])
        most = np.concatenate([-lows, highs, [own for _, own in sums]])
        position = list(bounds).index(mean) if mean else None
        return cls(np.column_stack([lows, highs]), rows[np.isfinite(most)], most[np.isfinite(most)], position)

    def best_step(self, theta: Floats, gradient: Floats, curvature: Floats) -> Floats:
        """To the top of the quadratic that has this gradient and curvature, or as near to it as the limits allow.

        NaN if rounding spoils the answer, as it does once updates have left the curvature flat in some direction.
        """
        from scipy.linalg import lapack

        factor, failed = lapack.dpotrf(curvature)
        if failed or not np.isfinite(factor).all():
            return np.nan * theta
        root, _ = lapack.dtrtri(factor)
        step = root @ (gradient @ root)
        excess = self.rows @ (theta + step) - self.most
        if excess.max() > 0:
            from scipy.optimize import nnls

            # The least distance to a set of inequalities (Lawson and Hanson 1974, chapter 23).
            system = np.vstack([(self.rows @ -root).T, excess])
            system /= np.sqrt((system**2).sum(axis=0))
            residual = system @ nnls(system, np.eye(len(system))[-1])[0]
            step += root @ residual[:-1] / (1 - residual[-1])
        step = np.minimum(np.maximum(theta + step, self.bounds[:, 0]), self.bounds[:, 1]) - theta
        return step if _gain(step, gradient, curvature) > -NEAR else np.nan * theta


def _gain(step: Floats, gradient: Floats, curvature: Floats) -> float:
    return float(gradient @ step - step @ curvature @ step / 2)


def maximise(
    objective: Objective,
    limits: Limits,
    warm: Peak | None,
    guesses: Callable[[], Floats],
    is_usable: Callable[[Floats], bool] = lambda theta: True,
) -> Peak:
    """From the last refit's peak, and if that does not serve, from each of the model's first guesses."""

    def climb(start: Peak, known: Sequence[Peak]) -> Peak:
        peak = _climb(objective, limits, start, known)
        return peak._replace(converged=peak.converged and is_usable(peak.theta))

    with np.errstate(all="ignore"):
        peaks = [climb(warm, [])] if warm else []
        if peaks and peaks[0].converged and peaks[0].surprise < SURPRISE:
            return peaks[0]
        for guess in guesses():
            peaks.append(climb(Peak(guess), peaks))
    peaks = [peak for peak in peaks if peak.converged] or peaks
    # Of peaks that are the same but for rounding, the first.
    highest = max(peak.value for peak in peaks)
    best = next(peak for peak in peaks if peak.value >= highest - NEAR)
    has_rival = any(peak.value > highest - RIVAL and not best.is_near(peak.theta) for peak in peaks)
    return best._replace(surprise=SURPRISE * has_rival)


def _climb(objective: Objective, limits: Limits, start: Peak, known: Sequence[Peak]) -> Peak:
    """Quasi-Newton steps, which return to the information matrix whenever they leap or stall."""
    first = here = objective(theta := start.theta)
    if not np.isfinite(here.value):
        return Peak(theta)
    curvature = _fresh(here) if start.curvature is None else start.curvature
    is_fresh, promised, rough_steps = start.curvature is None, np.inf, 0
    has_stalled, held = False, None
    for _ in range(MOST_STEPS):
        step = limits.best_step(theta, here.gradient, curvature)
        promised = _gain(step, here.gradient, curvature)
        if promised < NEAR:
            theta = theta + step * (np.abs(step).max() < LAST_STEP)
            break
        if same := [peak for peak in known if here.value < peak.value and peak.is_near(theta + step)]:
            return same[0]
        taken = _uphill(objective, theta, here, step)
        rough_steps += taken is None or taken[1].value - here.value < ROUGH * promised
        if (taken is None and is_fresh) or rough_steps > MOST_ROUGH_STEPS:
            if has_stalled:
                break
            # Some likelihoods have a spike wherever the mean equals a return, so the second try holds any mean fixed.
            has_stalled, held, rough_steps, taken = True, limits.mean, 0, None
        if taken is None:
            curvature, is_fresh = _fresh(here, held), True
            continue
        step, there = taken
        is_fresh, change = there.value - here.value > LEAP, here.gradient - there.gradient
        curvature = _fresh(there, held) if is_fresh else _updated(curvature, step, change)
        theta, here = theta + step, there
    curvature = _fresh(here) if has_stalled else curvature
    return Peak(theta, curvature, here.value, start.surprise + here.value - first.value, bool(promised < FAR))


def _fresh(point: Point, held: int | None = None) -> Floats:
    """The information matrix, with a ridge that keeps the `held` parameter, and any without effect, where it is."""
    information = point.information()
    ridge = 1e-9 * information.diagonal() + 1e-6
    if held is not None:
        ridge[held] += HELD
    return information + np.diag(ridge)


def _uphill(objective: Objective, theta: Floats, here: Point, step: Floats) -> tuple[Floats, Point] | None:
    """The step, cut down until it gains a part of what its slope promises."""
    for _ in range(MOST_CUTS if np.isfinite(step).all() else 0):
        there, slope = objective(theta + step), float(here.gradient @ step)
        if (gain := there.value - here.value) > 1e-4 * slope:
            return step, there
        step = step * max(0.1, slope / (slope - gain) / 2)
    return None


def _updated(curvature: Floats, step: Floats, change: Floats) -> Floats:
    """The BFGS update, with Powell's damping, which keeps the matrix positive definite."""
    expected = curvature @ step
    assumed, seen = step @ expected, step @ change
    if seen < 0.2 * assumed:
        change = expected + 0.8 * assumed / (assumed - seen) * (change - expected)
        seen = 0.2 * assumed
    return curvature + change[:, None] * (change / seen) - expected[:, None] * (expected / assumed)
