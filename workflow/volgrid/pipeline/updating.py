"""Extend a study's walks to the new bars and issue their forecasts, without scoring."""

import json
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
from volgrid.pipeline.fitting import run_batches, stored_walk
from volgrid.pipeline.plan import PARTIAL_KEY, Plan
from volgrid.pipeline.preparation import Tell
from volgrid.pipeline.provenance import STUDY_FILE, versions, write_provenance
from volgrid.pipeline.publishing import OUTLOOK_STAGE, is_current, publish
from volgrid.pipeline.tidying import begin, prune_store
from volgrid.report.tables import write_csv


@dataclass(frozen=True)
class Update:
    """`previous` is the volatility that each row of the outlook had in the last issue from an earlier origin.

    `issue` is the new file of the ledger, or None if every forecast was there already.
    """

    outlook: pd.DataFrame
    previous: pd.Series
    failures: pd.DataFrame
    issue: Path | None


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
    outlook = outlook_table(plan.study, pieces, _last_rankings(plan))
    with publish(plan, OUTLOOK_STAGE, None if is_current(plan, "tables") else PARTIAL_KEY) as folder:
        write_csv(outlook, folder / OUTLOOK)
    same, before = ledger.earlier_issues(plan.root, outlook)
    rows, issue = ledger.new_rows(outlook, same), None
    if len(rows):
        hashes = {name: facts.data_hash for name, facts in plan.assets.items()}
        hashes |= {n: digest(b.digest, [hashes.get(a) for a in b.assets]) for n, b in plan.books.items()}
        issue = ledger.write_issue(plan.root, rows, hashes, json.dumps(versions()))
    if not (plan.root / STUDY_FILE).exists():
        write_provenance(plan)
    prune_store(plan)
    return Update(outlook, before["volatility"], failures, issue)


def _last_rankings(plan: Plan) -> pd.DataFrame | None:
    """The verdicts of the last run, if they are about the study's present models."""
    try:
        rankings = read_table(plan.root / "tables" / "rankings.csv")
    except (OSError, ValueError):
        return None
    if not {"model", "separated_from_best", "through"} <= set(rankings) or rankings["through"].isna().any():
        return None
    left_out = {name for names in rankings["left_out_models"].dropna() for name in str(names).split()}
    return rankings if set(rankings["model"]) | left_out == set(plan.study.models) else None
