"""The model kinds."""

from volgrid.errors import VolgridError
from volgrid.models import arima, blend, combining, garch, har, imported, naive, realized_garch
from volgrid.models.base import Model
from volgrid.models.networks import kinds as networks
from volgrid.models.plugins import plugin_class, plugin_file
from volgrid.settings import unknown

BENCHMARK = "log_har"
KINDS: dict[str, type[Model]] = {
    "blend": blend.Blend,
    "log_har": har.LogHar,
    "har": har.Har,
    "har_wls": har.WeightedHar,
    "leverage_har": har.LeverageHar,
    "harq": har.HarQ,
    "shar": har.SemivarianceHar,
    "arima": arima.Arima,
    "garch": garch.Garch,
    "gjr_garch": garch.GjrGarch,
    "realized_garch": realized_garch.RealizedGarch,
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
