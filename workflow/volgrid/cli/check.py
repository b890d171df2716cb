"""The command `volgrid check`: show how a price file is read, what is repaired, and what would stop a run.

A file of one series gets a full account. A panel, which is a file of many symbols, gets a line for each symbol.
With `--csv` the command prints the cleaned bars instead.
"""

import sys
from collections import Counter
from datetime import timedelta

import pandas as pd

from volgrid.cli.terminal import console, distinct_texts, status
from volgrid.core.errors import ERROR, Notice, VolgridError
from volgrid.core.progress import progress
from volgrid.core.times import is_intraday, modal_spacing, show_time
from volgrid.core.wording import format_count, join_names
from volgrid.data.estimators import Estimator, usable_estimators
from volgrid.data.periods import CheckedAsset, check_asset
from volgrid.data.rules import DEFECT_RULES, RULES, audit_rows, data_warnings
from volgrid.io.column_names import MEASURE_ROLES, PRICE_ROLES, ROLES
from volgrid.io.reader import read_panel
from volgrid.report.table_writing import escape_formulas
from volgrid.run.source_files import SourceFiles
from volgrid.study.asset_entries import AssetEntry

# A panel with more symbols lists only those that need attention, so that the output fits a screen.
MAX_LISTED_SYMBOLS = 15
# A symbol whose prices end more than this before the file's newest is reported as ending early.
LONGEST_HOLIDAY = timedelta(days=7)


def check(asset: AssetEntry, as_csv: bool, lists_all: bool = False) -> None:
    panel = check_symbols(asset)
    if len(panel) == 1:
        [checked] = panel.values()
        _check_one(checked, as_csv)
    elif as_csv:
        _write_panel_csv(panel)
    else:
        _print_panel(panel, lists_all or len(panel) <= MAX_LISTED_SYMBOLS)


def _check_one(checked: CheckedAsset, as_csv: bool) -> None:
    bars, periods = checked.bars, checked.periods
    if bars is None or (periods is None and not as_csv):
        raise VolgridError("\n".join(checked.stops))
    if as_csv or periods is None:
        _write_csv(_export_columns(bars))
    else:
        _print_one(bars, periods, checked)
    for stop in checked.stops:
        status.print(f"A run would stop: {stop}")


def _print_one(bars: pd.DataFrame, periods: pd.DataFrame, checked: CheckedAsset) -> None:
    times = bars["time"]
    kind = f"bars of {modal_spacing(times).total_seconds() / 60:g} min" if is_intraday(times) else "bars"
    zone = f" ({times.dt.tz})" if times.dt.tz else ""
    last_close = f" Last close: {bars['close'].iloc[-1]:.10g}." if "close" in bars else ""
    for contract in checked.check.findings.get("last_contract", []):
        last_close = f" Last close: {contract}."
    console.print(f"{len(bars):,} {kind} from {show_time(times.iloc[0])} to {show_time(times.iloc[-1])}{zone}.")
    console.print(f"Columns: {', '.join(name for name in bars if name in ROLES)}.{last_close}")
    if checked.check.parts_read:
        console.print(checked.check.parts_read)
    estimators = ", ".join(usable_estimators(periods))
    console.print(f"{len(periods):,} periods can be used. Estimators available: {estimators}.\n")
    warnings = _warnings(checked)
    for warning in warnings:
        console.print(f"Warning: {warning}")
    findings = [row for row in audit_rows(checked.check) if checked.check.counts.get(row.check)]
    for row in sorted(findings, key=lambda row: row.check not in DEFECT_RULES):
        console.print(f"{row.check} ({row.times_found:,}, such as {row.examples}): {row.rule}")
    if not (findings or warnings or checked.stops):
        console.print("Nothing is suspect.")
    elif not checked.stops:
        console.print("\nNone of this stops a run.")


def _warnings(checked: CheckedAsset) -> list[str]:
    """List the data warnings that a forecast of this series would carry."""
    periods = checked.periods
    if periods is None:
        return []
    estimators = [Estimator.parse({"kind": kind}) for kind in default_estimators(usable_estimators(periods))]
    return distinct_texts(
        str(notice)
        for estimator in estimators
        for notice in data_warnings(checked.check, periods, estimator, checked.asset)
    )


