"""The contract of a forecasting model: the class that it extends, what it receives and what it returns.

A model extends `Model`. The walk-forward harness in `volgrid.engine` calls its `fit` with a `History` and gets a
`Fit`, which it passes to `forecast`. docs/own-models.md shows how to use your own model in a study.
The functions at the end are steps that many models' fits share.

All variances are squared log returns per period. An *origin* is the last period that a forecast may use, and a *path*
is the forecasts for the steps 1 to `max_horizon` after one origin.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from volgrid.core.arrays import Flags, Floats, Ints, future_windows
from volgrid.core.errors import VolgridError
from volgrid.core.winsorising import winsorised_mean
from volgrid.data.estimators import OHLC, Estimator, Periods, garman_klass, overnight_return, parkinson, squared_return
from volgrid.data.events import EVENT_PREFIX, unpack_marks
from volgrid.data.series import FLOOR_SHARE
from volgrid.models.hooks import ModelHooks
from volgrid.models.setting_types import RefitEvery, RefitGrowth
from volgrid.works import Work

# The measures of variance that come from intraday returns, and that a model may use beside its estimator.
REALIZED_MEASURES = ("realized", "bipower", "downside")
# The measures of variance that are computed from prices: the columns that each needs, and its formula.
PRICE_MEASURES = {
    "close": (("return",), squared_return),
    "overnight": (("open",), lambda periods: overnight_return(periods) ** 2),
    "parkinson": (("high", "low"), parkinson),
    "garman_klass": (OHLC, garman_klass),
}
# The smallest training window has this many origins with known outcomes, enough for a regression on a few terms.
MIN_TRAINING_ORIGINS = 30


class History:
    """One asset's consecutive periods, oldest first.

    The harness decides where a history starts and ends. `len(history)` is its number of periods, called n below, and
    `history[start:stop]` is the history of those rows.

    Parameters
    ----------
    periods : DataFrame or mapping of str to array
        The columns, each of length n. docs/own-models.md lists them. Among them are `variance`; `single`, which is
        one period's own variance even where the estimator is a rolling one; and `typical`, the median positive
        variance of the last 250 periods.
    estimator : Estimator
        The measure of variance that is to be forecast. Its `kind` is a name such as "parkinson", and its `window`
        is the number of periods that one value spans.
    max_horizon : int
        The number of steps in a path.
    floor_share : float, optional
        The floor, as a share of the column `typical`.

    Attributes
    ----------
    columns : dict of str to ndarray
        The columns by name.
    frame : DataFrame
        The same columns as a table.
    variance : ndarray of shape (n,)
        The estimator's value in each period, in squared log returns per period. It can be zero.
    returns : ndarray of shape (n,)
        Close-to-close log returns, not in percent. Reading them raises `VolgridError` if the asset has no prices.
    floor : ndarray of shape (n,)
        The lowest value that a forecast from each origin may take, in the units of `variance`.
    log_variance : ndarray of shape (n,)
        log(max(variance, floor)).
    labels : ndarray of shape (n, max_horizon)
        Row t holds the variance at t+1 to t+max_horizon, and NaN where that lies beyond the history. Use it in `fit`
        only, since in `forecast` it holds the outcomes that are to be forecast.
    slots : ndarray of shape (n,)
        Each period's weekday, or its hour of the session, as an integer.
    measures : dict of str to ndarray of shape (n,)
        Every one-period measure of variance that the columns allow, with NaN where a period lacks it.

    Examples
    --------
    >>> from volgrid import History
    >>> from volgrid.data.estimators import Estimator
    >>> periods = {"variance": [1e-4, 4e-4, 0.0], "typical": [2e-4, 2e-4, 2e-4]}
    >>> history = History(periods, Estimator(kind="close"), max_horizon=2)
    >>> len(history), len(history[:2])
    (3, 2)
    >>> history.labels.tolist()
    [[0.0004, 0.0], [0.0, nan], [nan, nan]]

    The zero is raised to the floor, a tenth of the typical variance, before its logarithm is taken.

    >>> history.log_variance.round(2).tolist()
    [-9.21, -7.82, -10.82]
    """

    def __init__(self, periods: Periods, estimator: Estimator, max_horizon: int, floor_share: float = FLOOR_SHARE):
        self.columns = {str(name): np.asarray(values) for name, values in periods.items()}
        self.estimator = estimator
        self.max_horizon = max_horizon
        self.floor_share = floor_share

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, rows: slice) -> "History":
        return self.with_columns({name: values[rows] for name, values in self.columns.items()})

    def with_columns(self, periods: Periods) -> "History":
        """Return a history of these columns, with the same estimator, horizon and floor share."""
        return History(periods, self.estimator, self.max_horizon, self.floor_share)

    @property
    def distinct_columns(self) -> list[str]:
        """The columns' names, leaving out a realized measure that is the estimator, since `variance` repeats it."""
        repeated = self.estimator.columns if self.estimator.kind == "realized" else ()
        return [name for name in self.columns if name not in repeated]

    def column(self, name: str) -> Floats:
        """Return one column of `frame` as an array."""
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
        return self.columns["slot"]

    @cached_property
    def floor(self) -> Floats:
        return self.floor_share * self.column("typical")

    @cached_property
    def log_variance(self) -> Floats:
        return self.log(self.variance)

    @cached_property
    def labels(self) -> Floats:
        return future_windows(self.variance, self.max_horizon)

    @cached_property
    def measures(self) -> dict[str, Floats]:
        realized = {name: self.column(name) for name in REALIZED_MEASURES if name in self.columns}
        return realized | {
            name: formula(self.columns)
            for name, (required, formula) in PRICE_MEASURES.items()
            if set(required) <= set(self.columns)
        }

    def events(self, name: str) -> Flags:
        """Return which periods are known in advance to hold an event.

        Parameters
        ----------
        name : str
            The name of one of the study's event calendars.

        Returns
        -------
        ndarray of bool, of shape (n, 1 + max_horizon)
            Entry [t, h] says whether it was known at t that an event falls in period t+h.
        """
        return unpack_marks(self.columns[EVENT_PREFIX + name], self.max_horizon)

    def log(self, values: Floats) -> Floats:
        """Return log(max(values, floor)) for an array of shape (n,) that holds one variance for each period."""
        return np.log(np.maximum(values, self.floor))


