"""Volatility forecasting studies: asset x estimator x horizon x model.

`read` gives the prices of a file, `forecast` tomorrow's volatility and risk, `backtest` a whole study in memory, and
`load` the results of a finished run.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from volgrid.core.errors import VolgridError, VolgridWarning
from volgrid.resources import VERSION as __version__

if TYPE_CHECKING:
    from volgrid.api.functions import backtest, covariance, forecast, plot_forecast, read
    from volgrid.results.study_results import Results, load

__all__ = [
    "Results",
    "VolgridError",
    "VolgridWarning",
    "__version__",
    "backtest",
    "covariance",
    "forecast",
    "load",
    "plot_forecast",
    "read",
]


def __getattr__(name: str) -> Any:
    """The functions load on first use, so that the command line's help and errors come quickly."""
    if name not in __all__:
        raise AttributeError(f"module 'volgrid' has no attribute '{name}'")
    return getattr(
        import_module("volgrid.results.study_results" if name in ("Results", "load") else "volgrid.api.functions"), name
    )


def __dir__() -> list[str]:
    return __all__
