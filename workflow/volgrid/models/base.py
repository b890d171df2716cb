"""What a model receives, what it returns and the class that it extends."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import AfterValidator, Field, PositiveInt, model_validator

from volgrid.core.arrays import Flags, Floats, Ints, ahead
from volgrid.core.errors import VolgridError
from volgrid.core.settings import Settings
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.estimators import (
    OHLC,
    Estimator,
    Periods,
    garman_klass,
    overnight,
    parkinson,
    squared_return,
)
from volgrid.data.events import EVENT_PREFIX, marked
from volgrid.data.series import CORE_COLUMNS, FLOOR_SHARE
from volgrid.works import Work

# The measures that come from prices, with the columns that each needs.
MEASURED = {
    "close": (("return",), squared_return),
    "overnight": (("open",), lambda periods: overnight(periods) ** 2),
    "parkinson": (("high", "low"), parkinson),
    "garman_klass": (OHLC, garman_klass),
}


class History:
    """Consecutive periods, oldest first, as `columns` of arrays. The harness decides where they start and end."""

    def __init__(self, periods: Periods, estimator: Estimator, max_horizon: int, floor_share: float = FLOOR_SHARE):
        self.columns = {str(name): np.asarray(values) for name, values in periods.items()}
        self.estimator, self.max_horizon, self.floor_share = estimator, max_horizon, floor_share

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: slice) -> "History":
        return self.of({name: values[rows] for name, values in self.columns.items()})

    def of(self, periods: Periods) -> "History":
        """With other periods."""
        return History(periods, self.estimator, self.max_horizon, self.floor_share)

    @property
    def distinct_columns(self) -> list[str]:
        """Without the realized measure that `variance` repeats."""
        repeated = self.estimator.columns if self.estimator.kind == "realized" else ()
        return [name for name in self.columns if name not in repeated]

    def column(self, name: str) -> Floats:
        return self.columns[name]

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns)

    @cached_property
    def variance(self) -> Floats:
        return self.column("variance")

    @cached_property
    def returns(self) -> Floats:
        if "return" not in self.columns:
            raise VolgridError("it needs returns, and the file has no prices; add them, or remove the model")
        return self.column("return")

    @cached_property
    def slots(self) -> Ints:
        """Each period's weekday, or its hour of the session."""
        return self.columns["slot"]

    @cached_property
    def floor(self) -> Floats:
        return self.floor_share * self.column("typical")

    @cached_property
    def log_variance(self) -> Floats:
        return self.log(self.variance)

    @cached_property
    def labels(self) -> Floats:
        """Row t holds the variance at t+1..t+max_horizon, and NaN where that period has not passed."""
        return ahead(self.variance, self.max_horizon)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        """Every one-period measure of variance that the columns allow, with NaN where a period lacks it."""
        found = {name: self.column(name) for name in ("realized", "bipower", "downside") if name in self.columns}
        return found | {name: of(self.columns) for name, (needs, of) in MEASURED.items() if {*needs} <= {*self.columns}}

    def events(self, name: str) -> Flags:
        """Shape (periods, 1 + max_horizon): whether an event of this calendar is known at t to fall at t, t+1, ..."""
        return marked(self.columns[EVENT_PREFIX + name], self.max_horizon)

    def log(self, values: Floats) -> Floats:
        """The logarithm of one variance for each period, after the floor."""
        return np.log(np.maximum(values, self.floor))


@dataclass(frozen=True)
class Fit:
    """The result of fitting one window. `state` is the model's own; the rest goes to the diagnostics.

    A fit that is not `is_sure` had too little to learn from, and gets no share of a mixture that its model leads.
    One that `is_pretrained` started from weights that were trained before the study.
    """

    state: Any = None
    parameters: dict[str, float] = field(default_factory=dict)
    converged: bool = True
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    note: str = ""
    is_sure: bool = True
    is_pretrained: bool = False


