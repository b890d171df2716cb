"""Text and numbers as LaTeX."""

import re
import unicodedata

from volgrid.core.wording import sentences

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
        "−": "$-$",
        "[": "{[}",
        "*": "{*}",
        "\n": " ",
        "\r": " ",
        "\t": " ",
    }
)
# What pdflatex sets with its default fonts.
KNOWN = "ßæÆœŒøØłŁ£€¥–—‘’“”°±×·…²³®™§àáâãäåçèéêëìíîïñòóôõöùúûüýÿÀÁÂÃÄÅÇÈÉÊËÌÍÎÏÑÒÓÔÕÖÙÚÛÜÝ"
FOREIGN = re.compile(f"[^ -~{KNOWN}]+")
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


class Markup(str):
    """LaTeX of our own, which `latex_text` leaves as it is."""


def latex_text(text: str) -> str:
    """It compiles with no help from a preamble, whatever its script."""
    if isinstance(text, Markup):
        return text
    return FOREIGN.sub(_foreign, re.sub("-(?=-)", "-{}", unicodedata.normalize("NFC", text).translate(SPELLINGS)))


def markup(*parts: str) -> Markup:
    """Sentences, of which some are text and some are LaTeX."""
    return Markup(sentences(*map(latex_text, parts)))


def latex_number(text: str, bold: bool = False) -> str:
    """From a number as Python formats it."""
    if "e" in text:
        digits, _, exponent = text.partition("e")
        power = exponent.rstrip(")")
        text = rf"{digits}\times10^{{{int(power)}}}{exponent.removeprefix(power)}"
    text = text.replace("inf", r"\infty").replace("<", "{<}")
    return "" if not text else rf"$\mathbf{{{text}}}$" if bold else f"${text}$"


def _foreign(match: re.Match[str]) -> str:
    """LuaLaTeX and XeLaTeX print the characters themselves if the document's font has them."""
    text, stand_in = match[0], "".join(map(_stand_in, match[0]))
    if "[U+" not in stand_in or not text.isprintable():
        return stand_in
    return (
        rf'\ifdefined\Umathchar\iffontchar\font"{ord(text[0]):X} {text}\else{{}}{stand_in}\fi\else{{}}{stand_in}\fi{{}}'
    )


def _stand_in(character: str) -> str:
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{letter}}}"
    if character in GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return rf"\ensuremath{{\{name.title() if character.isupper() else name.lower()}}}"
    return f"{{[U+{ord(character):04X}]}}"
