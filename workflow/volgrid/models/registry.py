"""The model kinds."""

from volgrid.models import arima, baselines, blend, combination, har, imported
from volgrid.models.arfima import Arfima
from volgrid.models.base import Model
from volgrid.models.foundation import Foundation
from volgrid.models.garch import textbook
from volgrid.models.garch.garch_midas import GarchMidas
from volgrid.models.garch.garch_x import GarchX
from volgrid.models.garch.heavy import Heavy
from volgrid.models.garch.realized_garch import RealizedGarch
from volgrid.models.learners import learner
from volgrid.models.learners.boosting import Boosting
from volgrid.models.networks import kinds as networks
from volgrid.models.pooled.pooled_model import Pooled

BENCHMARK = "log_har"
# Where the tests show no better model, the first of these kinds that a study has is recommended.
DEFAULT_KINDS = ("pooled", "blend")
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
    "har_x": har.HarX,
    "log_har_x": har.LogHarX,
    "arima": arima.Arima,
    "arfima": Arfima,
    "garch": textbook.Garch,
    "gjr_garch": textbook.GjrGarch,
    "egarch": textbook.Egarch,
    "figarch": textbook.Figarch,
    "aparch": textbook.Aparch,
    "garch_x": GarchX,
    "realized_garch": RealizedGarch,
    "garch_midas": GarchMidas,
    "heavy": Heavy,
    "ridge": learner.Ridge,
    "lasso": learner.Lasso,
    "elastic_net": learner.ElasticNet,
    "random_forest": learner.RandomForest,
    "mlp": learner.Mlp,
    "regressor": learner.Regressor,
    "boosting": Boosting,
    "ewma": baselines.Ewma,
    "no_change": baselines.NoChange,
    "rnn": networks.Rnn,
    "lstm": networks.Lstm,
    "gru": networks.Gru,
    "cnn_lstm": networks.CnnLstm,
    "transformer": networks.Transformer,
    "patchtst": networks.PatchTst,
    "foundation": Foundation,
    "combination": combination.Combination,
    "imported": imported.Imported,
}

# Each small kind, and the kinds that become it when their extra coefficients are fixed.
NESTED_KINDS = {
    "har": ("harq", "shar", "har_j", "har_x"),
    "log_har": ("leverage_har", "log_har_x", "harq in logs", "har_j in logs", "har_x in logs"),
    "garch": ("gjr_garch", "garch_x", "aparch"),
    "gjr_garch": ("aparch",),
}
