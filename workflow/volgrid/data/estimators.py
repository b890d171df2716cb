"""Variance estimators. Every value is in squared log returns per period."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from volgrid.arrays import Floats, trailing_sum
from volgrid.data.asset import Duration
from volgrid.settings import Settings, unknown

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
class Kind:
    columns: tuple[str, ...]
    measure: Callable[[Periods], Floats]
    window: int = 1


OHLC = ("open", "high", "low", "close")
KINDS = {
    "close": Kind(("return",), squared_return),
    "parkinson": Kind(("high", "low"), parkinson),
    "garman_klass": Kind(OHLC, garman_klass),
    "rogers_satchell": Kind(OHLC, rogers_satchell),
    "yang_zhang": Kind((*OHLC, "return"), rogers_satchell, window=21),
    "realized": Kind(("realized",), lambda periods: np.asarray(periods["realized"])),
}


# The measures that intraday prices give, and the start of the name of any column that is there for one estimator.
INTRADAY_MEASURES = ("realized", "bipower", "subsampled", "kernel", "two_scale", "medrv", "minrv")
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
