"""What a ranking includes when models fail or assets are short. A series is one asset under one estimator."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from volgrid.evaluation.ranking import Losses

SERIES = ["asset", "estimator"]
# Of the median asset's span. Below it, an asset's noise would swamp the others in an equally weighted mean.
SHORT_SHARE = 0.2


def like_with_like(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the models that are compared, on the series that all of them completed.

    A failure costs its series, as long as more than half of the series remain. Otherwise the model with the most
    failures is left out, and so on. The benchmark has no failures, so it stays.
    """
    series, models = table.groupby(SERIES, sort=False).ngroup().to_numpy(), pd.factorize(table["model"], sort=True)[0]
    counts = np.zeros((series.max() + 1, models.max() + 1), dtype=int)
    np.add.at(counts, (series, models), 1)
    done = counts == counts.max(axis=1, keepdims=True)
    compared = np.ones(done.shape[1], dtype=bool)
    while done[:, compared].all(axis=1).mean() <= 0.5:
        compared[np.argmax(compared * (~done).sum(axis=0))] = False
    return table[compared[models] & done[series][:, compared].all(axis=1)]


def short_assets(slices: Sequence[Losses]) -> list[str]:
    """The assets too short to test alone, or far shorter than the rest. None, if that describes most assets."""
    spans: dict[str, float] = {}
    untestable = set()
    for piece in slices:
        days = (piece.times[-1] - piece.times[0]) / np.timedelta64(1, "D")
        spans[piece.asset] = max(spans.get(piece.asset, 0), days)
        if not piece.testable:
            untestable.add(piece.asset)
    typical = sorted(spans.values())[len(spans) // 2]
    short = [asset for asset, span in spans.items() if asset in untestable or span < SHORT_SHARE * typical]
    return short if 2 * len(short) <= len(spans) else []
