"""Dates as a message shows them, and as the settings that it offers hold them."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta


def as_setting(moment: datetime) -> date | str:
    return moment.date() if moment.time() in (time.min, time.max) else moment.isoformat()


def written(moment: datetime) -> str:
    return str(as_setting(moment))


def listed(moments: Iterable[datetime]) -> str:
    return ", ".join(map(written, moments))


def plain(value: object) -> object:
    """A setting's value as YAML can write it."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.6g}")
    if isinstance(value, timedelta):
        return f"{value.total_seconds():g}s"
    return as_setting(value) if isinstance(value, datetime) else value
