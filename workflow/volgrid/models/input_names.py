"""The names of a model's inputs: the basic columns that it receives, and the words by which tables list its inputs."""

from collections.abc import Sequence

from volgrid.data.series import CORE_COLUMNS

# What tables call a column, where that is not its own name. A column with an empty word is not listed, since it only
# supports another: `low` goes with `high`, for instance, and `typical` is derived from `variance`.
INPUT_WORDS = {
    "return": "returns",
    "high": "ranges",
    **dict.fromkeys(["time", "single", "typical", "observed", "slot", "open", "low", "close"], ""),
}
# Listed among the inputs of a model that was pretrained on data of any date, which may include the test period.
PRETRAINING = "pretraining"
# Listed for a model whose pretrained weights come only from the years before each forecast.
PRETRAINING_ON_EARLIER_YEARS = "pretraining on earlier years"


def core_columns(available: Sequence[str]) -> list[str]:
    """Return the available columns that hold the times, the returns and the estimator, and no further data."""
    return [name for name in CORE_COLUMNS if name in available]
