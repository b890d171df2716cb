"""Measure how often each test rejects a true null at the 5% level, and how often a ranking's 95% interval misses.

    python benchmarks/sizes.py [--targets 1275] [--draws 3000]

Log variance follows a persistent AR(1), and each day's measure is that variance times skewed noise. The target is the
mean of the estimator over the horizon, whose errors overlap more than those of a point target. The output is the
Markdown table under "How often the tests are wrong" in docs/accuracy.md.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import optimize, signal, special

from volgrid.core.arrays import Floats, Ints, trailing_mean, trailing_sum
from volgrid.core.qlike import qlike
from volgrid.evaluation.bootstrap import LossBootstrap
from volgrid.evaluation.calibration import mincer_zarnowitz
from volgrid.evaluation.direction import directional_accuracy
from volgrid.evaluation.losses import LOSSES, ROBUST_LOSSES
from volgrid.evaluation.mcs import confidence_set
from volgrid.evaluation.multi_horizon import multi_horizon_test
from volgrid.evaluation.pair_tests import clark_west, diebold_mariano, fluctuation_test, giacomini_white
from volgrid.evaluation.ranking import SliceLosses, rank
from volgrid.evaluation.scoring import Scoring
from volgrid.evaluation.spa import superior_predictive_ability
from volgrid.risk.dynamic_quantile import dynamic_quantile

SIGNIFICANCE_LEVEL = 0.05
# A size outside this range is printed in bold.
LOWEST_GOOD_SIZE = 0.03
HIGHEST_GOOD_SIZE = 0.08
# The table's columns, each with its horizon and the estimator's rolling window in days.
CASES = {"h = 1": (1, 1), "h = 22": (22, 1), "h = 1, overlap": (1, 21), "h = 22, overlap": (22, 21)}
# The daily autocorrelation and the standard deviation of the log variance.
LOG_VARIANCE_PERSISTENCE = 0.97
LOG_VARIANCE_SD = 0.7
# The shape of the gamma noise, with mean 1, that multiplies each day's variance. Lower is noisier and more skewed.
NOISE_SHAPE = 2.5
# Each model's log forecast is off by an AR(1) error of its own, with this autocorrelation and standard deviation.
ERROR_PERSISTENCE = 0.9
ERROR_SD = 0.2
MODELS = 4
# This many origins come before the scored ones. They train the large model of a nested pair, and count in regimes.
TRAINING_DAYS = 1000
# This many days at each end of a simulation are not origins, so that every origin has a past and a target.
MARGIN_DAYS = 100
# The recent level is the mean of this many days. It is turbulent above the quantile, and calm below.
RECENT_DAYS = 22
TURBULENT_QUANTILE = 0.8
# Forecasts of these multiples of the true mean have the same expected QLIKE, which is 1/m + ln m for a multiple m.
TOO_HIGH = 1.25
TOO_LOW = optimize.brentq(lambda multiple: 1 / multiple + np.log(multiple) - 1 / TOO_HIGH - np.log(TOO_HIGH), 0.1, 1)
# The suffix of a row's name, and the form of the test: volgrid's default or the textbook's.
TEST_FORMS = {"": "ewc", ", `classic`": "classic"}

# The names of the table's rows, each with the p-value of one draw.
PValues = Iterator[tuple[str, float]]


class SampleDesign(NamedTuple):
    """The number of scored targets, their horizon, and the estimator's rolling window, which is 1 for a daily one."""

    targets: int
    horizon: int
    window: int

    @property
    def overlap(self) -> int:
        return self.window - 1

    @property
    def memory(self) -> int:
        """The number of days over which forecast errors overlap."""
        return self.horizon + self.overlap


