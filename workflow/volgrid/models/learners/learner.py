"""Any scikit-learn regressor as a direct forecaster of log variance, and the usual ones by name."""

import importlib
import json
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, PositiveInt, model_validator

from volgrid.core.arrays import Floats, Ints, ahead, trailing_mean
from volgrid.core.files import file_digest
from volgrid.core.settings import as_list
from volgrid.models.base import (
    Fit,
    History,
    Lags,
    Model,
    RefitEvery,
    RefitGrowth,
    Seed,
    core_columns,
    mean_correction,
    steady,
)
from volgrid.models.har import without_each_lag
from volgrid.models.information import ExogenousModel, PredictorFeatures, UseEvents, note_on
from volgrid.models.smoothing import between_knots, knots_for
from volgrid.works import Work

RIDGE = Work(
    "Hoerl, A. E. and Kennard, R. W.",
    1970,
    "Ridge regression: Biased estimation for nonorthogonal problems",
    "Technometrics",
    12,
    "55-67",
)
LASSO = Work(
    "Tibshirani, R.",
    1996,
    "Regression shrinkage and selection via the lasso",
    "Journal of the Royal Statistical Society, Series B",
    58,
    "267-288",
)
ELASTIC_NET = Work(
    "Zou, H. and Hastie, T.",
    2005,
    "Regularization and variable selection via the elastic net",
    "Journal of the Royal Statistical Society, Series B",
    67,
    "301-320",
)
BREIMAN = Work("Breiman, L.", 2001, "Random forests", "Machine Learning", 45, "5-32")

# Inputs and labels are rounded to this, or the last bits of rescaled prices would move a split or a search.
ROUNDING = 2.0**-14
# The window's rows go to two halves in turns of this many.
TURN = 63


