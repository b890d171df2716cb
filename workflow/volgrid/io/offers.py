"""Settings and dates as a message offers them: ready to paste into a study, or after --set."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta

import yaml

MOST_CHOICES = 6


class _WithoutAliases(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def flow(value: object) -> str:
    """A value as YAML on one line, which can stand inside braces."""
    text = yaml.dump(
        [value], Dumper=_WithoutAliases, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9
    )
    return text.strip()[1:-1]


def setting(key: str, value: object) -> str:
    return f"`{key}: {flow(value)}`"


def choices(key: str, values: Sequence[object]) -> str:
    more = f" (of {len(values):,} in all)" if len(values) > MOST_CHOICES else ""
    return f"`{key}`, as in " + " or ".join(setting(key, value) for value in values[:MOST_CHOICES]) + more


def as_setting(moment: datetime) -> date | str:
    return moment.date() if moment.time() in (time.min, time.max) else moment.isoformat()


def written(moment: datetime) -> str:
    return str(as_setting(moment))


def dates_of(moments: Iterable[datetime]) -> str:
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
