"""Variance estimators: the measures of a period's variance that the models forecast.

The functions here are the textbook formulas, in which o, h, l and c are a period's log open, high, low and close. An
`Estimator` is a study's choice of a formula and a window, and `series.py` applies it to an asset's periods. Realized
measures are computed earlier, in `intraday.py`, and are only looked up here. Every variance is in squared log returns
per period.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from volgrid.core.arrays import Floats, trailing_sum
from volgrid.core.settings import Settings, unknown_name_message
from volgrid.data.asset import Duration
from volgrid.works import Work

PARKINSON = Work(
    "Parkinson, M.",
    1980,
    "The extreme value method for estimating the variance of the rate of return",
    "Journal of Business",
    53,
    "61-65",
)
GARMAN_KLASS = Work(
    "Garman, M. B. and Klass, M. J.",
    1980,
    "On the estimation of security price volatilities from historical data",
    "Journal of Business",
    53,
    "67-78",
)
ROGERS_SATCHELL = Work(
    "Rogers, L. C. G. and Satchell, S. E.",
    1991,
    "Estimating variance from high, low and closing prices",
    "Annals of Applied Probability",
    1,
    "504-512",
)
YANG_ZHANG = Work(
    "Yang, D. and Zhang, Q.",
    2000,
    "Drift-independent volatility estimation based on high, low, open, and close prices",
    "Journal of Business",
    73,
    "477-492",
)
ANDERSEN_BOLLERSLEV = Work(
    "Andersen, T. G. and Bollerslev, T.",
    1998,
    "Answering the skeptics: Yes, standard volatility models do provide accurate forecasts",
    "International Economic Review",
    39,
    "885-905",
)
BIPOWER = Work(
    "Barndorff-Nielsen, O. E. and Shephard, N.",
    2004,
    "Power and bipower variation with stochastic volatility and jumps",
    "Journal of Financial Econometrics",
    2,
    "1-37",
)
KERNEL = Work(
    "Barndorff-Nielsen, O. E. and Hansen, P. R. and Lunde, A. and Shephard, N.",
    2009,
    "Realized kernels in practice: Trades and quotes",
    "Econometrics Journal",
    12,
    "C1-C32",
)
TWO_SCALES = Work(
    "Zhang, L. and Mykland, P. A. and Aït-Sahalia, Y.",
    2005,
    "A tale of two time scales: Determining integrated volatility with noisy high-frequency data",
    "Journal of the American Statistical Association",
    100,
    "1394-1411",
)
TRUNCATION = Work(
    "Andersen, T. G. and Dobrev, D. and Schaumburg, E.",
    2012,
    "Jump-robust volatility estimation using nearest neighbor truncation",
    "Journal of Econometrics",
    169,
    "75-93",
)

# The columns of an asset's periods by name: a frame, or plain arrays where speed matters.
Periods: TypeAlias = pd.DataFrame | Mapping[str, NDArray]


def _log_ratio(periods: Periods, numerator: str, denominator: str) -> Floats:
    return np.log(np.asarray(periods[numerator]) / np.asarray(periods[denominator]))


def squared_return(periods: Periods) -> Floats:
    return np.asarray(periods["return"]) ** 2


def parkinson(periods: Periods) -> Floats:
    """Return (h - l)^2 / (4 ln 2)."""
    return _log_ratio(periods, "high", "low") ** 2 / (4 * np.log(2))


def garman_klass(periods: Periods) -> Floats:
    """Return (h - l)^2 / 2 - (2 ln 2 - 1) (c - o)^2."""
    open_to_close = _log_ratio(periods, "close", "open")
    return 0.5 * _log_ratio(periods, "high", "low") ** 2 - (2 * np.log(2) - 1) * open_to_close**2


def rogers_satchell(periods: Periods) -> Floats:
    """Return (h - c) (h - o) + (l - c) (l - o)."""
    high_term = _log_ratio(periods, "high", "close") * _log_ratio(periods, "high", "open")
    return high_term + _log_ratio(periods, "low", "close") * _log_ratio(periods, "low", "open")


def overnight_return(periods: Periods) -> Floats:
    """Return the log return from the previous close to the open."""
    return np.asarray(periods["return"]) - _log_ratio(periods, "close", "open")


@dataclass(frozen=True)
class EstimatorDescription:
    """How the report and the paper describe an estimator, and the work that they cite for it."""

    text: str
    reference: Work | None = None


@dataclass(frozen=True)
class EstimatorKind:
    """A built-in estimator: the columns that it reads, and the `formula` that is averaged over its window."""

    columns: tuple[str, ...]
    formula: Callable[[Periods], Floats]
    description: EstimatorDescription
    default_window: int = 1


# The realized measures that can be computed from intraday prices.
MEASURE_DESCRIPTIONS = {
    "realized": EstimatorDescription(
        "the variance realized within each period, such as the sum of its squared intraday returns", ANDERSEN_BOLLERSLEV
    ),
    "bipower": EstimatorDescription("bipower variation, which leaves jumps out", BIPOWER),
    "subsampled": EstimatorDescription("the mean of the realized variances on several shifted grids", TWO_SCALES),
    "kernel": EstimatorDescription("the realized kernel, which allows for noise in prices", KERNEL),
    "two_scale": EstimatorDescription("the two-scale realized variance, which allows for noise in prices", TWO_SCALES),
    "medrv": EstimatorDescription("the realized variance of the medians of neighbouring returns' sizes", TRUNCATION),
    "minrv": EstimatorDescription("the realized variance of the smaller of neighbouring returns' sizes", TRUNCATION),
}
INTRADAY_MEASURES = tuple(MEASURE_DESCRIPTIONS)
OHLC = ("open", "high", "low", "close")
KINDS = {
    "close": EstimatorKind(("return",), squared_return, EstimatorDescription("the squared return from close to close")),
    "parkinson": EstimatorKind(
        ("high", "low"),
        parkinson,
        EstimatorDescription("the variance implied by the range from low to high", PARKINSON),
    ),
    "garman_klass": EstimatorKind(
        OHLC,
        garman_klass,
        EstimatorDescription("the variance implied by the open, high, low and close", GARMAN_KLASS),
    ),
    "rogers_satchell": EstimatorKind(
        OHLC,
        rogers_satchell,
        EstimatorDescription(
            "the variance implied by the open, high, low and close, whatever the trend", ROGERS_SATCHELL
        ),
    ),
    "yang_zhang": EstimatorKind(
        (*OHLC, "return"),
        rogers_satchell,
        EstimatorDescription("the variance of the overnight and the daytime moves together", YANG_ZHANG),
        default_window=21,
    ),
    "realized": EstimatorKind(
        ("realized",), lambda periods: np.asarray(periods["realized"]), MEASURE_DESCRIPTIONS["realized"]
    ),
}
# This prefix marks the column of a realized measure that was made or read for one estimator, such as a kernel.
MEASURE_PREFIX = "m_"


class Estimator(Settings):
    """A window mean of a one-period measure, to which Yang-Zhang adds two sample variances."""

    kind: str = Field(description=f"One of {', '.join(f'`{kind}`' for kind in KINDS)}. Default: the entry's name.")
    window: int = Field(
        default=1, ge=1, le=250, description="Periods in the rolling estimate. `yang_zhang` defaults to 21."
    )
    measure: str = Field(
        default="realized",
        description=f"For `realized`: {', '.join(f'`{name}`' for name in INTRADAY_MEASURES)}, or a column's name.",
    )
    sampling: Duration | None = Field(
        default=None,
        description="Its intraday interval. Default: the asset's, but every price for `kernel` and `two_scale`.",
    )
    bandwidth: int | None = Field(
        default=None,
        ge=1,
        le=10_000,
        description="The lags of `kernel`, the slow step of `two_scale`, or the grids of `subsampled`.",
    )
    weights: Literal["parzen", "rectangular"] = Field(default="parzen", description="The weights of `kernel`.")

    @model_validator(mode="before")
    @classmethod
    def _resolve_kind(cls, values: Any) -> Any:
        """Expand a shorthand such as `medrv` to the kind `realized` with that measure, and set the default window."""
        if values.get("kind") in INTRADAY_MEASURES and values["kind"] != "realized":
            values = {"measure": values["kind"], **values, "kind": "realized"}
        if str(values.get("kind")) not in KINDS:
            raise ValueError(unknown_name_message("estimator", values.get("kind"), KINDS))
        if values["kind"] == "yang_zhang" and values.get("window") == 1:
            raise ValueError("yang_zhang needs a window of 2 or more")
        return {"window": KINDS[values["kind"]].default_window, **values}

    @model_validator(mode="after")
    def _refuse_unused_settings(self) -> Self:
        applies = {
            "measure": self.kind == "realized",
            "sampling": self.kind == "realized",
            "bandwidth": self.measure in ("kernel", "two_scale", "subsampled"),
            "weights": self.measure == "kernel",
        }
        for name, is_used in applies.items():
            if not is_used and getattr(self, name) != type(self).model_fields[name].default:
                raise ValueError(f"`{name}` does not apply to {self.kind if self.kind != 'realized' else self.measure}")
        if self.measure == "two_scale" and self.bandwidth == 1:
            raise ValueError("two_scale needs a bandwidth of 2 or more")
        return self

    @property
    def measure_column(self) -> str:
        """The column of the periods that holds a realized estimator's values, such as "m_kernel bandwidth=10"."""
        options = [f"{name}={getattr(self, name)}" for name in ("sampling", "bandwidth") if getattr(self, name)]
        if self.measure in ("realized", "bipower") and not options:
            return self.measure
        if self.weights != "parzen":
            options.append(self.weights)
        return MEASURE_PREFIX + " ".join([self.measure, *options])

    @property
    def description(self) -> EstimatorDescription:
        description = KINDS[self.kind].description
        if self.kind == "realized":
            user_column = EstimatorDescription(f"the realized measure {self.measure}")
            description = MEASURE_DESCRIPTIONS.get(self.measure, user_column)
        window_text = f", over a rolling window of {self.window} periods" if self.overlaps else ""
        return replace(description, text=description.text + window_text)

    @property
    def overlaps(self) -> bool:
        """Whether successive values share periods, so that part of a future value is already known."""
        return self.window > 1

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of the periods that the estimator reads."""
        return (self.measure_column,) if self.kind == "realized" else KINDS[self.kind].columns

    def _terms(self, periods: Periods) -> tuple[Floats, list[Floats]]:
        """Return the term that is averaged over the window, and the returns whose sample variances are added to it.

        Only Yang-Zhang has such returns. It is var(overnight) + k var(c - o) + (1 - k) mean(Rogers-Satchell), where
        k = 0.34 / (1.34 + (n + 1) / (n - 1)) for a window of n periods.
        """
        averaged = (
            np.asarray(periods[self.measure_column]) if self.kind == "realized" else KINDS[self.kind].formula(periods)
        )
        return_series = []
        if self.kind == "yang_zhang":
            k = 0.34 / (1.34 + (self.window + 1) / (self.window - 1))
            averaged = (1 - k) * averaged
            return_series = [overnight_return(periods), np.sqrt(k) * _log_ratio(periods, "close", "open")]
        missing = np.isnan(averaged + sum(return_series))
        if "single" not in periods or not missing.any():
            return averaged, return_series
        # Where a period lacks a price, `series.py` has put a substitute for its estimate in the column `single`.
        averaged = np.where(missing, periods["single"], averaged)
        return averaged, [np.where(missing, 0.0, returns) for returns in return_series]

    def single(self, periods: Periods) -> Floats:
        """Return the estimate from each single period. With a window of 1, that is the estimator itself."""
        averaged, return_series = self._terms(periods)
        return averaged + sum(returns**2 for returns in return_series)

    def variance(self, periods: Periods) -> Floats:
        """Return the estimate over the window that ends at each period, or NaN until there is a full window."""
        return self.known_part(periods, 0)

    def known_part(self, periods: Periods, step: int) -> Floats:
        """Return, for each row t, the part of the estimate at t + `step` that the periods up to t already fix.

        This lets a model of single periods forecast a rolling estimator. With zero-mean returns, the expected estimate
        is this part plus the expected sum of `single` over the window's other periods, divided by the window.
        """
        known_periods = self.window - step
        if known_periods <= 0:
            return np.zeros(len(periods[self.columns[0]]))
        averaged, return_series = self._terms(periods)
        sample_variances = [
            (trailing_sum(returns**2, known_periods) - trailing_sum(returns, known_periods) ** 2 / self.window)
            / (self.window - 1)
            for returns in return_series
        ]
        return np.maximum(trailing_sum(averaged, known_periods) / self.window + sum(sample_variances), 0.0)


def usable_estimators(periods: pd.DataFrame) -> list[str]:
    """List the kinds of estimator whose columns exist, and are at least half filled from their first value on."""
    filled = periods.notna()
    rows_since_first_value = filled.cummax().sum()
    usable_columns = set(periods.columns[filled.any() & (2 * filled.sum() >= rows_since_first_value)])
    return [name for name, kind in KINDS.items() if usable_columns >= set(kind.columns)]
