"""Text and numbers as LaTeX."""

import re
import unicodedata

SPELLINGS = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "†": r"$\dagger$",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
    }
)
# What pdflatex sets with its default fonts, apart from accented letters.
KNOWN = "ßæÆœŒøØłŁ£€¥–—‘’“”°±×·…²³®™§"
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


class Markup(str):
    """LaTeX of our own, which `latex_text` leaves as it is."""


def latex_text(text: str) -> str:
    return text if isinstance(text, Markup) else re.sub("-(?=-)", "-{}", text.translate(SPELLINGS))


def latex_number(text: str, bold: bool = False) -> str:
    """From a number as Python formats it."""
    if "e" in text:
        digits, _, exponent = text.partition("e")
        power = exponent.rstrip(")")
        text = rf"{digits}\times10^{{{int(power)}}}{exponent.removeprefix(power)}"
    text = text.replace("inf", r"\infty").replace("<", "{<}")
    return "" if not text else rf"$\mathbf{{{text}}}$" if bold else f"${text}$"


def character_declarations(text: str) -> list[str]:
    """Preamble lines without which pdflatex would stop at some of the text's characters."""
    foreign = sorted({character for character in text if not character.isascii()} - set(KNOWN))
    return [rf"\DeclareUnicodeCharacter{{{ord(character):04X}}}{{{_stand_in(character)}}}" for character in foreign]


def _stand_in(character: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    if character in GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return rf"\ensuremath{{\{name.title() if character.isupper() else name.lower()}}}"
    return f"{{[U+{ord(character):04X}]}}"
