"""Bibliographic references.

Each `Work` is declared once, as a constant beside the model, estimator or test that it describes. The manual's page of
references and the bibliography of a generated paper are both built from those constants.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from volgrid.core.settings import to_valid_name
from volgrid.core.wording import join_names


@dataclass(frozen=True)
class Work:
    """A published article or book.

    `authors` are written as in "Zhang, C., Pu, X. and Dong, X.". `source` is the journal or book that the work appears
    in, and is blank if the work is itself a book. `kind` is the BibTeX entry type.
    """

    authors: str
    year: int
    title: str
    source: str
    volume: int | None = None
    pages: str = ""
    kind: Literal["article", "book", "incollection", "inproceedings"] = "article"
    publisher: str = ""

    @property
    def author_list(self) -> list[str]:
        """The authors, each as "Surname, I.", split at "and", "&", a semicolon, or a comma that follows initials."""
        return re.split(r"[,;]? (?:and|&) |; |(?<=\.), (?!Jr\b)", self.authors)

    @property
    def short_authors(self) -> str:
        """The surnames as a citation gives them: "Garman and Klass", or "Zhang et al." for four authors or more."""
        surnames = [author.partition(",")[0] for author in self.author_list]
        return join_names(surnames) if len(surnames) < 4 else f"{surnames[0]} et al."

    @property
    def citation(self) -> str:
        """The citation in running text, such as "Garman and Klass (1980)"."""
        return f"{self.short_authors} ({self.year})"

    @property
    def key(self) -> str:
        """The BibTeX key and the anchor in the manual, such as "garman-and-klass-1980"."""
        return f"{to_valid_name(self.short_authors).lower().replace('_', '-')}-{self.year}"

    @property
    def entry(self) -> str:
        """The full entry in a list of references, as plain text."""
        source_and_volume = f"{self.source} {self.volume or ''}".strip()
        details = ", ".join(filter(None, [source_and_volume, self.publisher, self.pages.replace("-", "–")]))
        title = self.title if self.title.endswith("?") else f"{self.title}."
        return f"{join_names(self.author_list, max_names=None)} ({self.year}). {title} {details}."


def sort_works(works: Iterable[Work]) -> list[Work]:
    """Return the distinct works, sorted by author and then by year."""
    return sorted(set(works), key=lambda work: (work.authors.lower(), work.year))
