"""The built-in models, by the name (the *kind*) under which a study lists them.

To add a model, add its class to `KINDS`. The commands, the manual's settings page and
tests/models/test_every_model.py all take it from there.
"""

from volgrid.models import arima, baselines, blend, combination, har, imported
from volgrid.models.arfima import Arfima
from volgrid.models.base import Model
from volgrid.models.foundation import Foundation
from volgrid.models.garch.aparch import Aparch
from volgrid.models.garch.egarch import Egarch
from volgrid.models.garch.figarch import Figarch
from volgrid.models.garch.garch_midas import GarchMidas
from volgrid.models.garch.garch_x import GarchX
from volgrid.models.garch.heavy import Heavy
from volgrid.models.garch.realized_garch import RealizedGarch
from volgrid.models.garch.standard_garch import Garch, GjrGarch
from volgrid.models.learners.boosting import Boosting
from volgrid.models.learners.named_learners import ElasticNet, Lasso, Mlp, RandomForest, Ridge
from volgrid.models.learners.user_regressors import Regressor
from volgrid.models.networks import architectures
from volgrid.models.pooled.pooled_model import Pooled

# The kind against which the others are measured, unless a study names another.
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
    "garch": Garch,
    "gjr_garch": GjrGarch,
    "egarch": Egarch,
    "figarch": Figarch,
    "aparch": Aparch,
    "garch_x": GarchX,
    "realized_garch": RealizedGarch,
    "garch_midas": GarchMidas,
    "heavy": Heavy,
    "ridge": Ridge,
    "lasso": Lasso,
    "elastic_net": ElasticNet,
    "random_forest": RandomForest,
    "mlp": Mlp,
    "regressor": Regressor,
    "boosting": Boosting,
    "ewma": baselines.Ewma,
    "no_change": baselines.NoChange,
    "rnn": architectures.Rnn,
    "lstm": architectures.Lstm,
    "gru": architectures.Gru,
    "cnn_lstm": architectures.CnnLstm,
    "transformer": architectures.Transformer,
    "patchtst": architectures.PatchTst,
    "foundation": Foundation,
    "combination": combination.Combination,
    "imported": imported.Imported,
}

# Nested models: each restricted kind, and the larger kinds that reduce to it when their extra coefficients are fixed.
# The tests of equal accuracy treat such pairs specially. "in logs" is the `equation_form` of a HAR with `log: true`.
NESTED_KINDS = {
    "har": ("harq", "shar", "har_j", "har_x"),
    "log_har": ("leverage_har", "log_har_x", "harq in logs", "har_j in logs", "har_x in logs"),
    "garch": ("gjr_garch", "garch_x", "aparch"),
    "gjr_garch": ("aparch",),
}
