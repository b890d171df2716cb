"""A mapping that loads a value each time it is asked for.

The workflow passes the series and forecasts of many assets around in these, so that a large study never has to fit in
memory all at once.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Value = TypeVar("Value")


class LazyMapping(Mapping[str, Value]):
    """A read-only mapping whose keys are `names`. Every look-up calls `load(name)`, and nothing is cached."""

    def __init__(self, names: Iterable[str], load: Callable[[str], Value]) -> None:
        self._names = dict.fromkeys(names)
        self._load = load

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(name)
        return self._load(name)

    def __contains__(self, name: object) -> bool:
        # The inherited method would load the value.
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def derive_mapping(
    source: Mapping[str, object], names: Iterable[str], make: Callable[[str], Value]
) -> Mapping[str, Value]:
    """Map each name to `make(name)`: lazily if `source`, which `make` reads, is lazy, and otherwise all at once."""
    values = LazyMapping(names, make)
    return values if isinstance(source, LazyMapping) else dict(values)
