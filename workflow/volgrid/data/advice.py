"""Settings as a message offers them, ready to be pasted into a study or after `--set`."""

from collections.abc import Iterable, Mapping
from datetime import datetime, time


def written(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d}" if moment.time() == time.min else moment.isoformat()


def listed(moments: Iterable[datetime]) -> str:
    return ", ".join(map(written, moments))


def rows_setting(key: str, given: Iterable[datetime], more: Iterable[datetime]) -> str:
    """The entries already given are repeated, since the pasted setting replaces them."""
    return f"`{key}: [{listed(sorted({*given, *more}))}]`"


def splits_setting(splits: Mapping[datetime, float]) -> str:
    entries = ", ".join(f"{written(moment)}: {ratio:.6g}" for moment, ratio in sorted(splits.items()))
    return f"`splits: {{{entries}}}`"
