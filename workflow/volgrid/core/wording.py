"""Pieces of sentences."""

import re
from collections.abc import Iterable

NAMED = 5
# What a terminal would obey: control characters other than tab and newline, and those that reorder text.
CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text with each control character spelt out, so that a name from a file cannot command a terminal."""
    return CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def listing(names: Iterable[str], named: int | None = NAMED, rest: str = "others") -> str:
    """`a, b and c`, with a count in place of the end of a long list, unless `named` is None."""
    shown = list(names)
    if named is not None and len(shown) > named + 1:
        shown = [*shown[:named], f"{len(shown) - named} {rest}"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def level_name(level: float) -> str:
    return f"{100 * level:g}%"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def first_lines(lines: list[str], rest: str, most: int = 20) -> list[str]:
    return lines[:most] + [f"... and {len(lines) - most} more {rest}"] * (len(lines) > most)
