"""The tables job: all assets' scores together, as CSV and LaTeX, and the outlook."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import pandas as pd

from volgrid.api.folder import OUTLOOK, cell_path, own_cells
from volgrid.api.summary import study_tables
from volgrid.evaluation.columns import Columns
from volgrid.ledger.issue_scores import score_issues
from volgrid.ledger.issues import issues
from volgrid.ledger.old_issues import OldIssues
from volgrid.ledger.subjects import Market
from volgrid.pipeline import store
from volgrid.pipeline.fitting import stored_walk
from volgrid.pipeline.plan import OUTLOOK_STAGE, Plan
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.scoring import stored_scores
from volgrid.report.table_files import write_csv, write_table


def write_tables(plan: Plan) -> None:
    cells: set[str] = set()

    def scores() -> Iterator[dict[str, Columns]]:
        for asset in plan.score_keys:
            own = stored_scores(plan, asset)
            cells.update(own.cells)
            yield own.tables

    tables = study_tables(plan.study, scores(), plan.assets, plan.refused, plan.stale) | _ledger_table(plan)
    store.save(plan.summary, tables)
    with publish(plan, OUTLOOK_STAGE) as folder:
        write_csv(tables.pop("outlook"), folder / OUTLOOK)
    with publish(plan, "tables") as folder:
        for name, table in tables.items():
            write_table(table, folder / "tables" / name)
        _delete_other_cells(plan, cells)


def _ledger_table(plan: Plan) -> dict[str, pd.DataFrame]:
    market = Market(plan.assets, plan.asset)
    scores = score_issues(
        issues(plan.root), market, OldIssues(plan.study, plan.books, market, partial(stored_walk, plan))
    )
    return {} if scores is None else {"ledger": scores}


def _delete_other_cells(plan: Plan, current: set[str]) -> None:
    for cell, path in list(own_cells(plan.root)):
        if cell_path(cell) not in current:
            path.unlink()
            for folder in path.parents[:3]:
                with suppress(OSError):
                    folder.rmdir()
