"""What today's positions would lose in a span of the past, in the worst such span, or under shocks to some assets."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt, model_validator

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError
from volgrid.core.settings import End, Name, Settings, Start
from volgrid.core.times import ONE_DAY, Times, within
from volgrid.data.calendar import LONG_WEEKEND
from volgrid.portfolio.risk.correlation_models import CorrelationSettings
from volgrid.portfolio.risk.correlations import last_correlations
from volgrid.portfolio.risk.volatilities import Volatilities


class Stress(Settings):
    """A scenario for a portfolio. It has `start` and `end`, or `worst`, or `shocks`."""

    name: Name = Field(description="The scenario's name.")
    start: Start | None = Field(None, description="A replay runs from the first close on or after this date.")
    end: End | None = Field(None, description="It runs to the last close on or before this date.")
    worst: PositiveInt | None = Field(None, description="Replay the span of this many periods that would lose most.")
    shocks: dict[str, Annotated[float, Field(gt=-1, le=5)]] = Field(
        {}, description="Simple returns of some assets, as in `{SPY: -0.2}`."
    )
    spill_over: bool = Field(True, description="With `shocks`, the other assets follow by their long-run covariances.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = [self.start or self.end, self.worst, self.shocks]
        if sum(map(bool, kinds)) != 1 or bool(self.start) != bool(self.end):
            raise ValueError("give `start` and `end`, or `worst`, or `shocks`")
        if self.start and self.end and self.start >= self.end:
            raise ValueError("start comes after end")
        return self


def rows_between(times: Times, start: datetime, end: datetime) -> tuple[int, int]:
    """The first and the last row of a span that the prices cover."""
    rows, slack = np.flatnonzero(within(times, start, end)), (LONG_WEEKEND - 1) * ONE_DAY
    if np.datetime64(start) < times[0] - slack or np.datetime64(end) > times[-1] + slack:
        first, last = np.datetime_as_string(times[[0, -1]], "D")
        raise VolgridError(f"the book's prices cover only {first} to {last}")
    if len(rows) < 2:
        raise VolgridError("the span holds fewer than two closes")
    return int(rows[0]), int(rows[-1])


def spread_shocks(found: Volatilities, shocks: Mapping[int, float], options: CorrelationSettings) -> Floats:
    """Every asset's expected log return, given these simple returns of some, or NaN if it has no forecast.

    The regression uses long-run correlations and median volatilities, as if all markets closed together. A shock is
    many days' worth of moves, so a few wild days must not decide what goes with it.
    """
    last, shocked = len(found.prices.times) - 1, list(shocks)
    forecast = last_correlations(found, "constant", options)
    covariance = np.full((len(found.markets),) * 2, np.nan)
    if forecast:
        variances = pd.DataFrame(found.next_period[-options.correlation_window :]).median().to_numpy()
        volatilities = np.sqrt(variances * found.factor[last])
        covariance[np.ix_(forecast.known, forecast.known)] = forecast.synchronised.target
        covariance *= np.outer(volatilities, volatilities)
    among, given = covariance[np.ix_(shocked, shocked)], np.log1p(list(shocks.values()))
    moves = covariance[:, shocked] @ (np.linalg.solve(among, given) if np.isfinite(among).all() else given * np.nan)
    moves[shocked] = given
    return np.asarray(moves)
