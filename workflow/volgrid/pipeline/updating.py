"""Extend a study's walks to the new bars and issue their forecasts, without scoring."""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pandas as pd

from volgrid.api.folder import OUTLOOK, read_table
from volgrid.api.outlook import asset_outlook, failures_table, outlook_table
from volgrid.api.portfolios import score_book
from volgrid.errors import VolgridError
from volgrid.evaluation.columns import Columns
from volgrid.files import digest
from volgrid.ledger import issues as ledger
from volgrid.ledger.subjects import Market
from volgrid.pipeline.fitting import run_batches, stored_walk
from volgrid.pipeline.ownership import note_ledger
from volgrid.pipeline.plan import OUTLOOK_STAGE, Plan
from volgrid.pipeline.preparation import Tell
from volgrid.pipeline.provenance import STUDY_FILE, versions, write_provenance
from volgrid.pipeline.publishing import publish
from volgrid.pipeline.tidying import begin, note_out_of_date, prune_store
from volgrid.report.failures import failure_lines
from volgrid.report.table_files import write_csv
from volgrid.settings import usable_name
from volgrid.times import DAY, show_time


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
    latest = ledger.latest_issues(plan.root)
    cut_short = {
        name: why for name, own in plan.assets.items() if (why := _back_dated(latest, name, own.symbol, own.last))
    }
    if len(cut_short) == len(plan.assets):
        raise VolgridError("nothing is issued.\n" + "\n".join(failure_lines(failures_table(plan.study, [], cut_short))))
    begin(plan)
    run_batches(plan, [name for name, batch in plan.fit_batches.items() if batch.seconds], cores, tell)
    tables: dict[str, dict[str, Columns]] = {}
    for asset in plan.assets:
        tell(f"Issuing: {len(tables)} of {len(plan.assets)} assets")
        tables[asset] = asset_outlook(plan.study, plan.asset(asset), cache(partial(stored_walk, plan)))
    for name, book in plan.books.items():
        tell(f"Issuing: the portfolio {name}")
        tables[name] = score_book(plan.study, book, plan.asset, partial(stored_walk, plan), backtest=False)
        origins = tables[name]["outlook"]["origin"]
        if len(origins) and (why := _back_dated(latest, name, name, pd.Timestamp(origins[0]))):
            cut_short[name] = why
    usable = [own for name, own in tables.items() if name not in cut_short]
    failures = failures_table(plan.study, [own["failures"] for own in usable], plan.refused | cut_short)
    pieces = [own["outlook"] for own in usable if "outlook" in own]
    outlook = outlook_table(plan.study, pieces, _last_rankings(plan), plan.stale)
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
    rows, issue = ledger.new_rows(outlook, latest.issued(outlook)), None
    if len(rows):
        issue = ledger.write_issue(plan.root, rows, _subjects(plan, rows), json.dumps(versions()))
    note_ledger(plan)
    if not (plan.root / STUDY_FILE).exists():
        write_provenance(plan)
    note_out_of_date(plan)
    prune_store(plan)
    return Update(outlook, latest.before(outlook)["volatility"], failures[~waiting], issue, gone)


def _back_dated(latest: ledger.Latest, name: str, symbol: str, origin: pd.Timestamp) -> str:
    """Why a forecast from this origin cannot be issued, or nothing. A mistyped date in the future blocks none."""
    issued = latest.origins.get((name, symbol), origin)
    if not origin < issued <= pd.Timestamp.now() + DAY:
        return ""
    return (
        f"the data end on {show_time(origin)}, but the ledger has a forecast from {show_time(issued)} already, and "
        "takes no back-dated one; restore the newer prices"
    )


def _subjects(plan: Plan, rows: pd.DataFrame) -> pd.DataFrame:
    """By asset or book: what the ledger keeps to tie its forecasts to what followed."""
    hashes = {name: facts.data_hash for name, facts in plan.assets.items()}
    hashes |= {name: digest(book.digest, [hashes.get(a) for a in book.assets]) for name, book in plan.books.items()}
    market = Market(plan.assets, plan.asset)
    columns = {
        name: {"data_hash": hashes[name], **market.subject(name, plan.books.get(name), origin).columns()}
        for name, origin in rows.groupby("asset")["origin"].max().items()
    }
    return pd.DataFrame.from_dict(columns, orient="index")


def _last_rankings(plan: Plan) -> pd.DataFrame | None:
    """Those of the last run, among the models that the study still has. Release 0.2 ranked only by the target."""
    for name in ("outlook_rankings", "rankings"):
        with suppress(OSError, ValueError, KeyError):
            table = read_table(plan.root / "tables" / f"{name}.csv")
            beaten_by = table.get("beaten_by", pd.Series("", table.index)).fillna("").astype("str").str.split()
            table["beaten_by"] = [" ".join(m for m in names if m in plan.study.models) for names in beaten_by]
            # Without the leader, the tests no longer say who is separated from the best.
            leaders = table.groupby(["estimator", "horizon"])["model"].transform("first")
            table["separated_from_best"] &= leaders.isin(plan.study.models)
            return table[table["model"].isin(plan.study.models)]
    return None


def _last_symbols(plan: Plan) -> list[str]:
    with suppress(OSError, ValueError, KeyError):
        return list(read_table(plan.root / OUTLOOK)["symbol"].unique())
    return []
