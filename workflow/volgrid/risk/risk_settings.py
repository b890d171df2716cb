"""The `risk` section of a study file: the settings of value at risk (VaR), expected shortfall (ES) and targeting.

The fields' descriptions are shown in the manual. A standardised return is a return divided by its forecast volatility.
"""

import math
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, model_validator

from volgrid.core.settings import Settings, as_list

# A VaR needs enough history to expect this many violations. A 1% VaR has as many in 250 periods, the Basel minimum.
MIN_EXPECTED_VIOLATIONS = 2.5
SortedDistinct = AfterValidator(lambda values: tuple(sorted(set(values))))
Level = Annotated[float, Field(ge=0.001, le=0.25)]
Levels = Annotated[tuple[Level, ...], BeforeValidator(as_list), SortedDistinct]
Horizons = Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list), SortedDistinct]


class RiskSettings(Settings):
    """Value at risk, expected shortfall and volatility targeting."""

    levels: Levels = Field(default=(0.01, 0.025, 0.05), min_length=1, description="Tail probabilities, as fractions.")
    horizons: Horizons = Field(
        default=(1,), min_length=1, description="Horizons of VaR and ES, beside the study's own."
    )
    window: int = Field(default=1000, ge=100, le=5000, description="Standardised returns in the simulation.")
    min_history: int = Field(
        default=250, ge=50, description="Standardised returns needed before the first VaR or position."
    )
    target_volatility: float = Field(
        default=0.10, gt=0, le=2, description="The annual volatility to aim at, as a fraction."
    )
    max_leverage: float = Field(default=2.0, gt=0, description="The largest position, as a multiple of capital.")
    cost_bps: float = Field(default=2.0, ge=0, description="The cost of trading, in basis points of the amount traded.")
    risk_aversion: float = Field(
        default=5.0, gt=0, le=50, description="The investor's risk aversion, for the performance fee."
    )

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.min_history > self.window:
            raise ValueError("min_history must not exceed window")
        return self

    def forecasts_needed(self, level: float) -> int:
        """Return the number of earlier forecasts that a VaR or ES at this level needs."""
        # The small subtraction keeps a rounding error from raising a whole number.
        return max(self.min_history, math.ceil(MIN_EXPECTED_VIOLATIONS / level - 1e-9))
