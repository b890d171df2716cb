"""The settings of correlation forecasts."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt

from volgrid.settings import Settings, as_list

Correlation = Literal["dcc", "ewma", "constant"]
Correlations = Annotated[
    tuple[Correlation, ...], BeforeValidator(as_list), AfterValidator(lambda names: tuple(dict.fromkeys(names)))
]


class Correlating(Settings):
    """How a portfolio's correlations are forecast and compared."""

    correlations: Correlations = Field(
        ("dcc", "ewma", "constant"),
        min_length=1,
        description="The correlation models to backtest: `dcc`, `ewma` or `constant`. The outlook uses the first.",
    )
    correlation_window: int = Field(1000, ge=100, le=10_000, description="Periods in a fit of the correlations.")
    refit_every: int = Field(63, ge=5, description="Periods between fits of the correlations.")
    decay: float = Field(0.99, ge=0.8, lt=1, description="The share of its correlations that `ewma` keeps each period.")
    rebalance_every: PositiveInt = Field(5, description="Periods between new weights of the minimum-variance backtest.")
