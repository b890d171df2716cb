"""volgrid check"""

import sys

from volgrid.commands.shared import console, print_table, status
from volgrid.data.asset import Asset
from volgrid.data.cleaning import clean
from volgrid.data.estimators import usable_estimators
from volgrid.data.periods import to_periods
from volgrid.data.rules import check_table
from volgrid.io.check import DataCheck
from volgrid.io.names import PRICES
from volgrid.io.reader import read_table
from volgrid.times import is_intraday, show_time, step


def check(asset: Asset, as_csv: bool) -> None:
    audit = DataCheck()
    bars = clean(read_table(asset, audit), asset, audit)
    times, intraday = bars["time"], is_intraday(bars["time"])
    if as_csv:
        iso = times.map(lambda time: time.isoformat()) if intraday else times.dt.strftime("%Y-%m-%d")
        prices = bars[[name for name in PRICES if name in bars]]
        prices.set_index(iso).to_csv(sys.stdout, float_format="%.15g", lineterminator="\n")
    else:
        periods = to_periods(bars, asset, audit)
        kind = f"bars of {step(times).total_seconds() / 60:g} min" if intraday else "bars"
        zone = f" ({times.dt.tz})" if times.dt.tz else ""
        console.print(f"{len(bars):,} {kind} from {show_time(times.iloc[0])} to {show_time(times.iloc[-1])}{zone}.")
        console.print(f"Columns: {', '.join(bars)}. Last close: {bars['close'].iloc[-1]:.10g}.")
        console.print(f"{len(periods):,} periods, for the estimators {', '.join(usable_estimators(periods))}.\n")
        found = check_table(audit).query("count > 0")
        if len(found):
            print_table(["Check", "Count", "Examples", "Rule"], found.itertuples(index=False))
        else:
            console.print("Nothing is suspect.")
    for blocker in audit.blockers:
        status.print(f"A run would stop: {blocker}")
