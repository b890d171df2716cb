"""Numbers and tables in a form that is small and that the page's scripts read."""

import base64
import gzip
import json
from typing import Any

import numpy as np
import pandas as pd

from volgrid.arrays import Floats
from volgrid.report.table_files import is_numeric
from volgrid.times import show_time

DIGITS = 6


def compressed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=5, mtime=0)).decode()


def packed(value: object) -> str:
    return compressed(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def plain_values(column: pd.Series) -> np.ndarray:
    """Objects that JSON can hold: numbers to six digits, times as text, and None for a blank."""
    if not is_numeric(column):
        codes, values = pd.factorize(column)
        texts = [value if isinstance(value, bool) else show_time(value) or None for value in values.tolist()]
        return np.array([*texts, None], dtype=object)[codes]
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    known = np.isfinite(numbers)
    sizes = np.abs(np.where(known & (numbers != 0), numbers, 1))
    scale = 10.0 ** np.clip(DIGITS - 1 - np.floor(np.log10(sizes)), 0, 300)
    return np.where(known, (np.round(numbers * scale) / scale).astype(object), np.array(None))


def as_steps(values: Floats, decimals: int) -> list[Any]:
    """Each value in units of its last decimal, less the one before, which compresses well. A blank is None."""
    known = np.isfinite(values)
    steps = np.full(len(values), None, dtype=object)
    steps[known] = np.diff(np.round(values[known] * 10.0**decimals).astype(np.int64), prepend=0)
    return list(steps.tolist())
