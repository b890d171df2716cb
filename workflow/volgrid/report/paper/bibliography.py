"""The works that a paper cites, as a BibTeX file and as the list that stands in until BibTeX has run."""

from volgrid.report.latex import latex_text
from volgrid.works import Work, in_order


class Bibliography:
    """A work enters it by being cited."""

    def __init__(self) -> None:
        self.works: set[Work] = set()

    def of(self, *works: Work) -> str:
        """As in "Corsi (2009)"."""
        self.works.update(works)
        return rf"\citet{{{','.join(work.key for work in works)}}}"

    def see(self, *works: Work) -> str:
        """As in " (Corsi, 2009)", with its space, or nothing."""
        return " " + self.of(*works).replace("citet", "citep", 1) if works else ""

    def to_bibtex(self) -> str:
        return "\n".join(map(_bibtex, in_order(self.works)))

    def to_latex(self) -> str:
        items = [
            rf"\bibitem[{latex_text(work.names)}({work.year})]{{{work.key}}} {latex_text(work.entry)}"
            for work in in_order(self.works)
        ]
        return "\n".join([r"\begin{thebibliography}{}", *items, r"\end{thebibliography}"])


def _bibtex(work: Work) -> str:
    fields = {
        "author": latex_text(" and ".join(work.each_author)),
        # The braces keep its capitals.
        "title": f"{{{latex_text(work.title)}}}",
        "journal" if work.kind == "article" else "booktitle": latex_text(work.source),
        "volume": work.volume,
        "pages": latex_text(work.pages).replace("-", "--"),
        "publisher": latex_text(work.publisher),
        "year": work.year,
    }
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
    return "\n".join([f"@{work.kind}{{{work.key},", *lines, "}\n"])
