"""Settings as a message offers them: ready to paste into a study, or after --set."""

from collections.abc import Sequence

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
