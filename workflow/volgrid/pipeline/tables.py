"""The tables job: all assets' scores together, as CSV and LaTeX, and the outlook."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from volgrid.api.folder import OUTLOOK, cell_path, own_cells
from volgrid.api.ledger import read_ledger
from volgrid.api.portfolios import book_returns
from volgrid.api.summary import study_tables
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.issued import score_issues
from volgrid.pipeline import store
from volgrid.pipeline.plan import OUTLOOK_STAGE, Plan
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.scoring import stored_scores
from volgrid.report.tables import write_csv, write_table


def write_tables(plan: Plan) -> None:
    cells: set[str] = set()

    def scores() -> Iterator[dict[str, Columns]]:
        for asset in plan.score_keys:
            own = stored_scores(plan, asset)
            cells.update(own.cells)
            yield own.tables

    tables = study_tables(plan.study, scores(), plan.assets, plan.refused) | _ledger_table(plan)
    store.save(plan.summary, tables)
    store.save(plan.verdicts, tables.get("rankings"))
    with publish(plan, OUTLOOK_STAGE) as folder:
        write_csv(tables.pop("outlook"), folder / OUTLOOK)
    with publish(plan, "tables") as folder:
        for name, table in tables.items():
            write_table(table, folder / "tables" / name)
        _delete_other_cells(plan, cells)


def _ledger_table(plan: Plan) -> dict[str, pd.DataFrame]:
    scored = []
    for (asset, symbol), issues in read_ledger(plan.root).groupby(["asset", "symbol"], sort=False):
        returns = _returns(plan, asset, symbol)
        note = "" if len(returns) else "the study has no usable prices of this symbol now"
        scored.append(score_issues(issues, returns).assign(symbol=symbol, note=note))
    return {"ledger": pd.concat(scored, ignore_index=True)} if scored else {}


def _returns(plan: Plan, asset: str, symbol: str) -> pd.Series:
    """An asset's name can pass to another symbol, so the symbol decides."""
    names = sorted((name for name, facts in plan.assets.items() if facts.symbol == symbol), key=lambda n: n != asset)
    with suppress(VolgridError, KeyError, IndexError):
        if symbol in plan.books:
            return book_returns(plan.books[symbol], plan.asset)
        return plan.asset(names[0]).periods.set_index("time")["return"]
    return pd.Series([], pd.DatetimeIndex([]), dtype=float)


def _delete_other_cells(plan: Plan, current: set[str]) -> None:
    for cell, path in list(own_cells(plan.root)):
        if cell_path(cell) not in current:
            path.unlink()
            for folder in path.parents[:3]:
                with suppress(OSError):
                    folder.rmdir()
