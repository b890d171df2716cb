"""The compressed data in the page, and the rule that keeps a large study's page small.

Each asset has a payload of tables and one of charts, which the browser unpacks when that asset is opened.
"""

import base64
import gzip
import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from volgrid.core.times import show_time
from volgrid.evaluation.tables import declared
from volgrid.report.findings import Findings
from volgrid.report.page.charts import CellOf, Drawn, asset_charts, chart_data, outlook_charts
from volgrid.report.page.spans import span_data
from volgrid.report.table_writing import is_numeric

# About what a point of a line takes, once it is compressed.
BYTES_PER_POINT = 1.5
FEWEST_POINTS = 40
# A sum or a value of capital moves slowly, so a thinned one needs fewer points.
SMOOTH_SHARE = 1 / 3
FEWER_MODELS = "This study is large, so this asset's charts have only the recommended and the leading models."


@dataclass(frozen=True)
class Room:
    """In bytes: for all data, the tables that are not essential, the losses by date, the featured assets' charts
    and the static figures.

    The figures get only what the rest leaves of `page`.
    """

    data: int = 19_000_000
    details: int = 4_000_000
    spans: int = 3_000_000
    featured: int = 5_000_000
    figures: int = 2_000_000
    page: int = 25_000_000


def _subject(table: pd.DataFrame) -> str:
    return "portfolio" if "portfolio" in table else "asset"


class _TablesByAsset:
    def __init__(self, tables: Mapping[str, pd.DataFrame]) -> None:
        self.rows = {name: table.groupby(_subject(table), sort=False).indices for name, table in tables.items()}
        self.values = {name: [plain_values(table[column]) for column in table] for name, table in tables.items()}

    def of(self, asset: str, with_details: bool) -> dict[str, list[object] | None]:
        """None stands for rows that are left out."""
        return {
            name: [values[rows[asset]].tolist() for values in self.values[name]]
            if with_details or declared(name).page == "always"
            else None
            for name, rows in self.rows.items()
            if asset in rows
        }


def table_payloads(
    whole: Mapping[str, pd.DataFrame],
    by_asset: Mapping[str, pd.DataFrame],
    assets: list[str],
    featured: list[str],
    room: Room,
) -> dict[str, str]:
    columns = {name: [plain_values(table[column]).tolist() for column in table] for name, table in whole.items()}
    payloads, tables, left = {"tables": packed(columns)}, _TablesByAsset(by_asset), room.details
    places = {asset: place for place, asset in enumerate(assets)}
    for asset in dict.fromkeys([*featured, *assets]):
        payloads[f"tables-{places[asset]}"] = content = packed(tables.of(asset, with_details=left > 0))
        left -= len(content)
    return payloads


def chart_payloads(
    findings: Findings, assets: list[str], leading: Drawn, cell_of: CellOf, room: int, featured_room: int
) -> dict[str, str]:
    """If not all fits, the assets that are not featured keep only the `leading` models. Then lines are thinned."""
    everyone = {key: list(findings.models) for key in leading}
    scored, featured = [*findings.portfolios, *findings.assets], [*findings.portfolios, *findings.shown_assets]
    if len(featured) == len(scored) or _size(findings, scored, everyone) <= room:
        return _charts(findings, assets, scored, everyone, cell_of, room)
    payloads = _charts(findings, assets, featured, everyone, cell_of, min(featured_room, room // 2))
    left = room - sum(map(len, payloads.values()))
    return payloads | _charts(findings, assets, [a for a in scored if a not in featured], leading, cell_of, left)


def outlook_payloads(findings: Findings, assets: list[str]) -> dict[str, str]:
    """Of every asset and portfolio that has a forecast, scored or not."""
    return {
        f"outlook-{assets.index(str(asset))}": packed(
            {key: chart_data(chart, len(chart.x), "") for key, chart in outlook_charts(findings, str(asset), rows)}
        )
        for asset, rows in findings.tables["outlook"].groupby("asset", sort=False)
    }


def span_payloads(findings: Findings, cell_of: CellOf, room: int) -> dict[str, str]:
    return {f"spans-{key}": packed(data) for key, data in span_data(findings, cell_of, room)}


def _lines(drawn: Drawn) -> float:
    """About how many lines an asset has, with the dates as one. Two charts follow the horizon, and two do not."""
    slices = [len(models) + 2 for models in drawn.values()]
    return (1 + SMOOTH_SHARE) * (sum(slices) + max(slices) * len({estimator for estimator, _ in drawn}))


def _size(findings: Findings, chosen: list[str], drawn: Drawn) -> float:
    return BYTES_PER_POINT * _lines(drawn) * sum(_periods(findings, asset) for asset in chosen)


def _periods(findings: Findings, asset: str) -> int:
    """A portfolio counts as the longest asset."""
    return max(
        own.periods for own in ([findings.assets[asset]] if asset in findings.assets else findings.assets.values())
    )


def _charts(
    findings: Findings, assets: list[str], chosen: list[str], drawn: Drawn, cell_of: CellOf, room: int
) -> dict[str, str]:
    """The shortest assets go first, and what each does not use is left to the others."""
    latest, payloads = findings.tables["latest"], {}
    rows, lines = latest.groupby("asset", sort=False).indices, _lines(drawn)
    has_all = all(len(models) == len(findings.models) for models in drawn.values())
    for done, asset in enumerate(sorted(chosen, key=lambda name: _periods(findings, name))):
        points = room / (len(chosen) - done) / lines / BYTES_PER_POINT
        is_whole, charts = points >= _periods(findings, asset), {}
        for key, chart in asset_charts(findings, asset, latest.iloc[rows.get(asset, [])], drawn, cell_of):
            share = SMOOTH_SHARE if chart.is_smooth and not is_whole else 1
            note = "" if has_all or key.startswith("paths|") else FEWER_MODELS
            charts[key] = chart_data(chart, max(int(points * share), FEWEST_POINTS), note)
        payloads[f"charts-{assets.index(asset)}"] = content = packed(charts)
        room -= len(content)
    return payloads


# A number keeps this many digits, and this many decimals, at least.
DIGITS, DECIMALS = 6, 5


def compressed(content: bytes) -> str:
    return base64.b64encode(gzip.compress(content, compresslevel=5, mtime=0)).decode()


def packed(value: object) -> str:
    return compressed(json.dumps(value, separators=(",", ":"), allow_nan=False).encode())


def plain_values(column: pd.Series) -> np.ndarray:
    """Objects that JSON can hold: short numbers, times as text, and None for a blank."""
    if not is_numeric(column):
        codes, values = pd.factorize(column)
        texts = [value if isinstance(value, bool) else show_time(value) or None for value in values.tolist()]
        return np.array([*texts, None], dtype=object)[codes]
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    known = np.isfinite(numbers)
    sizes = np.abs(np.where(known & (numbers != 0), numbers, 1))
    scale = 10.0 ** np.clip(DIGITS - 1 - np.floor(np.log10(sizes)), DECIMALS, 300)
    exact = np.where(known, numbers, 0) * scale
    units = np.round(exact)
    # A number that was rounded to a last digit of 5 or 0 could be rounded the wrong way again on the page.
    units += np.where((units % 5 == 0) & (np.abs(exact - units) > 1e-4), np.sign(exact - units), 0)
    return np.where(known, (units / scale).astype(object), np.array(None))
