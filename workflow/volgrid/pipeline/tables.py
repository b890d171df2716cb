"""The tables job: all assets' scores together, as CSV and LaTeX, and the outlook."""

from collections.abc import Iterator
from contextlib import suppress

import pandas as pd

from volgrid.api.folder import OUTLOOK, cell_files, is_own_cell
from volgrid.api.ledger import read_ledger
from volgrid.api.portfolios import book_returns
from volgrid.api.summary import study_tables
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import Columns
from volgrid.evaluation.issued import score_issues
from volgrid.pipeline import store
from volgrid.pipeline.plan import Plan
from volgrid.pipeline.publishing import OUTLOOK_STAGE, publish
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
    with publish(plan, OUTLOOK_STAGE) as folder:
        write_csv(tables.pop("outlook"), folder / OUTLOOK)
    with publish(plan, "tables") as folder:
        for name, table in tables.items():
            write_table(table, folder / "tables" / name)
        _delete_other_cells(plan, cells)


def _ledger_table(plan: Plan) -> dict[str, pd.DataFrame]:
    scored = []
    for asset, issues in read_ledger(plan.root).groupby("asset", sort=False):
        with suppress(VolgridError, KeyError):  # An asset that has failed or left the study has no returns.
            scored.append(score_issues(issues, _returns(plan, asset)))
    return {"ledger": pd.concat(scored, ignore_index=True)} if scored else {}


def _returns(plan: Plan, name: str) -> pd.Series:
    if name in plan.books:
        return book_returns(plan.books[name], plan.asset)
    return plan.asset(name).periods.set_index("time")["return"]


def _delete_other_cells(plan: Plan, current: set[str]) -> None:
    for path in cell_files(plan.root):
        if path.relative_to(plan.root).as_posix() not in current and is_own_cell(plan.root, path):
            path.unlink()
            for folder in path.parents[:3]:
                with suppress(OSError):
                    folder.rmdir()
