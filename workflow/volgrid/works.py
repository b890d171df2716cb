"""A published work. Each is declared once, beside the model, estimator or test that comes from it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from volgrid.core.settings import usable_name
from volgrid.core.wording import listing


@dataclass(frozen=True)
class Work:
    """`authors` are written as in "Zhang, C., Pu, X. and Dong, X.". `source` is the journal or book that holds it."""

    authors: str
    year: int
    title: str
    source: str
    volume: int | None = None
    pages: str = ""
    kind: Literal["article", "book", "incollection", "inproceedings"] = "article"
    publisher: str = ""

    @property
    def each_author(self) -> list[str]:
        """Each as "Surname, I.". They may be parted by "and", "&", a semicolon, or a comma after the initials."""
        return re.split(r"[,;]? (?:and|&) |; |(?<=\.), (?!Jr\b)", self.authors)

    @property
    def names(self) -> str:
        surnames = [author.partition(",")[0] for author in self.each_author]
        return listing(surnames) if len(surnames) < 4 else f"{surnames[0]} et al."

    @property
    def citation(self) -> str:
        return f"{self.names} ({self.year})"

    @property
    def key(self) -> str:
        return f"{usable_name(self.names).lower().replace('_', '-')}-{self.year}"

    @property
    def entry(self) -> str:
        """As a list of references prints it."""
        place = ", ".join(
            filter(None, [f"{self.source} {self.volume or ''}".strip(), self.publisher, self.pages.replace("-", "–")])
        )
        title = self.title if self.title.endswith("?") else f"{self.title}."
        return f"{listing(self.each_author, None)} ({self.year}). {title} {place}."


def in_order(works: Iterable[Work]) -> list[Work]:
    """Each once, as a list of references has them."""
    return sorted(set(works), key=lambda work: (work.authors.lower(), work.year))
