"""The pooled network's pretrained weights: their file, and their training by `volgrid train`.

Weights that were trained on later years would give a backtest knowledge of its future. So there is one set of weights,
a *vintage*, for each 1 January, and it is trained only on the outcomes before that date.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from volgrid.core.errors import VolgridError
from volgrid.core.files import atomic_path
from volgrid.core.progress import progress
from volgrid.core.times import Times
from volgrid.data.series import CORE_COLUMNS
from volgrid.models.base import History
from volgrid.models.panel import Panel
from volgrid.models.pooled.adam import BATCH_SIZE, MAX_PASSES, TrainingSettings, shuffled_batches, train_network
from volgrid.models.pooled.examples import SampleRequest, draw_examples, training_assets
from volgrid.models.pooled.network import WEIGHT_COUNT

SHIPPED_WEIGHTS = Path(__file__).with_name("weights.npz")
# The version of a file of weights. Raise it whenever the network's inputs or layers change.
FORMAT = 1

# Adam's largest learning rate and its weight decay. They are also the defaults of the model `pooled`.
LEARNING_RATE = 4e-3
WEIGHT_DECAY = 0.4
# For each of the network's spans of steps ahead, the share of the observed outcome in a label. The rest is the previous
# vintage's forecast, so that one year's crisis cannot dominate the next year's weights. Far steps have fewer
# independent outcomes, and get a smaller share.
LABEL_SHARES = np.array([0.7, 0.6, 0.55, 0.45, 0.4, 0.35, 0.3])
# A year gets a vintage only if it has this many examples, since fewer would allow only a few steps of training.
MIN_EXAMPLES = 20 * BATCH_SIZE
# A vintage uses at most this many examples, which bounds the memory.
MAX_EXAMPLES = 700_000
# At most this many examples come from one series, so that a few long series do not dominate.
MAX_EXAMPLES_PER_SERIES = 2000

# Users' files are smaller and have fewer columns than the training data. So the training panels are cut into groups of
# these sizes in turn, and an asset sees only the others of its group. Two in five assets are alone.
GROUP_SIZES = (60, *[1] * 35, 2, 3, 5, 10, *[1] * 35, 25)
# For the same reason, this share of the groups loses its `market`,
NO_MARKET_SHARE = 0.35
# this share of the series keeps only the columns that its estimator needs,
ESTIMATOR_ONLY_SHARE = 0.15
# and this further share loses its volume.
NO_VOLUME_SHARE = 0.1


@dataclass(frozen=True)
class Vintages:
    """The contents of a file of weights.

    Attributes
    ----------
    dates : ndarray of shape (vintages,)
        In ascending order. Each vintage was trained on labels that all ended before its date.
    weights : ndarray of shape (vintages, WEIGHT_COUNT)
    symbols : tuple of str
        The assets that the vintages were trained on. It is empty for a file from before release 0.5.
    """

    dates: Times
    weights: NDArray
    symbols: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as file:
                version = file["format"]
                symbols = tuple(map(str, file.get("symbols", ())))
                vintages = cls(file["dates"].astype("datetime64[us]"), file["weights"], symbols)
        except FileNotFoundError:
            raise VolgridError(f"there is no file {path}") from None
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile):
            raise VolgridError(f"{path} is not a file that `volgrid train` wrote") from None
        if version != FORMAT or vintages.weights.shape != (len(vintages.dates), WEIGHT_COUNT):
            raise VolgridError(f"{path} is for another release's network; run `volgrid train` again")
        return vintages

    def save(self, path: Path) -> None:
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            np.savez_compressed(
                file,
                format=FORMAT,
                dates=self.dates.astype("datetime64[D]"),
                weights=self.weights,
                symbols=np.array(self.symbols, dtype=str),
            )

    def latest_index(self, date: np.datetime64) -> int | None:
        """Return the index of the latest vintage that may be used on this date, or None before the first."""
        count = int(np.searchsorted(self.dates, date, side="right"))
        return count - 1 if count else None


def train_vintages(panels: Sequence[Panel], steps: int, seed: int = 0) -> Vintages:
    """Train a vintage for each 1 January that has enough examples, up to the first after the data.

    Each vintage starts from random weights, and takes at most `steps` steps.
    """
    years = np.concatenate([times[[0, -1]] for panel in panels for times in panel.times.values()]).astype("M8[Y]")
    dates = np.arange(years.min() + 1, years.max() + 2).astype("datetime64[us]")
    series_counts = [sum(len(training_assets(panel, date)) for panel in panels) for date in dates]
    requests = [
        SampleRequest(date, min(MAX_EXAMPLES // max(count, 1), MAX_EXAMPLES_PER_SERIES))
        for date, count in zip(dates, series_counts, strict=True)
    ]
    random = np.random.default_rng(seed)
    groups = [group for panel in panels for group in _random_groups(panel, random)]
    examples, samples = draw_examples(groups, requests, seed)
    trainable = [i for i, sample in enumerate(samples) if len(sample) >= MIN_EXAMPLES]
    if not trainable:
        raise VolgridError(
            f"training needs {MIN_EXAMPLES:,} examples, and these prices give {len(samples[-1]):,}. "
            f"A series gives one for each day beyond its first 60, up to {MAX_EXAMPLES_PER_SERIES:,}"
        )
    weights: list[NDArray] = []
    for i in progress("Training", trainable):
        # Each year has a generator of its own, so that adding later data leaves the earlier vintages as they are.
        random = np.random.default_rng([seed, dates[i].item().year])
        batches = shuffled_batches(samples[i], steps, MAX_PASSES, random)
        settings = TrainingSettings(LEARNING_RATE, WEIGHT_DECAY, weights[-1] if weights else None, LABEL_SHARES)
        weights.append(train_network(None, examples, batches, settings, random))
    return Vintages(dates[trainable], np.array(weights, np.float16))


def _random_groups(panel: Panel, random: np.random.Generator) -> Iterator[Panel]:
    """Split a panel into smaller panels with fewer columns, which resemble users' files."""
    assets = list(random.permutation(list(panel)))
    while assets:
        for size in GROUP_SIZES:
            members, assets = assets[:size], assets[size:]
            markets = dict.fromkeys(members) if random.random() < NO_MARKET_SHARE else panel.markets
            if members:
                histories = {asset: _drop_columns(panel[asset], random.random()) for asset in members}
                yield replace(panel, histories=histories, markets=markets)


def _drop_columns(history: History, draw: float) -> History:
    """Drop none of the columns, the volume, or all that the estimator can spare, by a uniform `draw` in [0, 1)."""
    names = set(history.columns)
    if draw <= ESTIMATOR_ONLY_SHARE + NO_VOLUME_SHARE:
        names.discard("volume")
    if draw < ESTIMATOR_ONLY_SHARE:
        # A file of realized measures may have no returns.
        core = [name for name in CORE_COLUMNS if name != "return" or history.estimator.kind != "realized"]
        names &= {*core, "close", *history.estimator.columns}
    return history.with_columns({name: values for name, values in history.columns.items() if name in names})