class SimulatedAsset(NamedTuple):
    """Variances with one value for each origin.

    Attributes
    ----------
    target
        The mean of the estimator over the horizon.
    mean
        The target's true conditional mean at the origin.
    early_mean
        Its conditional mean before any of its days was seen. Like GARCH, this ignores the part of a rolling window that
        is known at the origin, so its errors overlap across the whole window. For a daily estimator it equals `mean`.
    recent
        The mean of the last RECENT_DAYS daily measures.
    """

    target: Floats
    mean: Floats
    early_mean: Floats
    recent: Floats


def autoregression(random: Generator, persistence: float, *shape: int) -> Floats:
    """Return AR(1) series along the last axis, which are stationary with variance 1."""
    shocks = random.standard_normal(shape)
    shocks[..., 1:] *= np.sqrt(1 - persistence**2)
    return signal.lfilter([1], [1, -persistence], shocks)


def volatility_states(random: Generator, count: int, origins: int) -> Floats:
    """Return `count` independent standardised log variances, each long enough for this many origins."""
    return autoregression(random, LOG_VARIANCE_PERSISTENCE, count, origins + 2 * MARGIN_DAYS)


def simulate_asset(random: Generator, state: Floats, design: SampleDesign) -> SimulatedAsset:
    """Draw the daily measures of one of the `volatility_states`, and return the targets with their true means."""
    log_variance = LOG_VARIANCE_SD * state
    measures = np.exp(log_variance) * random.gamma(NOISE_SHAPE, 1 / NOISE_SHAPE, len(state))
    # A target is a mean of rolling means, which gives these weights to `memory` days. The first `overlap` are known.
    weights = np.convolve(np.ones(design.horizon) / design.horizon, np.ones(design.window) / design.window)
    known = design.overlap
    origins = np.arange(MARGIN_DAYS, len(state) - MARGIN_DAYS)

    def expected_sum(rows: Ints, day_weights: Floats) -> Floats:
        # Given a log variance x, the variance k days later has the mean exp(p^k x + sd² (1 - p^2k) / 2).
        decay = LOG_VARIANCE_PERSISTENCE ** np.arange(1, len(day_weights) + 1)
        return np.exp(np.outer(log_variance[rows], decay) + LOG_VARIANCE_SD**2 * (1 - decay**2) / 2) @ day_weights

    target_days = np.lib.stride_tricks.sliding_window_view(measures, len(weights))[origins + 1 - known]
    return SimulatedAsset(
        target=target_days @ weights,
        mean=target_days[:, :known] @ weights[:known] + expected_sum(origins, weights[known:]),
        early_mean=expected_sum(origins - known, weights),
        recent=trailing_mean(measures, RECENT_DAYS)[origins],
    )


def equally_good_forecasts(random: Generator, asset: SimulatedAsset, models: int) -> Floats:
    """Return forecasts of shape (models, origins), whose errors are independent and have the same distribution."""
    return asset.early_mean * np.exp(ERROR_SD * autoregression(random, ERROR_PERSISTENCE, models, len(asset.target)))


def loss_bootstrap(losses: Floats, design: SampleDesign, **scoring: str) -> LossBootstrap:
    """Prepare the resampling of losses of shape (models, targets). The models are named "0", "1" and so on."""
    by_model = {str(model): row for model, row in enumerate(losses)}
    return LossBootstrap(by_model, design.memory, Scoring.model_validate(scoring))


def confidence_set_p_value(losses: Floats, design: SampleDesign, **scoring: str) -> float:
    """Return the level above which the model confidence set would exclude some model."""
    return confidence_set(loss_bootstrap(losses, design, **scoring))["p_value"].min()


def dm_p_value(losses: Floats, design: SampleDesign, method: str = "ewc") -> float:
    """Return the p-value of the Diebold-Mariano test of the first two rows of `losses`."""
    return diebold_mariano(losses[0], losses[1], design.horizon, method, design.overlap).p_value


