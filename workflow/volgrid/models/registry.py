"""The model kinds."""

from volgrid.errors import VolgridError
from volgrid.models import (
    aparch,
    arima,
    blend,
    boosting,
    combining,
    egarch,
    figarch,
    garch,
    garch_x,
    har,
    har_x,
    imported,
    naive,
    realized_garch,
)
from volgrid.models.base import Model
from volgrid.models.networks import kinds as networks
from volgrid.models.plugins import plugin_class, plugin_file
from volgrid.models.pooled import Pooled
from volgrid.settings import unknown

BENCHMARK = "log_har"
KINDS: dict[str, type[Model]] = {
    "blend": blend.Blend,
    "pooled": Pooled,
    "log_har": har.LogHar,
    "har": har.Har,
    "har_wls": har.WeightedHar,
    "leverage_har": har.LeverageHar,
    "harq": har.HarQ,
    "shar": har.SemivarianceHar,
    "har_j": har.JumpHar,
    "char": har.ContinuousHar,
    "har_x": har_x.HarX,
    "log_har_x": har_x.LogHarX,
    "arima": arima.Arima,
    "garch": garch.Garch,
    "gjr_garch": garch.GjrGarch,
    "egarch": egarch.Egarch,
    "figarch": figarch.Figarch,
    "aparch": aparch.Aparch,
    "garch_x": garch_x.GarchX,
    "realized_garch": realized_garch.RealizedGarch,
    "boosting": boosting.Boosting,
    "ewma": naive.Ewma,
    "no_change": naive.NoChange,
    "rnn": networks.Rnn,
    "lstm": networks.Lstm,
    "gru": networks.Gru,
    "cnn_lstm": networks.CnnLstm,
    "transformer": networks.Transformer,
    "patchtst": networks.PatchTst,
    "combination": combining.Combination,
    "imported": imported.Imported,
}


def model_class(kind: str) -> type[Model]:
    if plugin_file(kind):
        return plugin_class(kind)
    if kind not in KINDS:
        raise VolgridError(unknown("model kind", kind, KINDS) + " (your own is written as file.py:Class)")
    return KINDS[kind]