@dataclass(frozen=True)
class Coefficient:
    """An estimate on a whole series, with a standard error that is robust to the shocks' distribution."""

    parameter: str
    estimate: float
    standard_error: float

    def per(self, unit: float) -> "Coefficient":
        """From a slope on a standard score, that on the value itself."""
        return Coefficient(self.parameter, self.estimate / unit, self.standard_error / unit)


@dataclass(frozen=True)
class Schedule:
    """Refit i sees rows starts[i]..ends[i], and serves the origins from ends[i] up to the next refit."""

    starts: Ints
    ends: Ints
    origins: Ints

    @property
    def refit_of_origin(self) -> Ints:
        return np.searchsorted(self.ends, self.origins, side="right") - 1

    def since(self, refit: int) -> "Schedule":
        return Schedule(self.starts[refit:], self.ends[refit:], self.origins[self.ends[refit] - self.ends[0] :])


@dataclass(frozen=True)
class Mixing:
    """How a composite model weighs its parts: as `seeds` of one model, `equal`, `learnt`, the `best` so far, or `led`.

    A `led` mixture has two parts. The first serves alone until the second begins, and then gets `lead_share` wherever
    its fit is sure. `floor` applies to the mixture.
    """

    rule: Literal["seeds", "equal", "learnt", "best", "led"]
    lead_share: float = 0.0
    floor: float = 0.0


# Settings that several kinds have, each with its own default.
RefitEvery = Annotated[int, Field(ge=1, description="Periods between refits.")]
RefitGrowth = Annotated[
    float,
    Field(ge=0, le=1, description="Space refits by up to this share of a long window. 0 if you change `refit_every`."),
]
Seed = Annotated[int, Field(ge=0, lt=2**31, description="The random seed.")]
Scaled = Annotated[bool, Field(description="Scale to the estimator by its training ratio to squared returns.")]
Corrected = Annotated[bool, Field(description="Correct exp(log forecast) to a mean. False gives plain exp.")]
Lags = Annotated[
    tuple[PositiveInt, ...],
    AfterValidator(lambda lags: tuple(sorted(set(lags)))),
    Field(min_length=1, description="Lengths of the means, in periods."),
]
# What tables call the columns that are not named as they are. Those with no word are not data of their own.
INPUT_WORDS = {"return": "returns", "high": "ranges"}
INPUT_WORDS |= dict.fromkeys(["time", "single", "typical", "observed", "slot", "open", "low", "close"], "")
# The inputs of a model that learnt from other data before the study: from data of any date, or only from earlier years.
PRETRAINING, EARLIER_WEIGHTS = "pretraining", "pretraining on earlier years"


