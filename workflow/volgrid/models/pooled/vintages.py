"""Weights that were trained beforehand, one set for each date: their file, and their training."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from volgrid.core.errors import VolgridError
from volgrid.core.files import atomic
from volgrid.core.progress import progress
from volgrid.core.times import Times
from volgrid.data.series import CORE_COLUMNS
from volgrid.models.base import History
from volgrid.models.panel import Panel
from volgrid.models.pooled.examples import Draw, batches, drawn_examples, teachers
from volgrid.models.pooled.network import BATCH, SIZE, Lesson, trained

SHIPPED = Path(__file__).with_name("weights.npz")
# It changes whenever the network's inputs or layers do.
FORMAT = 1
MOST_PASSES, RATE, DECAY = 6, 4e-3, 0.4
# By span, the weight of a label beside the last vintage's forecast, so that one year's crisis cannot rule the next.
TRUST = np.array([0.7, 0.6, 0.55, 0.45, 0.4, 0.35, 0.3])
# A vintage is made once there are this many examples. They are at most so many, and so many for each series.
LEAST_EXAMPLES, MOST_EXAMPLES, MOST_OF_A_SERIES = 20 * BATCH, 700_000, 2000
# The network must serve files of every size, so it learns from its panels cut into groups of these sizes.
GROUP_SIZES = (60, *[1] * 35, 2, 3, 5, 10, *[1] * 35, 25)
# The shares of the groups that lose their `market`, and of the series that lose their volume, or all but their target.
WITHOUT_MARKET, WITHOUT_VOLUME, TARGET_ALONE = 0.35, 0.1, 0.15


@dataclass(frozen=True)
class Vintages:
    """Row i of `weights` was trained on labels that all ended before `dates[i]`.

    `symbols` names the assets that they were trained on. Files from before release 0.5 do not list them.
    """

    dates: Times
    weights: NDArray
    symbols: tuple[str, ...] = ()

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path, allow_pickle=False) as file:
                version, dates, weights = file["format"], file["dates"].astype("datetime64[us]"), file["weights"]
                symbols = tuple(map(str, file.get("symbols", ())))
        except FileNotFoundError:
            raise VolgridError(f"there is no file {path}") from None
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile):
            raise VolgridError(f"{path} is not a file that `volgrid train` wrote") from None
        if version != FORMAT or weights.shape != (len(dates), SIZE):
            raise VolgridError(f"{path} is for another release's network; run `volgrid train` again")
        return cls(dates, weights, symbols)

    def save(self, path: Path) -> None:
        with atomic(path) as temporary, temporary.open("wb") as file:
            dates, symbols = self.dates.astype("datetime64[D]"), np.array(self.symbols, dtype=str)
            np.savez_compressed(file, format=FORMAT, dates=dates, weights=self.weights, symbols=symbols)

    def latest(self, date: np.datetime64) -> int | None:
        """The last one that may be used on this date."""
        count = int(np.searchsorted(self.dates, date, side="right"))
        return count - 1 if count else None


def train_vintages(panels: Sequence[Panel], steps: int, seed: int = 0) -> Vintages:
    """One for each 1 January up to the first after the data, each trained afresh."""
    years = np.concatenate([times[[0, -1]] for panel in panels for times in panel.times.values()]).astype("M8[Y]")
    dates = np.arange(years.min() + 1, years.max() + 2).astype("datetime64[us]")
    counts = [sum(len(teachers(panel, date)) for panel in panels) for date in dates]
    draws = [Draw(d, min(MOST_EXAMPLES // max(n, 1), MOST_OF_A_SERIES)) for d, n in zip(dates, counts, strict=True)]
    random = np.random.default_rng(seed)
    examples, places = drawn_examples([group for panel in panels for group in _groups(panel, random)], draws, seed)
    made = [i for i, own in enumerate(places) if len(own) >= LEAST_EXAMPLES]
    if not made:
        raise VolgridError(
            f"training needs {LEAST_EXAMPLES:,} examples, and these prices give {len(places[-1]):,}. "
            f"A series gives one for each day beyond its first 60, up to {MOST_OF_A_SERIES:,}"
        )
    weights: list[NDArray] = []
    for i in progress("Training", made):
        random = np.random.default_rng([seed, dates[i].item().year])
        lesson = Lesson(RATE, DECAY, weights[-1] if weights else None, TRUST)
        weights.append(trained(None, examples, batches(places[i], steps, MOST_PASSES, random), lesson, random))
    return Vintages(dates[made], np.array(weights, np.float16))


def _groups(panel: Panel, random: np.random.Generator) -> Iterator[Panel]:
    """The panel as users' files might hold parts of it."""
    assets = list(random.permutation(list(panel)))
    while assets:
        for size in GROUP_SIZES:
            members, assets = assets[:size], assets[size:]
            markets = dict.fromkeys(members) if random.random() < WITHOUT_MARKET else panel.markets
            if members:
                yield replace(
                    panel, histories={a: _poorer(panel[a], random.random()) for a in members}, markets=markets
                )


def _poorer(history: History, lot: float) -> History:
    kept = [name for name in history.columns if name != "volume" or lot > TARGET_ALONE + WITHOUT_VOLUME]
    if lot < TARGET_ALONE:
        own = [name for name in CORE_COLUMNS if name != "return" or history.estimator.kind != "realized"]
        kept = [name for name in kept if name in (*own, "close", *history.estimator.columns)]
    return history.of({name: history.columns[name] for name in kept})
