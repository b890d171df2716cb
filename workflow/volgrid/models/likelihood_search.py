"""Maximise a log-likelihood under linear constraints. The GARCH family, ARIMA and ARFIMA all use this search.

A walk-forward run refits a model hundreds of times on nearly the same data. So `maximise` starts from the last refit's
optimum and Hessian, and usually needs only a step or two. It is a quasi-Newton (BFGS) method whose steps respect the
constraints. A likelihood can have several local optima, so the search returns to the model's fixed starting values
whenever the new data may have made another optimum the highest.

Throughout, `theta` is the vector of parameters, and `hessian` is that of the *negative* log-likelihood, which is
positive definite. Gains and tolerances are in units of log-likelihood.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from volgrid.core.arrays import Floats

# A search ends when its next step is predicted to gain less than this, which is far below statistical significance.
GAIN_TOLERANCE = 1e-3
# A search that can go no further still counts as converged if its predicted gain is below this.
CONVERGED_GAIN = 0.05
# Once warm starts have gained this much in all, the new data may have raised another optimum above the current one, so
# the starting values are tried again. A lower value is safer and slower.
RESTART_GAIN = 0.8
# The starting values are tried at every refit while a second optimum is less than this far below the best.
RIVAL_GAP = 5.0
# A point is taken to belong to a known optimum if the quadratic approximation puts it less than this far below.
SAME_OPTIMUM_GAP = 0.1
# After a step that gains more than this, the Hessian is out of date, and is replaced by the information matrix.
LARGE_GAIN = 3.0
# The most steps of one search, which bounds the time spent on a likelihood without a clear optimum.
MAX_ITERATIONS = 150
# The most times that the line search shortens one step.
MAX_BACKTRACKS = 10
# The line search accepts a step that gains this share of what the gradient predicts (Armijo's usual constant).
SUFFICIENT_GAIN_SHARE = 1e-4
# One backtrack keeps at least this share of the step, so that a single bad value cannot shrink it to nothing.
MIN_BACKTRACK_SHARE = 0.1
# A step is poor if it gains less than this share of its predicted gain, as happens at a kink in the likelihood.
POOR_GAIN_SHARE = 0.05
# After more than this many poor steps, the search has stalled.
MAX_POOR_STEPS = 3
# The final step is taken without an evaluation of the likelihood if it moves no parameter by this much.
MAX_UNCHECKED_MOVE = 0.005
# A ridge keeps the information matrix invertible: this share of its diagonal, plus a constant for a parameter that has
# no effect at all.
RELATIVE_RIDGE = 1e-9
ABSOLUTE_RIDGE = 1e-6
# A ridge this large holds a parameter fixed.
FIXING_RIDGE = 1e12
# Powell's damping keeps at least this share of the curvature along a step. The value is the usual one.
MIN_CURVATURE_SHARE = 0.2


class LikelihoodPoint(NamedTuple):
    """The log-likelihood and its gradient at some parameters.

    `information` returns the information matrix, which approximates the Hessian. It is a function because most steps
    do not need it.
    """

    value: float
    gradient: Floats
    information: Callable[[], Floats]


Objective = Callable[[Floats], LikelihoodPoint]


class Optimum(NamedTuple):
    """Where a search ended, or where a search is to begin.

    Attributes
    ----------
    theta : ndarray of shape (parameters,)
    hessian : ndarray of shape (parameters, parameters), or None
        The search's approximation of the Hessian. A fixed starting value has none.
    value : float
        The log-likelihood.
    gain_since_restart : float
        What warm starts have gained in all since the fixed starting values were last tried.
    converged : bool
        Whether a further step was predicted to gain less than CONVERGED_GAIN, and the model can use the parameters.
    """

    theta: Floats
    hessian: Floats | None = None
    value: float = -np.inf
    gain_since_restart: float = 0.0
    converged: bool = False

    def is_near(self, theta: Floats) -> bool:
        """Return whether `theta` is so close that a search from there would end at this optimum."""
        gap = theta - self.theta
        return self.converged and self.hessian is not None and float(gap @ self.hessian @ gap) < 2 * SAME_OPTIMUM_GAP


@dataclass(frozen=True)
class LinearConstraints:
    """The linear constraints on the parameters: matrix @ theta <= upper_limits.

    Attributes
    ----------
    bounds : ndarray of shape (parameters, 2)
        Each parameter's lowest and highest value. The finite bounds are also among the rows of `matrix`.
    matrix : ndarray of shape (constraints, parameters)
    upper_limits : ndarray of shape (constraints,)
    mean_index : int or None
        The position in theta of the mean return, if the model has one. A search that stalls holds the mean fixed.
    """

    bounds: Floats
    matrix: Floats
    upper_limits: Floats
    mean_index: int | None = None

    @classmethod
    def of(
        cls,
        bounds: Mapping[str, tuple[float, float]],
        sums: Sequence[tuple[Mapping[str, float], float]] = (),
        mean: str | None = None,
    ) -> Self:
        """Build the constraints from named parameters, in the order of `bounds`.

        Each of the `sums` limits a weighted sum from above: ({"alpha": 1, "beta": 1}, 1) says alpha + beta <= 1.
        `mean` is the name of the mean return.
        """
        lower, upper = np.transpose(list(bounds.values()))
        identity = np.eye(len(bounds))
        sum_rows = [[weights.get(name, 0) for name in bounds] for weights, _ in sums]
        all_rows = np.vstack([-identity, identity, *sum_rows])
        all_limits = np.concatenate([-lower, upper, [limit for _, limit in sums]])
        is_finite = np.isfinite(all_limits)
        return cls(
            bounds=np.column_stack([lower, upper]),
            matrix=all_rows[is_finite],
            upper_limits=all_limits[is_finite],
            mean_index=list(bounds).index(mean) if mean else None,
        )

    def newton_step(self, theta: Floats, gradient: Floats, hessian: Floats) -> Floats:
        """Return the step s that maximises gradient's - s'hessian s / 2 while theta + s obeys the constraints.

        The step is NaN if rounding spoils the answer, as it does once BFGS updates have left the Hessian singular.
        """
        from scipy.linalg import lapack

        cholesky, failed = lapack.dpotrf(hessian)
        if failed or not np.isfinite(cholesky).all():
            return np.nan * theta
        inverse_root, _ = lapack.dtrtri(cholesky)
        step = inverse_root @ (gradient @ inverse_root)
        violations = self.matrix @ (theta + step) - self.upper_limits
        if violations.max() > 0:
            from scipy.optimize import nnls

            # Move to the nearest feasible point in the Hessian's metric. This least-distance problem reduces to
            # non-negative least squares (Lawson and Hanson 1974, chapter 23).
            system = np.vstack([(self.matrix @ -inverse_root).T, violations])
            system /= np.sqrt((system**2).sum(axis=0))
            projection = system @ nnls(system, np.eye(len(system))[-1])[0]
            step += inverse_root @ projection[:-1] / (1 - projection[-1])
        step = np.minimum(np.maximum(theta + step, self.bounds[:, 0]), self.bounds[:, 1]) - theta
        return step if _predicted_gain(step, gradient, hessian) > -GAIN_TOLERANCE else np.nan * theta


def _predicted_gain(step: Floats, gradient: Floats, hessian: Floats) -> float:
    return float(gradient @ step - step @ hessian @ step / 2)


def maximise(
    objective: Objective,
    constraints: LinearConstraints,
    warm_start: Optimum | None,
    starting_values: Callable[[], Floats],
    is_usable: Callable[[Floats], bool] = lambda theta: True,
) -> Optimum:
    """Return the highest optimum that converged, or the highest point reached if none did.

    Parameters
    ----------
    objective
        Evaluates the log-likelihood at theta.
    constraints
        The region to search.
    warm_start
        The last refit's optimum, if there is one. The search starts there, and usually from nowhere else.
    starting_values
        Returns an array of shape (starts, parameters). They are tried if there is no warm start, if the search from
        the warm start fails, or if another optimum may have overtaken it.
    is_usable
        Says whether the model can forecast with these parameters. An optimum that it rejects has not converged.
    """

    def search_from(start: Optimum, known_optima: Sequence[Optimum]) -> Optimum:
        optimum = _local_search(objective, constraints, start, known_optima)
        return optimum._replace(converged=optimum.converged and is_usable(optimum.theta))

    with np.errstate(all="ignore"):
        optima = [search_from(warm_start, [])] if warm_start else []
        if optima and optima[0].converged and optima[0].gain_since_restart < RESTART_GAIN:
            return optima[0]
        for theta in starting_values():
            optima.append(search_from(Optimum(theta), optima))
    optima = [optimum for optimum in optima if optimum.converged] or optima
    # Among optima that are equally high but for rounding, the first wins, so that rounding cannot decide.
    highest = max(optimum.value for optimum in optima)
    best = next(optimum for optimum in optima if optimum.value >= highest - GAIN_TOLERANCE)
    has_rival = any(optimum.value > highest - RIVAL_GAP and not best.is_near(optimum.theta) for optimum in optima)
    # Starting the count at its limit makes the next refit try all the starting values again.
    return best._replace(gain_since_restart=RESTART_GAIN if has_rival else 0.0)


def _local_search(
    objective: Objective, constraints: LinearConstraints, start: Optimum, known_optima: Sequence[Optimum]
) -> Optimum:
    """Take BFGS steps uphill from `start`. If they head for one of the `known_optima`, return that optimum at once.

    The Hessian is reset to the information matrix after a failed step or a large gain. A search that stalls gets
    a second try with the mean return held fixed, since some likelihoods have a spike wherever the mean is a return.
    """
    theta = start.theta
    initial = point = objective(theta)
    if not np.isfinite(point.value):
        return Optimum(theta)
    hessian = _information_hessian(point) if start.hessian is None else start.hessian
    was_reset = start.hessian is None
    poor_steps = 0
    has_stalled = False
    fixed_index = None
    for _ in range(MAX_ITERATIONS):
        step = constraints.newton_step(theta, point.gradient, hessian)
        predicted_gain = _predicted_gain(step, point.gradient, hessian)
        if predicted_gain < GAIN_TOLERANCE:
            if np.abs(step).max() < MAX_UNCHECKED_MOVE:
                theta = theta + step
            break
        for optimum in known_optima:
            if point.value < optimum.value and optimum.is_near(theta + step):
                return optimum
        step, next_point = _line_search(objective, theta, point, step)
        if next_point is None or next_point.value - point.value < POOR_GAIN_SHARE * predicted_gain:
            poor_steps += 1
        if (next_point is None and was_reset) or poor_steps > MAX_POOR_STEPS:
            if has_stalled:
                break
            has_stalled = True
            fixed_index = constraints.mean_index
            poor_steps = 0
            next_point = None
        if next_point is None:
            hessian = _information_hessian(point, fixed_index)
            was_reset = True
            continue
        was_reset = next_point.value - point.value > LARGE_GAIN
        if was_reset:
            hessian = _information_hessian(next_point, fixed_index)
        else:
            hessian = _bfgs_update(hessian, step, point.gradient - next_point.gradient)
        theta, point = theta + step, next_point
    if has_stalled:
        # The next refit must not inherit the ridge that held the mean fixed.
        hessian = _information_hessian(point)
    total_gain = start.gain_since_restart + point.value - initial.value
    return Optimum(theta, hessian, point.value, total_gain, bool(predicted_gain < CONVERGED_GAIN))


def _information_hessian(point: LikelihoodPoint, fixed_index: int | None = None) -> Floats:
    """Return the information matrix plus a ridge, which holds the parameter at `fixed_index` where it is."""
    information = point.information()
    ridge = RELATIVE_RIDGE * information.diagonal() + ABSOLUTE_RIDGE
    if fixed_index is not None:
        ridge[fixed_index] += FIXING_RIDGE
    return information + np.diag(ridge)


def _line_search(
    objective: Objective, theta: Floats, point: LikelihoodPoint, step: Floats
) -> tuple[Floats, LikelihoodPoint | None]:
    """Shorten the step until it gains enough. Return it and the point that it leads to, which is None on failure."""
    if not np.isfinite(step).all():
        return step, None
    for _ in range(MAX_BACKTRACKS):
        trial = objective(theta + step)
        slope = float(point.gradient @ step)
        gain = trial.value - point.value
        if gain > SUFFICIENT_GAIN_SHARE * slope:
            return step, trial
        # Go to the top of the parabola that has this slope at the start and this gain at the end.
        step = step * max(MIN_BACKTRACK_SHARE, slope / (slope - gain) / 2)
    return step, None


def _bfgs_update(hessian: Floats, step: Floats, change: Floats) -> Floats:
    """Return the BFGS update H + y y' / (s'y) - H s s'H / (s'H s), for the step s and the fall y in the gradient.

    Powell's damping moves y towards H s where that is needed to keep the matrix positive definite.
    """
    expected_change = hessian @ step
    expected_curvature = step @ expected_change
    curvature = step @ change
    if curvature < MIN_CURVATURE_SHARE * expected_curvature:
        weight = (1 - MIN_CURVATURE_SHARE) * expected_curvature / (expected_curvature - curvature)
        change = expected_change + weight * (change - expected_change)
        curvature = MIN_CURVATURE_SHARE * expected_curvature
    return (
        hessian
        + change[:, None] * (change / curvature)
        - expected_change[:, None] * (expected_change / expected_curvature)
    )
