"""Variance estimators. Every value is in squared log returns per period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from volgrid.core.arrays import Floats, trailing_sum
from volgrid.core.settings import Settings, unknown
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

# Columns by name.
Periods: TypeAlias = pd.DataFrame | Mapping[str, NDArray]


def _log_ratio(periods: Periods, top: str, bottom: str) -> Floats:
    return np.log(np.asarray(periods[top]) / np.asarray(periods[bottom]))


def squared_return(periods: Periods) -> Floats:
    return np.asarray(periods["return"]) ** 2


def parkinson(periods: Periods) -> Floats:
    return _log_ratio(periods, "high", "low") ** 2 / (4 * np.log(2))


def garman_klass(periods: Periods) -> Floats:
    body = _log_ratio(periods, "close", "open")
    return 0.5 * _log_ratio(periods, "high", "low") ** 2 - (2 * np.log(2) - 1) * body**2


def rogers_satchell(periods: Periods) -> Floats:
    up = _log_ratio(periods, "high", "close") * _log_ratio(periods, "high", "open")
    return up + _log_ratio(periods, "low", "close") * _log_ratio(periods, "low", "open")


def overnight(periods: Periods) -> Floats:
    """The log return from the previous close to the open."""
    return np.asarray(periods["return"]) - _log_ratio(periods, "close", "open")


@dataclass(frozen=True)
class Meaning:
    """What a reader is told of an estimator."""

    text: str
    reference: Work | None = None


@dataclass(frozen=True)
class Kind:
    columns: tuple[str, ...]
    measure: Callable[[Periods], Floats]
    meaning: Meaning
    window: int = 1


# The measures that intraday prices give.
MEASURE_MEANINGS = {
    "realized": Meaning(
        "the variance realized within each period, such as the sum of its squared intraday returns", ANDERSEN_BOLLERSLEV
    ),
    "bipower": Meaning("bipower variation, which leaves jumps out", BIPOWER),
    "subsampled": Meaning("the mean of the realized variances on several shifted grids", TWO_SCALES),
    "kernel": Meaning("the realized kernel, which allows for noise in prices", KERNEL),
    "two_scale": Meaning("the two-scale realized variance, which allows for noise in prices", TWO_SCALES),
    "medrv": Meaning("the realized variance of the medians of neighbouring returns' sizes", TRUNCATION),
    "minrv": Meaning("the realized variance of the smaller of neighbouring returns' sizes", TRUNCATION),
}
INTRADAY_MEASURES = tuple(MEASURE_MEANINGS)
OHLC = ("open", "high", "low", "close")
KINDS = {
    "close": Kind(("return",), squared_return, Meaning("the squared return from close to close")),
    "parkinson": Kind(
        ("high", "low"), parkinson, Meaning("the variance implied by the range from low to high", PARKINSON)
    ),
    "garman_klass": Kind(
        OHLC, garman_klass, Meaning("the variance implied by the open, high, low and close", GARMAN_KLASS)
    ),
    "rogers_satchell": Kind(
        OHLC,
        rogers_satchell,
        Meaning("the variance implied by the open, high, low and close, whatever the trend", ROGERS_SATCHELL),
    ),
    "yang_zhang": Kind(
        (*OHLC, "return"),
        rogers_satchell,
        Meaning("the variance of the overnight and the daytime moves together", YANG_ZHANG),
        window=21,
    ),
    "realized": Kind(("realized",), lambda periods: np.asarray(periods["realized"]), MEASURE_MEANINGS["realized"]),
}
# The start of the name of any column that is there for one estimator.
MEASURE_PREFIX = "m_"


class Estimator(Settings):
    """A window mean of a one-period measure, to which Yang-Zhang adds two sample variances."""

    kind: str = Field(description=f"One of {', '.join(f'`{kind}`' for kind in KINDS)}. Default: the entry's name.")
    window: int = Field(1, ge=1, le=250, description="Periods in the rolling estimate. `yang_zhang` defaults to 21.")
    measure: str = Field(
        "realized",
        description=f"For `realized`: {', '.join(f'`{name}`' for name in INTRADAY_MEASURES)}, or a column's name.",
    )
    sampling: Duration | None = Field(
        None, description="Its intraday interval. Default: the asset's, but every price for `kernel` and `two_scale`."
    )
    bandwidth: int | None = Field(
        None,
        ge=1,
        le=10_000,
        description="The lags of `kernel`, the slow step of `two_scale`, or the grids of `subsampled`.",
    )
    weights: Literal["parzen", "rectangular"] = Field("parzen", description="The weights of `kernel`.")

    @model_validator(mode="before")
    @classmethod
    def _kind_window(cls, values: Any) -> Any:
        if values.get("kind") in INTRADAY_MEASURES[1:]:
            values = {"measure": values["kind"], **values, "kind": "realized"}
        if str(values.get("kind")) not in KINDS:
            raise ValueError(unknown("estimator", values.get("kind"), KINDS))
        if values["kind"] == "yang_zhang" and values.get("window") == 1:
            raise ValueError("yang_zhang needs a window of 2 or more")
        return {"window": KINDS[values["kind"]].window, **values}

    @model_validator(mode="after")
    def _settings_apply(self) -> Self:
        applies = dict.fromkeys(["measure", "sampling"], self.kind == "realized") | {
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
        """The column of the periods that holds a realized estimator's values."""
        own = [f"{name}={getattr(self, name)}" for name in ("sampling", "bandwidth") if getattr(self, name)]
        if self.measure in ("realized", "bipower") and not own:
            return self.measure
        return MEASURE_PREFIX + " ".join([self.measure, *own, *[self.weights] * (self.weights != "parzen")])

    @property
    def meaning(self) -> Meaning:
        own = KINDS[self.kind].meaning
        if self.kind == "realized":
            own = MEASURE_MEANINGS.get(self.measure, Meaning(f"the realized measure {self.measure}"))
        return replace(own, text=own.text + f", over a rolling window of {self.window} periods" * self.overlaps)

    @property
    def overlaps(self) -> bool:
        return self.window > 1

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.measure_column,) if self.kind == "realized" else KINDS[self.kind].columns

    def _parts(self, periods: Periods) -> tuple[Floats, list[Floats]]:
        """The part that is averaged over the window, and the returns whose sample variance is added."""
        measure = (
            np.asarray(periods[self.measure_column]) if self.kind == "realized" else KINDS[self.kind].measure(periods)
        )
        returns = []
        if self.kind == "yang_zhang":
            k = 0.34 / (1.34 + (self.window + 1) / (self.window - 1))
            measure = (1 - k) * measure
            returns = [overnight(periods), np.sqrt(k) * _log_ratio(periods, "close", "open")]
        unknown = np.isnan(measure + sum(returns))
        if "single" not in periods or not unknown.any():
            return measure, returns
        # A series has a stand-in for each period that lacks a price.
        return np.where(unknown, periods["single"], measure), [np.where(unknown, 0.0, r) for r in returns]

    def single(self, periods: Periods) -> Floats:
        """What each period adds to the estimate: the estimator itself when the window is 1."""
        averaged, returns = self._parts(periods)
        return averaged + sum(r**2 for r in returns)

    def variance(self, periods: Periods) -> Floats:
        return self.known_part(periods, 0)

    def known_part(self, periods: Periods, step: int) -> Floats:
        """The share of the estimate `step` periods ahead that the periods up to each row already fix.

        With zero-mean returns, the expected estimate is this plus the expected sum of `single` over the
        window's other periods, divided by the window.
        """
        n, known = self.window, self.window - step
        if known <= 0:
            return np.zeros(len(periods[self.columns[0]]))
        averaged, returns = self._parts(periods)
        spreads = [(trailing_sum(r**2, known) - trailing_sum(r, known) ** 2 / n) / (n - 1) for r in returns]
        return np.maximum(trailing_sum(averaged, known) / n + sum(spreads), 0.0)


def usable_estimators(periods: pd.DataFrame) -> list[str]:
    """The kinds whose columns are there, and filled in most periods from their first value on."""
    filled = periods.notna()
    usable = set(periods.columns[filled.any() & (2 * filled.sum() >= filled.cummax().sum())])
    return [name for name, kind in KINDS.items() if usable >= set(kind.columns)]
