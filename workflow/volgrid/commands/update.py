"""volgrid update"""

from dataclasses import replace

import pandas as pd

from volgrid.commands.outlook import print_rows
from volgrid.commands.progress import Progress
from volgrid.commands.run import report_stale
from volgrid.commands.shared import console
from volgrid.errors import VolgridError
from volgrid.pipeline.session import Request, start_run
from volgrid.pipeline.updating import update
from volgrid.report.failures import failure_lines
from volgrid.times import show_time

LONG_AGO = pd.Timedelta(days=7)


def run_update(request: Request) -> None:
    with Progress() as tell:
        plan = start_run(replace(request, issues=True), tell)
        result = update(plan, request.cores, tell)
    outlook = result.outlook
    if len(outlook):
        changes = (outlook["volatility"] - result.previous).map(
            lambda gap: f"{100 * gap:+.1f} pt" if pd.notna(gap) else ""
        )
        print_rows(outlook.assign(change=changes)[outlook["recommended"]])
        newest = outlook["origin"].max()
        if (age := pd.Timestamp.now() - newest) > LONG_AGO:
            console.print(f"The data have stopped: the newest bar, of {show_time(newest)}, is {age.days:,} days old.")
        news = f"Issued as {result.issue}." if result.issue else "Nothing is new since the last issue."
        console.print(f"{news} Every model and horizon is in {plan.root}/outlook.csv.")
    if result.gone:
        console.print(f"Warning: no longer in the study or its files, and not issued: {', '.join(result.gone)}.")
    if len(result.failures):
        raise VolgridError("there is no forecast for:\n" + "\n".join(failure_lines(result.failures)))
    report_stale(plan)
