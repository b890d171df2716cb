"""Escape text and format numbers for LaTeX.

Every name, label, caption and number in a .tex file passes through here. Users choose the names of their assets and
models, so any Unicode text must compile, with no package in the preamble.
"""

import re
import unicodedata

# Characters that LaTeX would read as commands, or that its default font encoding prints wrongly. "[" and "*" are braced
# because at the start of a table's row they would be taken for arguments of the line break before them.
ESCAPES = str.maketrans(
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
# The characters beyond ASCII that pdflatex prints with its default fonts.
SUPPORTED_CHARACTERS = "ßæÆœŒøØłŁ£€¥–—‘’“”°±×·…²³®™§àáâãäåçèéêëìíîïñòóôõöùúûüýÿÀÁÂÃÄÅÇÈÉÊËÌÍÎÏÑÒÓÔÕÖÙÚÛÜÝ"
UNSUPPORTED_RUN = re.compile(f"[^ -~{SUPPORTED_CHARACTERS}]+")
# Unicode's combining accents, each with the LaTeX command that sets it: U+0306 on "g" becomes \u{g}.
ACCENT_COMMANDS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
# The Greek letters that have a command in math mode.
GREEK_LETTERS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


class Markup(str):
    """A string that is already LaTeX, so `latex_text` does not escape it."""


def latex_text(text: str) -> str:
    """Escape plain text in any script, so that LaTeX prints it as it is written."""
    if isinstance(text, Markup):
        return text
    escaped = unicodedata.normalize("NFC", text).translate(ESCAPES)
    escaped = re.sub("-(?=-)", "-{}", escaped)  # LaTeX would join "--" into one dash.
    return UNSUPPORTED_RUN.sub(_replace_unsupported, escaped)


def latex_number(text: str, bold: bool = False) -> str:
    r"""Set a number that Python has formatted in math mode: "1.5e-07" becomes "$1.5\times10^{-7}$".

    The number may be in parentheses, or follow "<". An empty string stays empty.
    """
    if not text:
        return ""
    if "e" in text:
        mantissa, _, rest = text.partition("e")
        exponent = rest.rstrip(")")
        text = rf"{mantissa}\times10^{{{int(exponent)}}}{rest.removeprefix(exponent)}"
    text = text.replace("inf", r"\infty").replace("<", "{<}")
    return rf"$\mathbf{{{text}}}$" if bold else f"${text}$"


def _replace_unsupported(match: re.Match[str]) -> str:
    r"""LaTeX for a run of characters that pdflatex cannot read.

    Where the substitute is only a code point, LuaLaTeX and XeLaTeX (which define \Umathchar) print the characters
    themselves, provided that the document's font has the first of them.
    """
    characters = match[0]
    substitute = "".join(map(_substitute, characters))
    if "[U+" not in substitute or not characters.isprintable():
        return substitute
    return (
        rf'\ifdefined\Umathchar\iffontchar\font"{ord(characters[0]):X} {characters}\else{{}}{substitute}\fi'
        rf"\else{{}}{substitute}\fi{{}}"
    )


def _substitute(character: str) -> str:
    """An accent command or a Greek math symbol for the character, or else its code point, such as [U+65E5]."""
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(accents) == 1 and accents[0] in ACCENT_COMMANDS:
        return f"\\{ACCENT_COMMANDS[accents[0]]}{{{letter}}}"
    if character in GREEK_LETTERS:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")  # Unicode spells it without the B.
        return rf"\ensuremath{{\{name.title() if character.isupper() else name.lower()}}}"
    return f"{{[U+{ord(character):04X}]}}"
