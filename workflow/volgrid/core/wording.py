"""Small text formatters that error messages, the terminal output, the report and the paper share."""

import re
from collections.abc import Iterable

# The characters that a terminal would obey: control codes other than tab and newline, and those that reorder text.
CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Replace each control character with its escape code, so that text from a file cannot command a terminal."""
    return CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


def join_names(names: Iterable[str], max_names: int | None = 5, rest: str = "others") -> str:
    """Join names as "a, b and c".

    A long list is cut after `max_names` names, and ends with a count and the word `rest`, as in "a, b and 7 others". It
    is never cut to save a single name, or if `max_names` is None.
    """
    shown = list(names)
    if max_names is not None and len(shown) > max_names + 1:
        shown = [*shown[:max_names], f"{len(shown) - max_names} {rest}"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, as in "1 period" or "1,000 periods"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_level(level: float) -> str:
    """Write a probability as a percentage, so that 0.025 becomes "2.5%"."""
    return f"{100 * level:g}%"


def join_sentences(*parts: str) -> str:
    """Join the parts with spaces, skipping any that are empty."""
    return " ".join(filter(None, parts))


def truncate_lines(lines: list[str], rest: str, most: int = 20) -> list[str]:
    """Keep at most `most` lines, and add a last line such as "... and 3 more rows", if `rest` is "rows"."""
    return [*lines[:most], f"... and {len(lines) - most} more {rest}"] if len(lines) > most else lines[:]