def equal_accuracy_tests(asset: SimulatedAsset, forecasts: Floats, design: SampleDesign, resample: bool) -> PValues:
    """Test equally good forecasts against each other. The tests that need a bootstrap run only with `resample`."""
    losses = {name: LOSSES[name].per_period(asset.target, forecasts, asset.target) for name in ROBUST_LOSSES}
    for name in ROBUST_LOSSES:
        yield f"Diebold-Mariano, {name.upper()}", dm_p_value(losses[name], design)
        if resample:
            yield f"Confidence set, {name.upper()}", confidence_set_p_value(losses[name], design)
    qlikes = losses["qlike"]
    yield "Diebold-Mariano, `classic`", dm_p_value(qlikes, design, "classic")
    yield "Fluctuation", fluctuation_test(qlikes[0], qlikes[1], design.memory).p_value
    if resample:
        yield "Confidence set, `classic`", confidence_set_p_value(qlikes, design, mcs_test="classic")
        yield "Confidence set, `max`", confidence_set_p_value(qlikes, design, mcs_statistic="max")
        result = superior_predictive_ability(loss_bootstrap(qlikes, design), "0")
        yield "Superior predictive ability", result.p_value
        yield "Reality check", result.reality_check_p


def nested_model_tests(random: Generator, whole: SimulatedAsset, noisy: Floats, design: SampleDesign) -> PValues:
    """Test the true model against two larger ones: its `noisy` copy, and one that fits a useless predictor.

    `whole` includes the training days. The predictor's slope is fitted on a rolling window of the targets that had
    passed at each origin.
    """
    predictor = autoregression(random, ERROR_PERSISTENCE, len(whole.target))
    window = TRAINING_DAYS - design.horizon
    relative_errors = whole.target / whole.early_mean - 1
    slopes = trailing_sum(predictor * relative_errors, window) / trailing_sum(predictor**2, window)
    target = whole.target[TRAINING_DAYS:]
    small = whole.early_mean[TRAINING_DAYS:]
    fitted = small * np.exp(slopes[window : -design.horizon] * predictor[TRAINING_DAYS:])
    for loss in ROBUST_LOSSES:
        for label, large in {"fitted": fitted, "noisy": noisy}.items():
            test = clark_west(target, small, large, target, LOSSES[loss], design.memory)
            yield f"Clark-West, {loss.upper()}, {label}", test.p_value


def calibration_tests(asset: SimulatedAsset, design: SampleDesign) -> PValues:
    for suffix, method in TEST_FORMS.items():
        regression = mincer_zarnowitz(asset.target, asset.early_mean, design.memory, method)
        yield f"Calibration{suffix}", float(regression["p_value"])


def regime_tests(random: Generator, whole: SimulatedAsset, design: SampleDesign) -> PValues:
    """Test two equally good models within each regime. As in a study, regimes include the origins before the test."""
    is_turbulent = whole.recent > np.quantile(whole.recent, TURBULENT_QUANTILE)
    losses = qlike(whole.target, equally_good_forecasts(random, whole, 2), whole.target)
    yield "Within a regime, calm", dm_p_value(losses[:, ~is_turbulent], design)
    yield "Within a regime, turbulent", dm_p_value(losses[:, is_turbulent], design)


def conditional_accuracy_tests(random: Generator, asset: SimulatedAsset, design: SampleDesign) -> PValues:
    """Test two models of which neither is better at any origin, since they take turns to be too high and too low."""
    first_is_high = autoregression(random, ERROR_PERSISTENCE, design.targets) > 0
    multiples = np.where([first_is_high, ~first_is_high], TOO_HIGH, TOO_LOW)
    first, second = qlike(asset.target, asset.mean * multiples, asset.target)
    last_known = np.maximum(np.arange(design.targets) - design.horizon, -1)
    for label, method in {"QLIKE": "ewc", "`classic`": "classic"}.items():
        yield f"Giacomini-White, {label}", giacomini_white(first, second, last_known, design.memory, method).p_value