class Model(Settings):
    """A forecaster. Its fields are its settings, and it keeps no state outside its `Fit`."""

    family: ClassVar[str] = "other"
    # What a paper cites for it.
    cited_works: ClassVar[tuple[Work, ...]] = ()
    # After so many refits a built-in model starts afresh, so that late forecasts need no early fit. 0 is never.
    fresh_every: ClassVar[int] = 0
    trains_network: ClassVar[bool] = False
    # False for a model that only passes on other forecasts, which cannot be a part of another.
    has_own_fits: ClassVar[bool] = True
    # The harness takes the events' effects out of this model's history, and puts them back into its paths.
    leaves_events_to_harness: ClassVar[bool] = False
    # The setting `path` is relative to the study file.
    has_path: ClassVar[bool] = False
    refit_every: RefitEvery = 22
    refit_growth: RefitGrowth = 0.0
    floor: float = Field(FLOOR_SHARE, gt=0, le=1, description="The floor, as a share of the recent median variance.")

    @model_validator(mode="before")
    @classmethod
    def _refits_as_asked(cls, values: Any) -> Any:
        usual = cls.model_fields["refit_every"].default
        return values if values.get("refit_every", usual) == usual else {"refit_growth": 0.0, **values}

    @classmethod
    def described(cls) -> str:
        """The first line of its docstring."""
        return (cls.__doc__ or "").strip().partition("\n")[0]

    @property
    def stated_description(self) -> str:
        """What a report says that it is, with these settings."""
        return self.described()

    @property
    def pretraining_symbols(self) -> tuple[str, ...]:
        """The symbols of the assets that it was pretrained on, if they are known."""
        return ()

    @property
    def warmup(self) -> int:
        """Rows at the start of a history from which the model cannot forecast."""
        return 0

    def min_window(self, max_horizon: int) -> int:
        return self.warmup + max_horizon + 30

    def columns(self, available: Sequence[str]) -> list[str]:
        """The columns that the model needs. It receives only these, and only a change in these refits it."""
        return list(available)

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        """Those of its `columns` that it does not forecast from."""
        return ()

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        """What it forecasts from, given its columns. A predictor and a calendar keep their column's prefix."""
        used = [name for name in columns if name not in self.ignored_columns]
        return list(filter(None, (INPUT_WORDS.get(name, name) for name in sorted(used, key="variance".__ne__))))

    def without_input(self, name: str, among: Sequence[str]) -> "Model | None":
        """Without one of the study's predictors and calendars, which are named as columns. None if it is unused."""
        return None

    def without_each_term(self) -> "dict[str, Model]":
        """Without each of the terms that it takes from the asset itself, by the term's name."""
        return {}

    @property
    def longest_window(self) -> int | None:
        """The most periods of the study's window that it fits on."""
        return None

    @property
    def equation_form(self) -> str:
        """Words that set it apart, if its settings make it another equation than its kind's."""
        return ""

    def dependency_versions(self) -> list[str]:
        """Versions or digests of whatever its settings name, so that a change in those refits it."""
        return []

    def composed_of(self, others: Sequence[str]) -> "Composition | None":
        """For a model that mixes parts, in place of a walk of its own. `others` name the study's fitted models."""
        return None

    def fit(self, history: History, previous: Fit | None) -> Fit:
        """Fit on one window. `previous` is the last good fit, for a warm start."""
        return Fit()

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Variance paths, shape (len(origins), max_horizon). The row for origin t may use rows up to t."""
        raise NotImplementedError(f"{type(self).__name__} must define forecast(fit, history, origins)")

    def forecast_all(self, history: History, schedule: Schedule) -> Floats | None:
        """Optionally, the paths of a whole schedule at once: what `fit` and `forecast` would give, but faster."""
        return None

    def coefficients(self, history: History) -> list[Coefficient]:
        """The one-step equation fitted on all of `history`, for the table `coefficients`. No forecast uses it."""
        return []


class Composition(NamedTuple):
    """Each of the named `parts` is a model, or the name of one in the study."""

    parts: Mapping[str, Model | str]
    mixing: Mixing


class Classical(Model):
    """A textbook model of the estimator and the returns alone."""

    family = "classical"
    uses_returns: ClassVar[bool] = False
    fresh_every = 1

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        return () if self.uses_returns else ("return",)


class ExternalForecasts(Model):
    """Forecasts that were made elsewhere, and are read from the file at `path`."""

    has_own_fits = False
    has_path = True
    path: str = Field(description="A CSV, xlsx or parquet file, relative to the study file.")

    def min_window(self, max_horizon: int) -> int:
        return 1

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        return ["unknown"]

    def read(self, history: History, first_origin: int, labels: Mapping[str, str], required: Sequence[str]) -> Floats:
        """The forecasts of the study's target by origin and horizon, with NaN where there is none.

        `labels` name the series, by its asset and estimator. The file must have the `required` ones.
        """
        raise NotImplementedError


def core_columns(available: Sequence[str]) -> list[str]:
    return [name for name in CORE_COLUMNS if name in available]


def mean_correction(history: History, origins: Ints, fitted: Floats) -> Floats:
    """The training mean of realized over fitted for each step, which turns exp(log forecast) into a mean."""
    return winsorised_mean((history.labels[origins] / fitted).T)


def steady(values: Floats, step: float) -> Floats:
    """Values rounded to a tiny step, for an optimiser that would magnify the last bits of rescaled prices."""
    return np.round(values / step) * step


def estimator_ratio(history: History) -> float:
    """The training ratio that scales a model of returns to the estimator."""
    return float(winsorised_mean(history.variance) / winsorised_mean(history.returns**2))
