"""The works that the paper cites. The text cites them through a `Bibliography`, which therefore lists no others."""

from volgrid.report.latex import latex_text
from volgrid.works import Work, sort_works


class Bibliography:
    """A bibliography writes natbib's citation commands, and records each work that is cited."""

    def __init__(self) -> None:
        self.cited: set[Work] = set()

    def citet(self, *works: Work) -> str:
        """A citation that is part of a sentence, printed as "Corsi (2009)"."""
        self.cited.update(works)
        return rf"\citet{{{','.join(work.key for work in works)}}}"

    def citep(self, *works: Work) -> str:
        """A citation in parentheses, printed as " (Corsi, 2009)" with the leading space. Without works it is empty."""
        self.cited.update(works)
        return rf" \citep{{{','.join(work.key for work in works)}}}" if works else ""

    def to_bibtex(self) -> str:
        return "\n".join(map(_bibtex_entry, sort_works(self.cited)))

    def to_latex(self) -> str:
        """The list of references as LaTeX, for a user who does not run BibTeX."""
        items = [
            rf"\bibitem[{latex_text(work.short_authors)}({work.year})]{{{work.key}}} {latex_text(work.entry)}"
            for work in sort_works(self.cited)
        ]
        return "\n".join([r"\begin{thebibliography}{}", *items, r"\end{thebibliography}"])


def _bibtex_entry(work: Work) -> str:
    fields = {
        "author": latex_text(" and ".join(work.author_list)),
        # The extra braces stop BibTeX from changing the title's capitals.
        "title": f"{{{latex_text(work.title)}}}",
        "journal" if work.kind == "article" else "booktitle": latex_text(work.source),
        "volume": work.volume,
        "pages": latex_text(work.pages).replace("-", "--"),
        "publisher": latex_text(work.publisher),
        "year": work.year,
    }
    lines = [f"  {name} = {{{value}}}," for name, value in fields.items() if value]
    return "\n".join([f"@{work.kind}{{{work.key},", *lines, "}\n"])
