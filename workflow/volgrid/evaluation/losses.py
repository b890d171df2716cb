"""The losses. One that is added to `LOSSES` appears in the tables, the page and the paper."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from volgrid.core.arrays import Floats
from volgrid.core.qlike import qlike
from volgrid.works import Work

PATTON = Work(
    "Patton, A. J.",
    2011,
    "Volatility forecast comparison using imperfect volatility proxies",
    "Journal of Econometrics",
    160,
    "246-256",
)


@dataclass(frozen=True)
class Loss:
    """`of` takes the realized values, the forecasts and the stand-ins for zeros, and gives a loss for each period.

    Their mean is reported, or with `is_root` its root. Under a loss that `is_robust`, a noisy but unbiased target
    ranks forecasts as the true variance would, so the tests may use it. One that `skips_zeros` has no value for
    a period whose realized value is zero.
    """

    label: str
    meaning: str
    of: Callable[[Floats, Floats, Floats], Floats]
    is_robust: bool = False
    is_root: bool = False
    in_variance_units: bool = False
    is_shown: bool = True
    skips_zeros: bool = False

    def mean(self, realized: Floats, forecast: Floats, stand_in: Floats) -> float:
        losses = self.of(realized, forecast, stand_in)
        mean = losses.mean() if len(losses) else np.nan
        return float(np.sqrt(mean) if self.is_root else mean)


def _squared(realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    return (realized - forecast) ** 2


def _absolute(realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    return np.abs(realized - forecast)


def _ratios(realized: Floats, forecast: Floats) -> Floats:
    """Only in the periods whose realized value is above zero."""
    return np.asarray(forecast[realized > 0] / realized[realized > 0])


def _relative(realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    return np.abs(_ratios(realized, forecast) - 1)


def patton(b: float, realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """The robust losses that are homogeneous, of degree b + 2. Half the MSE has b = 0, and QLIKE b = -2.

    As in QLIKE, `stand_in` replaces a zero only in the term that is the same for all models, if that is infinite.
    """
    if b == -2:
        return qlike(realized, forecast, stand_in)
    if b == -1:
        return np.asarray(forecast - realized + xlogy(realized, realized / forecast))
    own = np.where(realized > 0, realized, stand_in) if b < -2 else realized
    curve = (own ** (b + 2) - forecast ** (b + 2)) / (b + 2)
    return np.asarray((curve - forecast ** (b + 1) * (realized - forecast)) / (b + 1))


LOSSES = {
    "qlike": Loss("QLIKE", "The mean forecast error. Zero is perfect.", qlike, is_robust=True),
    "mse": Loss("MSE", "The mean squared error.", _squared, is_robust=True, is_shown=False),
    "rmse": Loss(
        "RMSE", "The root of the MSE, in variance per period.", _squared, is_root=True, in_variance_units=True
    ),
    "mae": Loss("MAE", "The mean absolute error, in variance per period.", _absolute, in_variance_units=True),
    "mape": Loss(
        "MAPE", "Mean absolute error as a multiple of the outcome. Calm days inflate it.", _relative, skips_zeros=True
    ),
    "mae_log": Loss("MAE of log variance", "", lambda y, f, _: np.abs(np.log(_ratios(y, f))), skips_zeros=True),
    "rmse_log": Loss(
        "RMSE of log variance", "", lambda y, f, _: np.log(_ratios(y, f)) ** 2, is_root=True, skips_zeros=True
    ),
}
# The definitions that match the values in the copper paper, and the QLIKE of its equation 16.
COPPER_LOSSES = {
    "half_mse": Loss("Half MSE", "", lambda y, f, _: (y - f) ** 2 / 2),
    "mape_of_forecast": Loss("MAPE (of the forecast)", "", lambda y, f, _: np.abs((y - f) / f)),
    "qlike_unnormalised": Loss("QLIKE (unnormalised)", "", lambda y, f, _: np.log(f) + y / f - 1),
}
ROBUST_LOSSES = [name for name, loss in LOSSES.items() if loss.is_robust]
RANKING_LOSSES = [name for name, loss in LOSSES.items() if not loss.is_root and not loss.skips_zeros]
SHOWN_LOSSES = [name for name, loss in LOSSES.items() if loss.is_shown]
LOSS_NAMES = {name: loss.label for name, loss in (LOSSES | COPPER_LOSSES).items()}