@dataclass(frozen=True)
class Fit:
    """The result of fitting a model on one training window.

    Attributes
    ----------
    state : object, optional
        Everything that the model learnt, in any form. Only the model reads it. If it can be pickled, a run on newer
        data continues from the last fit.
    parameters : dict of str to float, optional
        Named estimates, for `tables/parameters.csv`.
    converged : bool, default True
        False makes the harness keep the last fit that did converge, if there is one, and count the failure.
    curves : dict of str to list, optional
        A network's "training" and "validation" losses, each as nested lists of shape (epochs, max_horizon).
    note : str, optional
        A sentence about this fit, which the tables show to the user.
    is_reliable : bool, default True
        False says that the window had too little to learn from. If the model is the first part of a mixture
        with fixed weights, as the network of `pooled` is, its forecasts from this fit then get no weight.
    is_pretrained : bool, default False
        True says that the fit started from weights that were trained before the study.

    Examples
    --------
    >>> from volgrid import Fit
    >>> fit = Fit(state=1.5e-4, parameters={"mean": 1.5e-4})
    >>> fit.state, fit.converged
    (0.00015, True)
    """

    state: Any = None
    parameters: dict[str, float] = field(default_factory=dict)
    converged: bool = True
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    note: str = ""
    is_reliable: bool = True
    is_pretrained: bool = False


