"""The settings of a stress test, and the market moves that they stand for.

A stress test replays a past span of dates, replays the worst span of some length, or shocks some assets, which here
means giving them stated returns. `tables/stress_tables.py` applies the moves to today's positions.
"""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.core.settings import EndTime, Name, Settings, StartTime
from volgrid.core.times import ONE_DAY, Times, is_between
from volgrid.data.calendar import LONG_WEEKEND_DAYS
from volgrid.portfolio.risk.aligned_variances import AlignedVariances
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import last_correlations


class Stress(Settings):
    """A scenario for a portfolio. It has `start` and `end`, or `worst`, or `shocks`."""

    name: Name = Field(description="The scenario's name.")
    start: StartTime | None = Field(
        default=None, description="A replay runs from the first close on or after this date."
    )
    end: EndTime | None = Field(default=None, description="It runs to the last close on or before this date.")
    worst: PositiveInt | None = Field(
        default=None, description="Replay the span of this many periods that would lose most."
    )
    shocks: dict[str, Annotated[float, Field(gt=-1, le=5)]] = Field(
        default={}, description="Simple returns of some assets, as in `{SPY: -0.2}`."
    )
    spill_over: bool = Field(
        default=True, description="With `shocks`, the other assets follow by their long-run covariances."
    )

    @model_validator(mode="after")
    def _check_one_kind(self) -> Self:
        kinds = [self.start or self.end, self.worst, self.shocks]
        if sum(map(bool, kinds)) != 1 or bool(self.start) != bool(self.end):
            raise ValueError("give `start` and `end`, or `worst`, or `shocks`")
        if self.start and self.end and self.start >= self.end:
            raise ValueError("start comes after end")
        return self


def rows_between(times: Times, start: datetime, end: datetime) -> tuple[int, int]:
    """Return the first and the last row of a span. It may reach beyond the `times` by a long weekend at most."""
    # A date within a long weekend lies at most this far from a trading day.
    slack = (LONG_WEEKEND_DAYS - 1) * ONE_DAY
    if np.datetime64(start) < times[0] - slack or np.datetime64(end) > times[-1] + slack:
        first_day, last_day = np.datetime_as_string(times[[0, -1]], "D")
        raise VolgridError(f"the book's prices cover only {first_day} to {last_day}")
    rows = np.flatnonzero(is_between(times, start, end))
    if len(rows) < 2:
        raise VolgridError("the span holds fewer than two closes")
    return int(rows[0]), int(rows[-1])


def conditional_returns(
    forecasts: AlignedVariances, shocks: Mapping[int, float], settings: CorrelationSettings
) -> Floats:
    """Return every asset's expected log return, given `shocks`, which are the simple returns of some columns.

    This is the regression C[:, s] C[s, s]^-1 r[s] on the log returns r of the shocked assets s. An unshocked asset gets
    NaN if it, or any shocked asset, has no forecast or too little history.

    The covariances C use median volatilities and long-run correlations, as if all markets closed together. A shock is
    many days' worth of moves, so a few wild days must not decide what goes with it.
    """
    correlations = last_correlations(forecasts, "constant", settings)
    covariance = np.full((len(forecasts.markets),) * 2, np.nan)
    if correlations:
        median_variances = pd.DataFrame(forecasts.next_variance[-settings.correlation_window :]).median().to_numpy()
        volatilities = np.sqrt(median_variances * forecasts.close_to_close_scale[-1])
        covariance[np.ix_(correlations.covered, correlations.covered)] = correlations.synchronised.target
        covariance *= np.outer(volatilities, volatilities)
    shocked = list(shocks)
    shocked_returns = np.log1p(list(shocks.values()))
    shocked_covariance = covariance[np.ix_(shocked, shocked)]
    returns = np.full(len(covariance), np.nan)
    if np.isfinite(shocked_covariance).all():
        returns = covariance[:, shocked] @ np.linalg.solve(shocked_covariance, shocked_returns)
    returns[shocked] = shocked_returns
    return returns