def _print_panel(panel: dict[str, CheckedAsset], lists_all: bool) -> None:
    """Print a line for each symbol, unwrapped so that it can be searched, and then explain each kind of finding.

    Unless `lists_all` is set, only the symbols that would stop a run are listed, and then some that need attention.
    """
    stopped = [symbol for symbol, checked in panel.items() if checked.stops]
    console.print(f"{len(panel):,} symbols, of which {len(stopped) or 'none'} would stop a run.")
    for parts_read in distinct_texts(checked.check.parts_read for checked in panel.values()):
        console.print(parts_read)
    ends = {
        symbol: checked.bars["time"].iloc[-1].date() for symbol, checked in panel.items() if checked.bars is not None
    }
    if early := [show_symbol(symbol) for symbol, end in ends.items() if end < max(ends.values()) - LONGEST_HOLIDAY]:
        console.print(f"The prices run to {max(ends.values())}, but end over a week earlier for {join_names(early)}.")
    flagged = [symbol for symbol, checked in panel.items() if not checked.stops and _needs_attention(checked)]
    listed = list(panel) if lists_all else [*stopped, *flagged[: max(MAX_LISTED_SYMBOLS - len(stopped), 0)]]
    if listed:
        rows = [
            ["Symbol", "Rows", "From", "To", "Run", "Findings (rows)"],
            *(_symbol_row(symbol, panel[symbol]) for symbol in listed),
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        console.print("\n" + "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    if not lists_all:
        unlisted = set(flagged) - set(listed)
        rest = (
            f"{len(unlisted):,} more have warnings or repaired prices"
            if unlisted
            else "The others have no suspect price"
        )
        console.print(f"{rest}. Add --all to list every symbol.")
    console.print()
    counts = Counter(rule for checked in panel.values() for rule, count in checked.check.counts.items() if count)
    for rule in sorted((rule for rule in RULES if rule in counts), key=lambda rule: rule not in DEFECT_RULES):
        console.print(f"{rule} ({format_count(counts[rule], 'symbol')}): {RULES[rule]}")
    console.print("\nAdd --set symbol=SYMBOL to see one in full.")
    if stopped:
        console.print("To settle several symbols, join their `overrides` in one mapping.")


def _needs_attention(checked: CheckedAsset) -> bool:
    return bool(_warnings(checked)) or any(checked.check.counts.get(rule) for rule in DEFECT_RULES)


def _symbol_row(symbol: str, checked: CheckedAsset) -> list[str]:
    bars = checked.bars
    span = ["-"] * 3 if bars is None else [f"{len(bars):,}", *map(show_time, bars["time"].iloc[[0, -1]])]
    counts = ", ".join(f"{rule} {count:,}" for rule, count in checked.check.counts.items() if count)
    findings = [" ".join(text.split()) for text in (*checked.stops, *_warnings(checked), counts) if text]
    return [show_symbol(symbol), *span, "stops" if checked.stops else "ok", " | ".join(findings)]


def _write_panel_csv(panel: dict[str, CheckedAsset]) -> None:
    tables = []
    for symbol, checked in panel.items():
        if checked.bars is not None:
            tables.append(_export_columns(checked.bars).assign(symbol=symbol))
        for stop in checked.stops:
            status.print(f"A run would stop for {show_symbol(symbol)}: {stop}")
    if not tables:
        raise VolgridError("no symbol could be read")
    rows = escape_formulas(pd.concat(tables, ignore_index=True))
    _write_csv(rows[[name for name in ("symbol", "time", *PRICE_ROLES, *MEASURE_ROLES) if name in rows]])


def _export_columns(bars: pd.DataFrame) -> pd.DataFrame:
    """Select the times, as ISO text, and the prices. Bars without prices give their realized measures."""
    times = bars["time"]
    iso = times.map(lambda time: time.isoformat()) if is_intraday(times) else times.dt.strftime("%Y-%m-%d")
    columns = [name for name in (PRICE_ROLES if "close" in bars else MEASURE_ROLES) if name in bars]
    return bars[["time", *columns]].assign(time=iso)


def _write_csv(rows: pd.DataFrame) -> None:
    rows.to_csv(sys.stdout, index=False, float_format="%.15g", lineterminator="\n")


def check_symbols(entry: AssetEntry) -> dict[str, CheckedAsset]:
    """Read and check each symbol of an entry's files, with any `overrides` of its own. A fault raises nothing."""
    files = SourceFiles()
    panel: dict[str, CheckedAsset] = {}
    parts = read_panel(entry) if entry.symbol else files.panel(entry)
    for symbol, part in progress("Checking", parts.items()):
        member = entry.member(symbol, entry.name, len(parts) > 1)
        part = files.panel(member)[symbol] if symbol in entry.overrides else part
        check = part.check.copy()
        if part.fault:
            check.stops.append(Notice(ERROR, part.fault))
        panel[symbol] = CheckedAsset(check, member) if part.table is None else check_asset(part.table, member, check)
    return panel


def default_estimators(usable: list[str]) -> list[str]:
    """Choose the estimators of a first study, among the kinds that the data allow."""
    wanted = ["realized"] if "realized" in usable else ["close", "parkinson"]
    return [kind for kind in wanted if kind in usable]


def show_symbol(symbol: str) -> str:
    """Make a symbol fit one line of output."""
    return "".join(character if character.isprintable() else " " for character in symbol) or "(none)"