def moving_sum_tests(random: Generator, design: SampleDesign, resample: bool) -> PValues:
    """Test the textbook null, in which the losses are moving sums of normal noise, and so overlap in full."""
    noise = random.normal(size=(MODELS, design.targets + design.memory - 1))
    losses = np.array([np.convolve(row, np.ones(design.memory), "valid") for row in noise])
    last_known = np.arange(design.targets) - design.memory
    yield "Diebold-Mariano, moving sums", dm_p_value(losses, design)
    yield "Giacomini-White, moving sums", giacomini_white(losses[0], losses[1], last_known, design.memory).p_value
    if resample:
        yield "Confidence set, moving sums", confidence_set_p_value(losses, design)


def direction_tests(random: Generator, design: SampleDesign) -> PValues:
    """Test predictions of a rise that have no skill, because they are the true ones for another asset."""
    asset, other = (simulate_asset(random, state, design) for state in volatility_states(random, 2, design.targets))
    for suffix, method in TEST_FORMS.items():
        test = directional_accuracy(asset.target > asset.recent, other.mean > other.recent, design.memory, method)
        yield f"Directional accuracy{suffix}", test.p_value


def dynamic_quantile_tests(random: Generator, design: SampleDesign) -> PValues:
    """Test a correct VaR of normal returns, which overlap over the horizon."""
    volatility = np.exp(LOG_VARIANCE_SD / 2 * autoregression(random, LOG_VARIANCE_PERSISTENCE, design.targets))
    daily_shocks = random.normal(size=design.targets + design.horizon - 1)
    returns = volatility * np.convolve(daily_shocks, np.ones(design.horizon), "valid") / np.sqrt(design.horizon)
    for level in (0.01, 0.05):
        for suffix, method in TEST_FORMS.items():
            _, p_value = dynamic_quantile(returns, -special.ndtri(level) * volatility, level, design.horizon, method)
            yield f"Dynamic quantile, {level:.0%} VaR{suffix}", p_value


def multi_horizon_tests(random: Generator, design: SampleDesign) -> PValues:
    """Test a model over the horizons 1, 5 and the design's. With "one tie" it is truly better at all but the last."""
    designs = [design._replace(horizon=horizon) for horizon in (1, 5, design.horizon)]
    # One seed and one state give all horizons the same daily measures.
    seed = random.integers(2**32)
    (state,) = volatility_states(random, 1, design.targets)
    by_horizon = [simulate_asset(np.random.default_rng(seed), state, each) for each in designs]
    targets = np.column_stack([asset.target for asset in by_horizon])
    means = np.column_stack([asset.early_mean for asset in by_horizon])
    model_errors, benchmark_errors = ERROR_SD * autoregression(random, ERROR_PERSISTENCE, 2, design.targets)[:, :, None]
    model, benchmark, one_tie = (
        qlike(targets, means * np.exp(errors), targets)
        for errors in (model_errors, benchmark_errors, model_errors * [0, 0, 1])
    )
    memories = [each.memory for each in designs]
    for suffix, method in TEST_FORMS.items():
        scoring = Scoring(horizons_test=method)
        test = multi_horizon_test(model, benchmark, memories, scoring)
        yield f"Quaedvlieg, average{suffix}", test.average_p
        yield f"Quaedvlieg, uniform{suffix}", test.uniform_p
        yield (
            f"Quaedvlieg, uniform, one tie{suffix}",
            multi_horizon_test(one_tie, benchmark, memories, scoring).uniform_p,
        )


