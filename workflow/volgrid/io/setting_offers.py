"""Format settings and dates for messages, so that a user can paste them into a study file or after --set.

When volgrid refuses an ambiguous file, its message offers the setting that settles the matter.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time, timedelta

import yaml

# A message lists at most this many alternatives, so that it stays readable for a file of many symbols or sheets.
MAX_CHOICES = 6


class _DumperWithoutAliases(yaml.SafeDumper):
    """This dumper writes a repeated value out again, where YAML would refer back to it as *id001."""

    def ignore_aliases(self, data: object) -> bool:
        return True


def inline_yaml(value: object) -> str:
    """Return a value as YAML on one line, quoted so that it can stand inside braces or brackets."""
    in_brackets = yaml.dump(
        [value], Dumper=_DumperWithoutAliases, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9
    )
    return in_brackets.strip()[1:-1]


def format_setting(key: str, value: object) -> str:
    """Return a setting in backquotes, such as `sheet: Daily`."""
    return f"`{key}: {inline_yaml(value)}`"


def format_choices(key: str, values: Sequence[object]) -> str:
    """Return the alternatives for a setting, such as "`sheet`, as in `sheet: Daily` or `sheet: Weekly`"."""
    settings = " or ".join(format_setting(key, value) for value in values[:MAX_CHOICES])
    total = f" (of {len(values):,} in all)" if len(values) > MAX_CHOICES else ""
    return f"`{key}`, as in {settings}{total}"


def _date_or_iso_time(moment: datetime) -> date | str:
    """Return the date of a moment at the very start or end of its day, and otherwise the whole moment in ISO form."""
    return moment.date() if moment.time() in (time.min, time.max) else moment.isoformat()


def format_moment(moment: datetime) -> str:
    """Return a date or a time as a user would write it in a setting."""
    return str(_date_or_iso_time(moment))


def format_moments(moments: Iterable[datetime]) -> str:
    return ", ".join(map(format_moment, moments))


def to_yaml_value(value: object) -> object:
    """Convert a setting's value to the plain types that YAML can write. Fractions keep six significant digits."""
    if isinstance(value, Mapping):
        return {to_yaml_value(key): to_yaml_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_yaml_value(item) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(f"{value:.6g}")
    if isinstance(value, timedelta):
        return f"{value.total_seconds():g}s"
    return _date_or_iso_time(value) if isinstance(value, datetime) else value
