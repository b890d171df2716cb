"""The types of the settings that several model kinds share.

Each type carries the limits and the description that users see. A model declares the setting with its own default,
as in `refit_every: RefitEvery = 63`.
"""

from typing import Annotated

from pydantic import AfterValidator, Field, PositiveInt

from volgrid.core.settings import BooleanOrNames

RefitEvery = Annotated[int, Field(ge=1, description="Periods between refits.")]
RefitGrowth = Annotated[
    float,
    Field(ge=0, le=1, description="Space refits by up to this share of a long window. 0 if you change `refit_every`."),
]
Seed = Annotated[int, Field(ge=0, lt=2**31, description="The random seed.")]
Scaled = Annotated[bool, Field(description="Scale to the estimator by its training ratio to squared returns.")]
Corrected = Annotated[bool, Field(description="Correct exp(log forecast) to a mean. False gives plain exp.")]
# Lags are sorted, so models can take the last as the longest.
Lags = Annotated[
    tuple[PositiveInt, ...],
    AfterValidator(lambda lags: tuple(sorted(set(lags)))),
    Field(min_length=1, description="Lengths of the means, in periods."),
]
UsePredictors = Annotated[
    BooleanOrNames, Field(description="The asset's `predictors` to use: true, false or a list of names.")
]
UseEvents = Annotated[
    BooleanOrNames, Field(description="The calendars of `events` to use: true, false or a list of names.")
]
