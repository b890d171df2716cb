"""A mapping that loads a value each time it is asked for, so that a large study never sits in memory whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

Value = TypeVar("Value")
Other = TypeVar("Other")


class Lazy(Mapping[str, Value]):
    """Has these `names` as its keys, and keeps none of the values that `load` returns."""

    def __init__(self, names: Iterable[str], load: Callable[[str], Value]) -> None:
        self._names, self._load = dict.fromkeys(names), load

    def __getitem__(self, name: str) -> Value:
        if name not in self._names:
            raise KeyError(name)
        return self._load(name)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


def derived(source: Mapping[str, Other], names: Iterable[str], make: Callable[[str], Value]) -> Mapping[str, Value]:
    """The values that `make` derives from `source`: on demand if the source is lazy, and otherwise all at once."""
    values = Lazy(names, make)
    return values if isinstance(source, Lazy) else dict(values)
