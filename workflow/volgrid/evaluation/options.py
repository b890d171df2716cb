"""The settings that change scores and never a fit."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from volgrid.settings import End, Name, Settings, Start, as_list

OVERALL = "overall"
BUILT_IN_REGIMES = ("calm", "turbulent")
Level = Annotated[float, Field(ge=0.001, le=0.25)]
Levels = Annotated[tuple[Level, ...], BeforeValidator(as_list), AfterValidator(lambda ls: tuple(sorted(set(ls))))]


class Regime(Settings):
    """A span of target dates that is scored on its own."""

    name: Name = Field(description="The regime's name.")
    start: Start | None = Field(None, description="The first date.")
    end: End | None = Field(None, description="The last date.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if (self.start or datetime.min) > (self.end or datetime.max):
            raise ValueError("start comes after end")
        return self


class Risk(Settings):
    """Value at risk, expected shortfall and volatility targeting."""

    levels: Levels = Field((0.01, 0.025, 0.05), min_length=1, description="Tail probabilities, as fractions.")
    window: int = Field(1000, ge=100, le=5000, description="Standardised returns in the simulation.")
    min_history: int = Field(250, ge=50, description="Standardised returns needed before the first VaR or position.")
    target_volatility: float = Field(0.10, gt=0, le=2, description="The annual volatility to aim at, as a fraction.")
    max_leverage: float = Field(2.0, gt=0, description="The largest position, as a multiple of capital.")
    cost_bps: float = Field(2.0, ge=0, description="The cost of trading, in basis points of the amount traded.")

    @model_validator(mode="after")
    def _enough_history(self) -> Self:
        if self.min_history > self.window:
            raise ValueError("min_history must not exceed window")
        if self.levels[0] * (self.min_history + 1) < 1:
            raise ValueError(
                f"a level of {self.levels[0]:g} needs a min_history of {round(1 / self.levels[0])} or more"
            )
        return self


class Scoring(Settings):
    test_start: Start | None = Field(None, description="The first target scored. Default: each asset's last 20%.")
    target: Literal["point", "mean"] = Field("point", description="The estimator at t+h, or its mean over t+1..t+h.")
    benchmark: Name = Field("log_har", description="The model that ratios and tests compare with.")
    regimes: tuple[Regime, ...] = Field((), description="Date spans to score, besides `calm` and `turbulent`.")
    dm_test: Literal["ewc", "classic"] = Field("ewc", description="The Diebold-Mariano test's long-run variance.")
    mcs_size: float = Field(0.10, gt=0, lt=1, description="The size of the model confidence set's tests.")
    risk: Risk = Field(default_factory=Risk, description="Settings of the risk backtests.")
    replicates: Literal["equity", "copper_daily", "copper_hourly"] | None = Field(
        None, description="The published results to set beside this study's."
    )

    @model_validator(mode="after")
    def _distinct_regimes(self) -> Self:
        names = [*BUILT_IN_REGIMES, *(regime.name for regime in self.regimes)]
        if len(set(names)) < len(names):
            raise ValueError("regimes need distinct names, other than calm and turbulent")
        return self