def draw_p_values(random: Generator, design: SampleDesign, is_even_draw: bool) -> PValues:
    """Run every test on one draw. Those that resample are slow, so each runs on only the even or the odd draws."""
    (state,) = volatility_states(random, 1, TRAINING_DAYS + design.targets)
    whole = simulate_asset(random, state, design)
    scored = SimulatedAsset(*(values[TRAINING_DAYS:] for values in whole))
    forecasts = equally_good_forecasts(random, scored, MODELS)
    yield from chain(
        equal_accuracy_tests(scored, forecasts, design, resample=is_even_draw),
        nested_model_tests(random, whole, forecasts[0], design),
        calibration_tests(scored, design),
        regime_tests(random, whole, design),
        conditional_accuracy_tests(random, scored, design),
        moving_sum_tests(random, design, resample=is_even_draw),
        direction_tests(random, design),
    )
    # The estimator's window does not bear on a VaR.
    if design.window == 1:
        yield from dynamic_quantile_tests(random, design)
    if design.horizon > 1 and not is_even_draw:
        yield from multi_horizon_tests(random, design)


def ranking_errors(random: Generator, design: SampleDesign) -> Iterator[tuple[str, bool]]:
    """Rank equally good models, and yield whether each of the ranking's statements is wrong.

    Three assets share half of the variance of their log variances, and of each model's errors. The third asset has only
    the last third of the targets.
    """
    times = np.datetime64("2020-01-01") + np.arange(design.targets)
    *states, common_state = volatility_states(random, 4, design.targets)
    *errors, common_errors = autoregression(random, ERROR_PERSISTENCE, 4, MODELS, design.targets)
    by_qlike = []
    by_mse = []
    for number, start in enumerate([0, 0, design.targets - design.targets // 3]):
        asset = simulate_asset(random, (states[number] + common_state) / np.sqrt(2), design)
        forecasts = asset.early_mean * np.exp(ERROR_SD * (errors[number] + common_errors) / np.sqrt(2))
        qlikes = qlike(asset.target, forecasts, asset.target).T[start:]
        by_qlike.append(SliceLosses(str(number), times[start:], qlikes, design.memory))
        by_mse.append(replace(by_qlike[-1], values=((asset.target - forecasts) ** 2).T[start:], is_heavy_tailed=True))
    for scope, slices in {"one asset": by_qlike[:1], "three assets": by_qlike, "three assets, MSE": by_mse}.items():
        ranking = rank(slices, benchmark=0)
        if ranking.is_tested:
            yield f"Interval misses, {scope}", bool(abs(ranking.log_ratios[1]) > ranking.margins[1])
            yield f"Any `better` or `worse`, {scope}", bool((ranking.beats[0] | ranking.beats[:, 0]).any())
            yield f"Any `separated_from_best`, {scope}", bool(ranking.separated_from_best.any())


def error_rates(design: SampleDesign, draws: int) -> dict[str, float]:
    """Return how often each test was wrong, as a share of the draws in which it was defined."""
    random = np.random.default_rng([design.horizon, design.window])
    was_wrong = defaultdict(list)
    for draw in range(draws):
        for name, p_value in draw_p_values(random, design, is_even_draw=draw % 2 == 0):
            if np.isfinite(p_value):
                was_wrong[name].append(p_value < SIGNIFICANCE_LEVEL)
        for name, is_wrong in ranking_errors(random, design):
            was_wrong[name].append(is_wrong)
    return {name: float(np.mean(outcomes)) for name, outcomes in was_wrong.items()}


def format_size(size: float) -> str:
    if np.isnan(size):
        return ""
    return f"{size:.1%}" if LOWEST_GOOD_SIZE <= round(size, 3) <= HIGHEST_GOOD_SIZE else f"**{size:.1%}**"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=1275)
    parser.add_argument("--draws", type=int, default=3000)
    options = parser.parse_args(arguments)
    table = pd.DataFrame(
        {heading: error_rates(SampleDesign(options.targets, *case), options.draws) for heading, case in CASES.items()}
    )
    print(f"| Test | {' | '.join(table)} |\n|---|{'---|' * len(CASES)}")
    for name, row in table.sort_index().iterrows():
        print(f"| {name} | {' | '.join(map(format_size, row))} |")


if __name__ == "__main__":
    main()
