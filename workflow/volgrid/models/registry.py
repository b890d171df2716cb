"""The built-in models, by the name (the *kind*) under which a study lists them.

To add a model, add its class to `KINDS`. The commands, the manual's settings page and
tests/models/test_every_model.py all take it from there.
"""

from volgrid.models import arfima, arima, baselines, blend, combination, foundation, har, imported
from volgrid.models.base import Model
from volgrid.models.garch import aparch, egarch, figarch, garch_midas, garch_x, heavy, realized_garch, standard_garch
from volgrid.models.learners import boosting, named_learners, user_regressors
from volgrid.models.networks import architectures
from volgrid.models.pooled import pooled_model

# The kind against which the others are measured, unless a study names another.
BENCHMARK = "log_har"
# Where the tests show no better model, the first of these kinds that a study has is recommended.
DEFAULT_KINDS = ("pooled", "blend")
KINDS: dict[str, type[Model]] = {
    "blend": blend.Blend,
    "pooled": pooled_model.Pooled,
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
    "arfima": arfima.Arfima,
    "garch": standard_garch.Garch,
    "gjr_garch": standard_garch.GjrGarch,
    "egarch": egarch.Egarch,
    "figarch": figarch.Figarch,
    "aparch": aparch.Aparch,
    "garch_x": garch_x.GarchX,
    "realized_garch": realized_garch.RealizedGarch,
    "garch_midas": garch_midas.GarchMidas,
    "heavy": heavy.Heavy,
    "ridge": named_learners.Ridge,
    "lasso": named_learners.Lasso,
    "elastic_net": named_learners.ElasticNet,
    "random_forest": named_learners.RandomForest,
    "mlp": named_learners.Mlp,
    "regressor": user_regressors.Regressor,
    "boosting": boosting.Boosting,
    "ewma": baselines.Ewma,
    "no_change": baselines.NoChange,
    "rnn": architectures.Rnn,
    "lstm": architectures.Lstm,
    "gru": architectures.Gru,
    "cnn_lstm": architectures.CnnLstm,
    "transformer": architectures.Transformer,
    "patchtst": architectures.PatchTst,
    "foundation": foundation.Foundation,
    "combination": combination.Combination,
    "imported": imported.Imported,
}

# Nested models: each restricted kind, and the larger kinds that reduce to it when their extra coefficients are fixed.
# Such pairs get the Clark-West test by default. "in logs" is the `equation_form` of a HAR with `log: true`.
NESTED_KINDS = {
    "har": ("harq", "shar", "har_j", "har_x"),
    "log_har": ("leverage_har", "log_har_x", "harq in logs", "har_j in logs", "har_x in logs"),
    "garch": ("gjr_garch", "garch_x", "aparch"),
    "gjr_garch": ("aparch",),
}