class Model(ModelHooks):
    """A forecaster of one asset's variance.

    A subclass defines `forecast`, and `fit` if it has anything to estimate. Its annotated attributes are its settings,
    which a study file or the constructor can give. A model is immutable, and keeps all that it learns in its `Fit`.
    Reports describe it by the first line of its docstring.

    Pass an object to `volgrid.backtest`, or name the class in a study file as ``kind: "file.py:Class"``.
    docs/own-models.md has complete examples.

    Parameters
    ----------
    refit_every : int, default 22
        The number of periods between refits. Between them the model still sees each new period.
    refit_growth : float, default 0
        In a long window, the gap between refits may grow to this share of the window's length.
    floor : float, default 0.1
        The lowest forecast, as a share of the median positive variance of the last 250 periods.

    Attributes
    ----------
    family : str
        A class attribute that names the model's group. "network" gives its jobs the resources of a neural network.
    cited_works : tuple of Work
        A class attribute with the sources that a paper cites for the model.

    Examples
    --------
    This model forecasts the mean variance of the last few periods, at every step.

    >>> import numpy as np
    >>> import volgrid
    >>> from arch.data import sp500
    >>> class RecentMean(volgrid.Model):
    ...     '''The mean of the recent variances.'''
    ...
    ...     periods: int = 10
    ...
    ...     def forecast(self, fit, history, origins):
    ...         means = history.frame["variance"].rolling(self.periods, min_periods=1).mean().to_numpy()
    ...         return np.repeat(means[origins, None], history.max_horizon, axis=1)
    >>> outlook = volgrid.forecast(sp500.load().tail(1000), RecentMean(periods=22), horizons=[1])
    >>> outlook["model"].unique().tolist()
    ['recent_mean']
    """

    family: ClassVar[str] = "other"
    cited_works: ClassVar[tuple[Work, ...]] = ()

    refit_every: RefitEvery = 22
    refit_growth: RefitGrowth = 0.0
    floor: float = Field(
        default=FLOOR_SHARE, gt=0, le=1, description="The floor, as a share of the recent median variance."
    )

    @model_validator(mode="before")
    @classmethod
    def _keep_a_chosen_refit_interval(cls, values: Any) -> Any:
        """A user who changes `refit_every` gets exactly that interval, unless they also set `refit_growth`."""
        default = cls.model_fields["refit_every"].default
        return values if values.get("refit_every", default) == default else {"refit_growth": 0.0, **values}

    def fit(self, history: History, previous: Fit | None) -> Fit:
        """Estimate the model on one training window. The default estimates nothing.

        Parameters
        ----------
        history : History
            The training window. All of it may be used.
        previous : Fit or None
            The last fit that converged, for a warm start, or None if there is none.

        Returns
        -------
        Fit
        """
        return Fit()

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        """Forecast the conditional mean of the estimator at every step from each origin.

        Parameters
        ----------
        fit : Fit
            What `fit` returned.
        history : History
            The training window, extended to the last origin. The path from origin t may use only the rows up to t.
        origins : ndarray of int
            Row numbers of `history`, in ascending order. Some may lie inside the training window.

        Returns
        -------
        ndarray of shape (len(origins), history.max_horizon)
            Variances, in squared log returns per period. Entry [i, h - 1] is for the period origins[i] + h.
        """
        raise NotImplementedError(f"{type(self).__name__} must define forecast(fit, history, origins)")

    @property
    def warmup(self) -> int:
        """The number of rows at the start of a history that cannot be origins, because they lack enough lags."""
        return 0

    def min_window(self, max_horizon: int) -> int:
        """Return the fewest periods that a training window must have."""
        return self.warmup + max_horizon + MIN_TRAINING_ORIGINS

    def columns(self, available: Sequence[str]) -> list[str]:
        """Return the names of the columns that the model needs, by default all that are `available`.

        Its histories hold only these, and a change in any other column does not refit it.
        """
        return list(available)


def mean_correction(history: History, origins: Ints, fitted: Floats) -> Floats:
    """Return the factors that turn forecasts of a median or of a logarithm into forecasts of the mean.

    The factor of a step is the mean of outcome / forecast over the origins whose outcome is known. That mean is
    winsorised, so that one crash cannot dominate it.

    Parameters
    ----------
    history : History
        The training window.
    origins : ndarray of int
        The rows from which the forecasts were made.
    fitted : ndarray of shape (len(origins), max_horizon), or (len(origins), 1) for flat paths
        The uncorrected forecasts of the variance, such as exp(forecast of the log variance).

    Returns
    -------
    ndarray of shape (max_horizon,)
        Multiply later paths by these factors.
    """
    return winsorised_mean((history.labels[origins] / fitted).T)


def in_sample_correction(model: Model, uncorrected: Fit, history: History) -> Floats:
    """Return the `mean_correction` of a fit's forecasts from every origin of its training window, `history`."""
    origins = np.arange(model.warmup, len(history))
    return mean_correction(history, origins, model.forecast(uncorrected, history, origins))


def round_to_step(values: Floats, step: float) -> Floats:
    """Round to the nearest multiple of `step`, which should be a small power of two.

    When a dividend rescales all earlier prices, their returns change in the last bits. An optimiser or a tree can
    magnify that into a different forecast, so models round their inputs first.
    """
    return np.round(values / step) * step


def estimator_ratio(history: History) -> float:
    """Return mean(estimator) / mean(squared return) over a training window, with both means winsorised.

    A model of close-to-close returns multiplies its variances by this ratio to forecast the estimator, which may
    leave out the overnight move, for instance.
    """
    return float(winsorised_mean(history.variance) / winsorised_mean(history.returns**2))
