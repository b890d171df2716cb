"""The style of every figure, and the models that it shows."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure

from volgrid.report.figures.saved_figures import Picture
from volgrid.report.findings import Findings
from volgrid.report.table_writing import write_table

SMALL, NORMAL = 7, 8
STYLE = {
    "font.family": ["STIXGeneral"],
    "font.size": NORMAL,
    "axes.titlesize": NORMAL,
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "lines.linewidth": 0.9,
    "lines.markersize": 3.5,
    "lines.markeredgewidth": 0.7,
    "pdf.fonttype": 42,
    "text.parse_math": False,
    **{f"{axis}tick.labelsize": SMALL for axis in "xy"},
    **{
        f"{axis}tick.major.{name}": value
        for axis in "xy"
        for name, value in {"size": 2, "width": 0.5, "pad": 2}.items()
    },
}
INK, GREY, PALE = "#111111", "#777777", "#c8c8c8"
# Okabe and Ito's colours, which colour-blind readers tell apart. Dashes and markers do the same in grey.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#e69f00", "#cc79a7", "#56b4e9")
DASHES = ((0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2)), (0, (5, 1, 1, 1, 1, 1)))
MARKERS = "s^DvPX*"
MOST_ROWS = 20
DPI, SCREEN_DPI = 200, 140

LineStyle = dict[str, Any]


def print_style() -> AbstractContextManager[None]:
    """Figures are built and saved inside it, so that a user's own matplotlib settings neither matter nor change."""
    return matplotlib.style.context(["default", STYLE])


def _png(figure: Figure, dpi: int) -> bytes:
    png = io.BytesIO()
    with print_style():
        figure.savefig(png, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return png.getvalue()


class StyledFigure(Figure):
    """It keeps its style wherever it is drawn, and a notebook shows it without pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        with print_style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return _png(self, SCREEN_DPI)

    def _repr_html_(self) -> str:
        """With its label as the caption."""
        picture = base64.b64encode(self._repr_png_()).decode()
        return f'<img src="data:image/png;base64,{picture}"><p>{html.escape(str(self.get_label()))}</p>'


@dataclass(frozen=True)
class Drawing:
    """`data` holds values that exist only for this figure."""

    name: str
    figure: Figure
    caption: str
    data: pd.DataFrame | None = None

    def picture(self) -> Picture:
        return Picture(self.name, self.caption, _png(self.figure, DPI))

    def save(self, folder: Path) -> None:
        (folder / "figures").mkdir(parents=True, exist_ok=True)
        (folder / "figures" / f"{self.name}.png").write_bytes(self.picture().png)
        with print_style():
            self.figure.savefig(folder / "figures" / f"{self.name}.pdf", metadata={"CreationDate": None})
        if self.data is not None:
            write_table(self.data, folder / "tables" / self.name)


def shown_models(findings: Findings, most: int = MOST_ROWS, among: Sequence[str] | None = None) -> list[str]:
    """The benchmark and the user's choice. Without one, the user's own models and their kin come before the best.

    They are in the study's order, and there are `most` of them unless the user's own need more.
    """
    chosen = {model for model in findings.display.figures.models if model in findings.models}
    ranked = dict.fromkeys([findings.benchmark, *findings.tables["leaderboard"]["model"], *findings.models])
    possible = [model for model in ranked if among is None or model in among]
    own = [model for model in possible if findings.models[model].is_users_own]
    needed = [findings.benchmark, *own, *(_kin(findings, model, possible) for model in own)]
    first = [model for model in dict.fromkeys(needed) if model in possible][: max(most, 1 + len(COLOURS))]
    kept = list(dict.fromkeys([*first, *possible]))[: max(most, len(first))]
    kept = [model for model in possible if model in {*chosen, findings.benchmark}] if chosen else kept
    return [model for model in findings.models if model in kept]


def _kin(findings: Findings, model: str, ranked: list[str]) -> str:
    """The built-in model that it extends, or else the best of its family, or else itself."""
    own, built_in = findings.models[model], {name: findings.models[name] for name in ranked}
    built_in = {name: spec for name, spec in built_in.items() if not spec.is_users_own}
    parents = [name for kind in own.description.ancestors for name, other in built_in.items() if other.kind == kind]
    return [*parents, *(name for name, other in built_in.items() if other.family == own.family), model][0]


def labels_of(findings: Findings, names: Iterable[str]) -> list[str]:
    return [findings.label(name) for name in names]


def line_styles(findings: Findings, models: Sequence[str], markers: bool = False) -> dict[str, LineStyle]:
    """The benchmark is solid black. The others differ in both colour and dashes, and the best always looks the same."""
    ranked = dict.fromkeys([*findings.tables["leaderboard"]["model"], *models])
    others = [model for model in ranked if model in models and model != findings.benchmark]
    styles: dict[str, LineStyle] = {findings.benchmark: {"color": INK, "linestyle": "-", "marker": "o"}}
    for i, model in enumerate(others):
        look = COLOURS[i % len(COLOURS)], DASHES[i % len(DASHES)], MARKERS[i % len(MARKERS)]
        styles[model] = dict(zip(("color", "linestyle", "marker"), look, strict=True))
    return {model: styles[model] | ({} if markers else {"marker": ""}) for model in models}


def model_legend(findings: Findings, styles: dict[str, LineStyle]) -> list[tuple[str, LineStyle]]:
    return [(findings.label(model), style) for model, style in styles.items()]
