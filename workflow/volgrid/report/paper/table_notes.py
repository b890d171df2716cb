"""Sentences and phrases that several of the paper's tables, and its methods section, use in their notes.

A table must be understood by itself, so its notes state the target, the sample and the exact form of each test. Most
tests have a textbook form, which the setting "classic" selects, and a default form. The default estimates the long-run
variance by equal-weighted cosines, so as to keep the test's size when the forecasts' targets overlap.
"""

import pandas as pd

from volgrid.core.wording import format_count, join_sentences
from volgrid.engine.model_calls import STAND_IN_PERIODS
from volgrid.report.captions import dm_variance_name, list_all
from volgrid.report.findings import Findings
from volgrid.report.verdict_text import extreme_forecasts_caveat

DASH_NOTE = "A dash marks a result that is undefined, as when there are too few targets or two models do not differ."


def target_note(findings: Findings) -> str:
    if findings.scoring.target == "point":
        return "The target is the variance h periods ahead."
    return "The target is the mean variance of the next h periods."


def sample_note(findings: Findings, *assets: str) -> str:
    """State the first and last dates of these assets' test periods."""
    spans = {_test_period(findings, asset) for asset in assets}
    first_dates, last_dates = zip(*spans, strict=True)
    remark = ", over a shorter span for some assets" if len(spans) > 1 else ""
    return f"The targets run from {min(first_dates)} to {max(last_dates)}{remark}."


def _test_period(findings: Findings, asset: str) -> tuple[str, str]:
    losses = findings.load_long_table(asset, "scored_losses")
    assert losses is not None
    return f"{losses['target_time'].min():%Y-%m-%d}", f"{losses['target_time'].max():%Y-%m-%d}"


def adjusted_forecasts_note(findings: Findings, results: pd.DataFrame) -> str:
    """Count each model's forecasts that were raised to the floor or replaced, and its extreme forecasts.

    `results` holds rows of `losses` or of a ranking. A forecast is extreme if it is far above every earlier variance.
    """
    counts = results.groupby("model", sort=False)[["floored", "extreme"]].sum()
    floored = [f"{count:,.0f} of {findings.label(str(model))}" for model, count in counts["floored"].items() if count]
    floor_note = (
        "Forecasts under the floor were raised to it, and any that were not positive were replaced by the mean "
        f"variance of the last {STAND_IN_PERIODS} periods: {list_all(floored)}."
    )
    return join_sentences(
        floor_note if floored else "", extreme_forecasts_caveat(counts["extreme"].to_dict(), findings.label)
    )


def regime_note(findings: Findings) -> str:
    """Define the two built-in regimes, turbulent and calm, and give the dates of the user's regimes."""
    date_ranges = [
        join_sentences(
            f"{regime.name} has the targets",
            f"from {regime.start:%Y-%m-%d}" if regime.start else "",
            f"up to {regime.end:%Y-%m-%d}" if regime.end else "",
        )
        for regime in findings.scoring.regimes
    ]
    return join_sentences(
        "All out-of-sample forecasts count, also those before the test period. A forecast is turbulent if the mean "
        "variance of the 22 periods up to its origin was above the 80th percentile of its past, and otherwise calm.",
        f"The regime {'; '.join(date_ranges)}." if date_ranges else "",
    )


def dm_test_name(findings: Findings) -> str:
    return f"two-sided Diebold-Mariano test ({dm_variance_name(findings)})"


def confidence_set_name(findings: Findings) -> str:
    return f"{100 * (1 - findings.scoring.mcs_size):.4g}% model confidence set ({confidence_set_details(findings)})"


def confidence_set_details(findings: Findings) -> str:
    """The form, the statistic and the bootstrap of the model confidence set, to be put in parentheses."""
    form = "textbook form" if findings.scoring.mcs_test == "classic" else "cosine variances where errors overlap"
    return f"{form}; {findings.scoring.mcs_statistic} statistic; {_bootstrap_details(findings)}"


def _bootstrap_details(findings: Findings) -> str:
    block = findings.scoring.mcs_block
    block_length = format_count(block, "period") if block else "a length set by the horizon and sample"
    return f"{findings.scoring.mcs_draws:,} circular resamples in blocks of {block_length}"


def conditional_test_note(findings: Findings) -> str:
    """Describe the form of the Giacomini-White test."""
    if findings.scoring.conditional_test == "classic":
        return "The statistic is Wald's in its textbook form, with a Newey-West variance and a chi-squared p-value."
    return (
        "The statistic has a cosine variance. It is Wald's where errors do not overlap, and otherwise the larger of "
        "two squared t statistics, with its p-value doubled."
    )


def calibration_test_note(findings: Findings) -> str:
    """Describe the form of the Mincer-Zarnowitz regression."""
    if findings.scoring.calibration_test == "classic":
        return "It is the textbook form: ordinary least squares, and Wald's test with a Newey-West variance."
    return (
        "Both sides are divided by the forecast. The coefficients cap the largest outcomes, so that one crisis cannot "
        "decide them. The test uses all outcomes, and a cosine estimate of the long-run variance."
    )


def multi_horizon_test_note(findings: Findings) -> str:
    """Describe the form of Quaedvlieg's uniform and average tests."""
    if findings.scoring.horizons_test == "classic":
        return f"They have the textbook form: quadratic spectral variances, and {_bootstrap_details(findings)}."
    return "They have cosine variances, and the uniform test's p-value is the largest of the horizons' own."


def direction_test_note(findings: Findings) -> str:
    if findings.scoring.direction_test == "classic":
        return "Pesaran and Timmermann's test against chance has its textbook form, for independent periods."
    return "Pesaran and Timmermann's test against chance has a cosine variance."
