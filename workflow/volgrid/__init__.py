"""Find which model forecasts an asset's volatility best, and what that model says about tomorrow.

Functions
---------
read           Read a price file into a DataFrame.
forecast       Forecast volatility, VaR and ES from the last bar. `plot_forecast` draws the same.
backtest       Compare models out of sample, and return `Results`.
covariance     Forecast the covariance matrix of several assets.
load           Open the `Results` of a finished run.

A model of your own extends `Model`, `PanelModel`, `Learner` or `Network`. It receives a `History`, and returns a `Fit`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from volgrid.core.errors import VolgridError, VolgridWarning
from volgrid.resources import VERSION as __version__

if TYPE_CHECKING:
    from volgrid.api.functions import backtest, covariance, forecast, plot_forecast, read
    from volgrid.models.base import Fit, History, Model, mean_correction
    from volgrid.models.learners import Learner
    from volgrid.models.networks.kinds import Network
    from volgrid.models.panel import Panel, PanelModel
    from volgrid.results.study_results import Results, load
    from volgrid.works import Work

__all__ = [
    "Fit",
    "History",
    "Learner",
    "Model",
    "Network",
    "Panel",
    "PanelModel",
    "Results",
    "VolgridError",
    "VolgridWarning",
    "Work",
    "__version__",
    "backtest",
    "covariance",
    "forecast",
    "load",
    "mean_correction",
    "plot_forecast",
    "read",
]

# Each name is imported from its module on first use, so that the command line does not wait for pandas to show help.
_MODULE_OF = {
    **dict.fromkeys(["backtest", "covariance", "forecast", "plot_forecast", "read"], "volgrid.api.functions"),
    **dict.fromkeys(["Results", "load"], "volgrid.results.study_results"),
    **dict.fromkeys(["Fit", "History", "Model", "mean_correction"], "volgrid.models.base"),
    **dict.fromkeys(["Panel", "PanelModel"], "volgrid.models.panel"),
    "Learner": "volgrid.models.learners",
    "Network": "volgrid.models.networks.kinds",
    "Work": "volgrid.works",
}


# A type checker that saw this function would accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'volgrid' has no attribute '{name}'")
        return getattr(import_module(_MODULE_OF[name]), name)


def __dir__() -> list[str]:
    return __all__
