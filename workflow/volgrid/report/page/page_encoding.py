"""Encodes tables and charts compactly, as the JSON that the report page carries and `templates/payloads.js` decodes.

Numbers are rounded, long charts are thinned to fewer points, lines are stored as differences, and the JSON is
gzipped into base64.
"""

import base64
import gzip
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from volgrid.core.arrays import Floats, Ints
from volgrid.core.times import show_time
from volgrid.report.page.charts import Chart
from volgrid.report.table_writing import is_numeric

# A middle level of gzip, which trades a slightly larger page for a faster report.
GZIP_LEVEL = 5
# A table's number keeps at least this many significant digits, as the manual promises of a downloaded table.
TABLE_DIGITS = 6
# It also keeps at least this many decimals, one more than the page prints in a column of fixed decimals.
MIN_TABLE_DECIMALS = 5
# With more decimals than this, the power of ten that rounds a tiny number would overflow.
MAX_TABLE_DECIMALS = 300
# A number this close to its rounded value, in units of the last digit, is stored whole. Most such numbers are short
# already, and for the rest floating-point error could hide on which side of the rounded value they lie.
STORED_WHOLE_WITHIN_UNITS = 1e-4
# A thinned chart keeps up to this many of its latest points without gaps, which is about a year of trading days.
MAX_RECENT_POINTS = 250
# The latest points take no more than this share of all points, so that most are left for the earlier dates.
MAX_RECENT_SHARE = 0.25


def compress(content: bytes) -> str:
    """Return the content gzipped, as base64. The same content always gives the same text."""
    return base64.b64encode(gzip.compress(content, compresslevel=GZIP_LEVEL, mtime=0)).decode()


def compress_json(value: object) -> str:
    return compress(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def json_values(column: pd.Series) -> np.ndarray:
    """Convert a table's column to objects that JSON can hold: short numbers, flags, text, and None for a blank."""
    if not is_numeric(column):
        # A blank has the code -1, and so gets the None at the end.
        codes, distinct = pd.factorize(column)
        texts = [value if isinstance(value, bool) else show_time(value) or None for value in distinct.tolist()]
        return np.array([*texts, None], dtype=object)[codes]
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    is_finite = np.isfinite(numbers)
    sizes = np.abs(np.where(is_finite & (numbers != 0), numbers, 1))
    scale = 10.0 ** np.clip(TABLE_DIGITS - 1 - np.floor(np.log10(sizes)), MIN_TABLE_DECIMALS, MAX_TABLE_DECIMALS)
    scaled = np.where(is_finite, numbers, 0) * scale
    rounded = np.round(scaled)
    is_stored_whole = np.abs(scaled - rounded) <= STORED_WHOLE_WITHIN_UNITS
    # The page rounds again: 0.1234499 must not become 0.123450 here and then 0.1235 there. So a last digit of 0 or 5
    # that arose from rounding is moved one unit towards the exact value.
    rounded += np.where(rounded % 5 == 0, np.sign(scaled - rounded), 0)
    # Adding zero turns -0.0, which the browser would print with its sign, into 0.0.
    stored = np.where(is_stored_whole, numbers, rounded / scale) + 0.0
    return np.where(is_finite, stored.astype(object), np.array(None))


def delta_encode(values: Floats | Ints, decimals: int = 0) -> list[Any]:
    """Return each value less the finite value before it, in units of the last decimal, and None for a blank.

    With one decimal, [20.1, 20.3, NaN, 20.2] becomes [201, 2, None, -1]. Such small integers compress well.
    """
    is_finite = np.isfinite(values)
    deltas = np.full(len(values), None, dtype=object)
    deltas[is_finite] = np.diff(np.round(values[is_finite] * 10.0**decimals).astype(np.int64), prepend=0)
    return list(deltas.tolist())


def thinned_indices(chart: Chart, max_points: int) -> Ints:
    """Choose about `max_points` of a dated chart's points, in order, so that its peaks and troughs stay visible.

    The first point, the start of the test period, every VaR breach and the latest points are all kept. The earlier
    points are cut into equal blocks, and each block keeps its extremes.
    """
    length = len(chart.x)
    if length <= max_points or not chart.is_dated:
        return np.arange(length)
    recent_points = min(MAX_RECENT_POINTS, int(MAX_RECENT_SHARE * max_points))
    earlier_points = length - recent_points

    lines = list((chart.models or chart.outcomes).values())
    highest = np.fmax.reduce(lines)
    lowest = np.fmin.reduce(lines)
    # Each block keeps the point at which each series of `criteria` is highest.
    if chart.outcomes:
        criteria = [sign * line for line in chart.outcomes.values() for sign in (1, -1)]
        criteria.append(np.fmax(np.abs(highest), np.abs(lowest)))
    else:
        criteria = [highest, -lowest]

    block_length = math.ceil(earlier_points * len(criteria) / (max_points - recent_points))
    block_starts = np.arange(0, earlier_points, block_length)
    blocks = (block_starts[:, None] + np.arange(block_length)).clip(max=length - 1)
    extremes = [block_starts + np.nan_to_num(series, nan=-np.inf)[blocks].argmax(axis=1) for series in criteria]
    breaches = [np.flatnonzero(flags) for flags in chart.breaches.values()]
    return np.unique(
        np.concatenate([[0, chart.test_start_index], *extremes, *breaches, np.arange(earlier_points, length)])
    )


def encode_chart(chart: Chart, max_points: int, note: str = "") -> dict[str, object]:
    """Thin a chart and return it as an `EncodedChart` of `templates/types.d.ts`. The page prints `note` under it."""
    indices = thinned_indices(chart, max_points)
    if len(indices) < len(chart.x):
        note += (
            f" To keep this page small, the chart has {len(indices):,} of {len(chart.x):,} dates: the latest ones, and "
            "the extremes of the earlier ones. The tables use every date."
        )
    seconds_or_steps = chart.x.astype("datetime64[s]").astype(np.int64) if chart.is_dated else chart.x
    return {
        "x": delta_encode(seconds_or_steps[indices].astype(float)),
        "dated": chart.is_dated,
        "lines": [
            {
                "name": name,
                "is_model": name in chart.models,
                "y": delta_encode(values[indices], chart.decimals),
                "breaches": np.flatnonzero(chart.breaches[name][indices]).tolist() if name in chart.breaches else [],
            }
            for name, values in (chart.outcomes | chart.models).items()
        ],
        "band": [delta_encode(edge[indices], chart.decimals) for edge in chart.band],
        "decimals": chart.decimals,
        "full_length": len(chart.x),
        "test_start_index": int(indices.searchsorted(chart.test_start_index)),
        "note": note.strip(),
    }