@contextmanager
def repeatably() -> Iterator[None]:
    """On one thread, since sums over several differ in their last bits. A fixed budget of steps is no fault."""
    from sklearn.exceptions import ConvergenceWarning

    with _threads().limit(limits=1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        yield


@cache
def _threads() -> Any:
    import sklearn.ensemble  # noqa: F401  The controller sees only the libraries that are loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@dataclass(frozen=True)
class State:
    """`mean` and `spread` standardise the features. `trust` is the share of each step's log forecast that counts."""

    predictors: PredictorFeatures
    mean: Floats
    spread: Floats
    usual_level: float
    regressor: Any = None
    trust: Floats | float = 1.0
    corrections: Floats | float = 1.0


class Learner(ExogenousModel):
    """A regressor of the log ratio of variance to its longest recent mean, converted back without bias."""

    family = "learner"
    fresh_every = 1
    leaves_events_to_harness = True
    # One fit serves all steps.
    fits_steps_together: ClassVar[bool] = False
    # Its errors on the rows that it was fitted to are too small to correct it by.
    can_overfit: ClassVar[bool] = True

    refit_every: RefitEvery = 252
    refit_growth: RefitGrowth = 0.075
    lags: Lags = (1, 5, 22)
    use_events: UseEvents = True
    seed: Seed = 0

    def regressor(self, gap: int) -> Any:
        """A new one. Any rows that it holds out should begin `gap` after those that it trains on."""
        raise NotImplementedError

    @property
    def warmup(self) -> int:
        return self.lags[-1] - 1

    @property
    def ignored_columns(self) -> tuple[str, ...]:
        return ("return",)

    def min_window(self, max_horizon: int) -> int:
        return self.warmup + 6 * int(knots_for(max_horizon)[-1]) + 30

    def columns(self, available: Sequence[str]) -> list[str]:
        return [*core_columns(available), *self.chosen(available)]

    def without_each_term(self) -> dict[str, Model]:
        return without_each_lag(self, self.lags)

    def _level(self, history: History) -> Floats:
        return history.log(trailing_mean(history.variance, self.lags[-1]))

    def _features(self, history: History, predictors: PredictorFeatures) -> Floats:
        """The shorter means are relative to the level, so that trees can serve at a level that they never saw."""
        level = self._level(history)
        means = [history.log(trailing_mean(history.variance, lag)) - level for lag in self.lags[:-1]]
        return np.column_stack([*means, level, predictors.of(history, level)])

    def fit(self, history: History, previous: Fit | None) -> Fit:
        level, knots = self._level(history), knots_for(history.max_horizon)
        predictors, rows = (
            PredictorFeatures.fit(history, level, self.warmup),
            np.arange(self.warmup, len(history) - knots[-1]),
        )
        features = self._features(history, predictors)[rows]
        spread = features.std(axis=0)
        state = State(predictors, features.mean(axis=0), np.where(spread > 1e-9, spread, np.inf), level[rows].mean())
        x = _scores(state, features)
        y = steady(ahead(history.log_variance, knots[-1])[rows][:, knots - 1] - level[rows, None], ROUNDING)
        with repeatably():
            regressor = self._fitted(x, y, knots[-1])
            fitted = self._unseen(x, y, knots[-1]) if self.can_overfit else regressor.predict(x)
        state = replace(state, regressor=regressor)
        if self.can_overfit:
            state = replace(state, trust=_slopes(y + level[rows, None], fitted + level[rows, None]))
        corrections = mean_correction(history, rows, _paths(state, history, level[rows], fitted))
        return Fit(replace(state, corrections=corrections), note=note_on(history))

    def _fitted(self, x: Floats, y: Floats, gap: int) -> Any:
        from sklearn.multioutput import MultiOutputRegressor

        together = self.fits_steps_together and y.shape[1] > 1
        return (self.regressor(gap) if together else MultiOutputRegressor(self.regressor(gap))).fit(x, y)

    def _unseen(self, x: Floats, y: Floats, gap: int) -> Floats:
        """Each half of the rows, as a fit to the other half forecasts it."""
        is_first, fitted = np.arange(len(x)) // min(TURN, len(x) // 2) % 2 == 0, np.empty(y.shape)
        for half in (is_first, ~is_first):
            fitted[half] = self._fitted(x[~half], y[~half], gap).predict(x[half])
        return fitted

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        state: State = fit.state
        with repeatably():
            fitted = state.regressor.predict(_scores(state, self._features(history, state.predictors)[origins]))
        return _paths(state, history, self._level(history)[origins], fitted) * state.corrections


def _scores(state: State, features: Floats) -> Floats:
    return steady((features - state.mean) / state.spread, ROUNDING)


def _slopes(outcomes: Floats, forecasts: Floats) -> Floats:
    """Of each step's outcomes on its forecasts. Under 1, the forecasts move more than they should."""
    centred = forecasts - forecasts.mean(axis=0)
    return np.clip((centred * outcomes).mean(axis=0) / (centred.var(axis=0) + 1e-9), 0, 1)


def _paths(state: State, history: History, level: Floats, fitted: Floats) -> Floats:
    logs = state.usual_level + state.trust * (level[:, None] + fitted - state.usual_level)
    return np.exp(between_knots(logs, np.log(knots_for(history.max_horizon)), history.max_horizon))


def _later_blocks(gap: int) -> Any:
    """Validation on two blocks that follow their training rows."""
    from sklearn.model_selection import TimeSeriesSplit

    return TimeSeriesSplit(2, gap=int(gap))


class Lasso(Learner):
    """A linear learner that drops weak inputs."""

    cited_works = (LASSO,)
    can_overfit = False

    refit_every: RefitEvery = 126
    refit_growth: RefitGrowth = 0.05

    @property
    def lasso_share(self) -> float:
        return 1.0

    def regressor(self, gap: int) -> Any:
        from sklearn.linear_model import ElasticNetCV

        penalties = np.geomspace(1e-3, 1 / max(self.lasso_share, 0.1), 10)
        return ElasticNetCV(l1_ratio=self.lasso_share, alphas=penalties, cv=_later_blocks(gap))


class Ridge(Lasso):
    """A linear learner whose coefficients are shrunk."""

    cited_works = (RIDGE,)

    @property
    def lasso_share(self) -> float:
        return 0.0


class ElasticNet(Lasso):
    """A linear learner with the penalties of both ridge and lasso."""

    cited_works = (ELASTIC_NET,)

    l1_ratio: float = Field(0.5, ge=0, le=1, description="The lasso's share of the penalty.")

    @property
    def lasso_share(self) -> float:
        return self.l1_ratio


class RandomForest(Learner):
    """The mean of trees that are grown on random samples."""

    cited_works = (BREIMAN,)
    fits_steps_together = True

    trees: int = Field(50, ge=1, le=5000, description="The number of trees.")
    min_leaf: int = Field(20, ge=1, description="The fewest examples in a leaf.")

    def regressor(self, gap: int) -> Any:
        from sklearn.ensemble import RandomForestRegressor

        sampling = {"max_features": 0.67, "max_samples": 0.5, "random_state": self.seed}
        return RandomForestRegressor(self.trees, min_samples_leaf=self.min_leaf, **sampling)


class Mlp(Learner):
    """A small feed-forward network on the HAR terms."""

    fits_steps_together = True
    can_overfit = False

    units: Annotated[tuple[PositiveInt, ...], BeforeValidator(as_list)] = Field(
        (8,), min_length=1, description="The sizes of the hidden layers."
    )

    def regressor(self, gap: int) -> Any:
        from sklearn.model_selection import GridSearchCV
        from sklearn.neural_network import MLPRegressor

        network = MLPRegressor(
            hidden_layer_sizes=self.units, activation="tanh", solver="lbfgs", max_iter=50, random_state=self.seed
        )
        return GridSearchCV(network, {"alpha": [3, 30]}, scoring="neg_mean_squared_error", cv=_later_blocks(gap))


def is_regressor(candidate: object) -> bool:
    """Of a class or an object."""
    return all(hasattr(candidate, method) for method in ("fit", "predict", "get_params"))


def _as_meant(value: object) -> object:
    """A command gives every value as text, and YAML takes 1e-3 for text."""
    with suppress(TypeError, ValueError):
        return json.loads(value.lower().replace("none", "null")) if isinstance(value, str) else value
    return value


class Regressor(Learner):
    """Any scikit-learn regressor. `kind: "sklearn.svm:SVR"` is short for this, with its options as further keys."""

    source: str = Field("sklearn.linear_model:LinearRegression", description="The class, as `module:Class`.")
    options: dict[str, Annotated[Any, BeforeValidator(_as_meant)]] = Field(
        {}, description="The class's own parameters."
    )

    def __hash__(self) -> int:
        return hash(repr(self))

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        from sklearn.base import is_classifier

        if is_classifier(self.regressor(0)):
            raise ValueError("this is a classifier; a variance needs a regressor")
        return self

    def prototype(self) -> Any:
        module, _, name = self.source.partition(":")
        try:
            kind = getattr(importlib.import_module(module), name, None)
        except (ImportError, TypeError) as error:
            raise ValueError(
                f"{module} cannot be imported ({error}); a file of your own is written file.py:Class"
            ) from None
        if not (isinstance(kind, type) and is_regressor(kind)):
            raise ValueError(f"{module} has no scikit-learn regressor {name}")
        try:
            return kind(**self.options)
        except TypeError as error:
            raise ValueError(str(error)) from None

    def regressor(self, gap: int) -> Any:
        from sklearn.base import clone

        new = clone(self.prototype())
        unseeded = [key for key, value in new.get_params().items() if key.endswith("random_state") and value is None]
        return new.set_params(**dict.fromkeys(unseeded, self.seed))

    @property
    def source_file(self) -> str:
        """The file that defines the regressor's class."""
        return str(sys.modules[type(self.prototype()).__module__].__file__)

    def dependency_versions(self) -> list[str]:
        library = sys.modules[type(self.prototype()).__module__.partition(".")[0]]
        return [str(getattr(library, "__version__", "")), file_digest(Path(self.source_file))]


class GivenRegressor(Regressor):
    """A regressor that was passed as an object. The object itself is never fitted."""

    given: Annotated[Any, PlainSerializer(lambda given: " ".join(repr(given).split()))]

    def prototype(self) -> Any:
        from sklearn.base import clone

        return clone(self.given).set_params(**self.options)
