"""Extend a study's walks to the new bars and issue their forecasts, without scoring."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pandas as pd

from volgrid.api import ledger
from volgrid.api.folder import OUTLOOK, read_table
from volgrid.api.outlook import asset_outlook, failures_table, outlook_table
from volgrid.api.portfolios import score_book
from volgrid.evaluation.columns import Columns
from volgrid.files import digest
from volgrid.pipeline import store
from volgrid.pipeline.fitting import run_batches, stored_walk
from volgrid.pipeline.plan import OUTLOOK_STAGE, Plan
from volgrid.pipeline.preparation import Tell
from volgrid.pipeline.provenance import STUDY_FILE, versions, write_provenance
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.tidying import begin, note_out_of_date, prune_store
from volgrid.report.tables import write_csv
from volgrid.settings import usable_name


@dataclass(frozen=True)
class Update:
    """`previous` is the volatility that each row of the outlook had in the last issue from an earlier origin.

    `issue` is the new file of the ledger, or None if every forecast was there already. `gone` has the
    symbols of the last outlook that the study no longer holds.
    """

    outlook: pd.DataFrame
    previous: pd.Series
    failures: pd.DataFrame
    issue: Path | None
    gone: list[str]


def update(plan: Plan, cores: int, tell: Tell) -> Update:
    begin(plan)
    run_batches(plan, [name for name, batch in plan.fit_batches.items() if batch.seconds], cores, tell)
    tables: list[dict[str, Columns]] = []
    for asset in plan.assets:
        tell(f"Issuing: {len(tables)} of {len(plan.assets)} assets")
        tables.append(asset_outlook(plan.study, plan.asset(asset), cache(partial(stored_walk, plan))))
    for book in plan.books.values():
        tell(f"Issuing: the portfolio {book.name}")
        tables.append(score_book(plan.study, book, plan.asset, partial(stored_walk, plan), backtest=False))
    failures = failures_table(plan.study, [own["failures"] for own in tables], plan.refused)
    pieces = [own["outlook"] for own in tables if "outlook" in own]
    outlook = outlook_table(plan.study, pieces, store.find(plan.verdicts))
    # A young asset that a panel model serves has not failed, although the other models must wait for its history.
    young = [name for name, facts in plan.assets.items() if facts.periods <= plan.study.settings.min_train]
    waiting = failures["asset"].isin(set(young) & set(outlook["asset"])) & failures["reason"].str.contains("too short")
    present = {*outlook["symbol"], *(facts.symbol for facts in plan.assets.values()), *plan.books}
    gone = [
        symbol
        for symbol in _last_symbols(plan)
        if symbol not in present and usable_name(symbol) not in map(usable_name, plan.refused)
    ]
    with publish(plan, OUTLOOK_STAGE) as folder:
        write_csv(outlook, folder / OUTLOOK)
    same, before = ledger.earlier_issues(plan.root, outlook)
    rows, issue = ledger.new_rows(outlook, same), None
    if len(rows):
        hashes = {name: facts.data_hash for name, facts in plan.assets.items()}
        hashes |= {n: digest(b.digest, [hashes.get(a) for a in b.assets]) for n, b in plan.books.items()}
        issue = ledger.write_issue(plan.root, rows, hashes, json.dumps(versions()))
    if not (plan.root / STUDY_FILE).exists():
        write_provenance(plan)
    note_out_of_date(plan)
    prune_store(plan)
    return Update(outlook, before["volatility"], failures[~waiting], issue, gone)


def _last_symbols(plan: Plan) -> list[str]:
    with suppress(OSError, ValueError, KeyError):
        return list(read_table(plan.root / OUTLOOK)["symbol"].unique())
    return []
