"""volgrid check: what a run would make of each symbol in an asset's files."""

import sys
from collections import Counter
from datetime import timedelta

import pandas as pd

from volgrid.cli.terminal import console, status
from volgrid.core.errors import ERROR, Notice, VolgridError
from volgrid.core.progress import progress
from volgrid.core.times import is_intraday, show_time, step
from volgrid.core.wording import counted, listing
from volgrid.data.estimators import Estimator, usable_estimators
from volgrid.data.periods import CheckedAsset, examine
from volgrid.data.rules import REPAIRS, RULES, audit_of, data_warnings
from volgrid.io.names import MEASURES, PRICES, ROLES
from volgrid.io.reader import read_panel
from volgrid.report.table_writing import with_plain_text
from volgrid.run.sources import Files
from volgrid.study.asset_entries import AssetEntry

# A panel with more symbols lists only those that need attention, so that the output fits a screen.
LISTED_SYMBOLS = 15
LONGEST_HOLIDAY = timedelta(days=7)


def check(asset: AssetEntry, as_csv: bool, lists_all: bool = False) -> None:
    panel = examine_all(asset)
    if len(panel) == 1:
        [examined] = panel.values()
        _check_one(examined, as_csv)
    elif as_csv:
        _write_long(panel)
    else:
        _print_panel(panel, lists_all or len(panel) <= LISTED_SYMBOLS)


def _check_one(examined: CheckedAsset, as_csv: bool) -> None:
    bars, periods = examined.bars, examined.periods
    if bars is None or (periods is None and not as_csv):
        raise VolgridError("\n".join(examined.stops))
    if as_csv or periods is None:
        _write_csv(_exported(bars))
    else:
        _print_one(bars, periods, examined)
    for stop in examined.stops:
        status.print(f"A run would stop: {stop}")


def _print_one(bars: pd.DataFrame, periods: pd.DataFrame, examined: CheckedAsset) -> None:
    times = bars["time"]
    kind = f"bars of {step(times).total_seconds() / 60:g} min" if is_intraday(times) else "bars"
    zone = f" ({times.dt.tz})" if times.dt.tz else ""
    last_close = f" Last close: {bars['close'].iloc[-1]:.10g}." if "close" in bars else ""
    for contract in examined.check.found.get("last_contract", []):
        last_close = f" Last close: {contract}."
    console.print(f"{len(bars):,} {kind} from {show_time(times.iloc[0])} to {show_time(times.iloc[-1])}{zone}.")
    console.print(f"Columns: {', '.join(name for name in bars if name in ROLES)}.{last_close}")
    if examined.check.parts_read:
        console.print(examined.check.parts_read)
    estimators = ", ".join(usable_estimators(periods))
    console.print(f"{len(periods):,} periods can be used. Estimators available: {estimators}.\n")
    warnings = _warnings(examined)
    for warning in warnings:
        console.print(f"Warning: {warning}")
    found = [row for row in audit_of(examined.check) if examined.check.counts.get(row.check)]
    for row in sorted(found, key=lambda row: row.check not in REPAIRS):
        console.print(f"{row.check} ({row.times_found:,}, such as {row.examples}): {row.rule}")
    if not (found or warnings or examined.stops):
        console.print("Nothing is suspect.")
    elif not examined.stops:
        console.print("\nNone of this stops a run.")


def _warnings(examined: CheckedAsset) -> list[str]:
    periods = examined.periods
    if periods is None:
        return []
    estimators = [Estimator.parse({"kind": kind}) for kind in main_estimators(usable_estimators(periods))]
    return list(
        dict.fromkeys(
            str(doubt)
            for estimator in estimators
            for doubt in data_warnings(examined.check, periods, estimator, examined.asset)
        )
    )


def _print_panel(panel: dict[str, CheckedAsset], lists_all: bool) -> None:
    """A line a symbol, never folded, so that the output can be searched. Those that would stop come first."""
    stopped = [symbol for symbol, examined in panel.items() if examined.stops]
    console.print(f"{len(panel):,} symbols, of which {len(stopped) or 'none'} would stop a run.")
    for parts in dict.fromkeys(filter(None, (examined.check.parts_read for examined in panel.values()))):
        console.print(parts)
    ends = {symbol: one.bars["time"].iloc[-1].date() for symbol, one in panel.items() if one.bars is not None}
    if early := [show_symbol(symbol) for symbol, end in ends.items() if end < max(ends.values()) - LONGEST_HOLIDAY]:
        console.print(f"The prices run to {max(ends.values())}, but end over a week earlier for {listing(early)}.")
    doubtful = [symbol for symbol, examined in panel.items() if not examined.stops and _is_doubtful(examined)]
    listed = list(panel) if lists_all else [*stopped, *doubtful[: max(LISTED_SYMBOLS - len(stopped), 0)]]
    if listed:
        rows = [["Symbol", "Rows", "From", "To", "Run", "Findings (rows)"], *(_row(s, panel[s]) for s in listed)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        console.print("\n" + "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
    if not lists_all:
        unlisted = set(doubtful) - set(listed)
        rest = (
            f"{len(unlisted):,} more have warnings or repaired prices"
            if unlisted
            else "The others have no suspect price"
        )
        console.print(f"{rest}. Add --all to list every symbol.")
    console.print()
    counts = Counter(rule for examined in panel.values() for rule, count in examined.check.counts.items() if count)
    for rule in sorted((rule for rule in RULES if rule in counts), key=lambda rule: rule not in REPAIRS):
        console.print(f"{rule} ({counted(counts[rule], 'symbol')}): {RULES[rule]}")
    console.print("\nAdd --set symbol=SYMBOL to see one in full.")
    if stopped:
        console.print("To settle several symbols, join their `overrides` in one mapping.")


def _is_doubtful(examined: CheckedAsset) -> bool:
    return bool(_warnings(examined)) or any(examined.check.counts.get(rule) for rule in REPAIRS)


def _row(symbol: str, examined: CheckedAsset) -> list[str]:
    bars = examined.bars
    span = ["-"] * 3 if bars is None else [f"{len(bars):,}", *map(show_time, bars["time"].iloc[[0, -1]])]
    counts = ", ".join(f"{rule} {count:,}" for rule, count in examined.check.counts.items() if count)
    findings = [" ".join(text.split()) for text in (*examined.stops, *_warnings(examined), counts) if text]
    return [show_symbol(symbol), *span, "stops" if examined.stops else "ok", " | ".join(findings)]


def _write_long(panel: dict[str, CheckedAsset]) -> None:
    tables = []
    for symbol, examined in panel.items():
        if examined.bars is not None:
            tables.append(_exported(examined.bars).assign(symbol=symbol))
        for stop in examined.stops:
            status.print(f"A run would stop for {show_symbol(symbol)}: {stop}")
    if not tables:
        raise VolgridError("no symbol could be read")
    rows = with_plain_text(pd.concat(tables, ignore_index=True))
    _write_csv(rows[[name for name in ("symbol", "time", *PRICES, *MEASURES) if name in rows]])


def _exported(bars: pd.DataFrame) -> pd.DataFrame:
    times = bars["time"]
    iso = times.map(lambda time: time.isoformat()) if is_intraday(times) else times.dt.strftime("%Y-%m-%d")
    return bars[["time", *(name for name in (PRICES if "close" in bars else MEASURES) if name in bars)]].assign(
        time=iso
    )


def _write_csv(rows: pd.DataFrame) -> None:
    rows.to_csv(sys.stdout, index=False, float_format="%.15g", lineterminator="\n")


def examine_all(entry: AssetEntry) -> dict[str, CheckedAsset]:
    """By symbol, each with its own `overrides`."""
    files = Files()
    panel: dict[str, CheckedAsset] = {}
    parts = read_panel(entry) if entry.symbol else files.panel(entry)
    for symbol, part in progress("Checking", parts.items()):
        member = entry.member(symbol, entry.name, len(parts) > 1)
        part = files.panel(member)[symbol] if symbol in entry.overrides else part
        check = part.check.copy()
        check.stops += [Notice(ERROR, part.fault)] if part.fault else []
        panel[symbol] = CheckedAsset(check, member) if part.table is None else examine(part.table, member, check)
    return panel


def main_estimators(usable: list[str]) -> list[str]:
    """Of the usable kinds, those that a first study forecasts."""
    wanted = ["realized"] if "realized" in usable else ["close", "parkinson"]
    return [kind for kind in wanted if kind in usable]


def show_symbol(symbol: str) -> str:
    return "".join(character if character.isprintable() else " " for character in symbol) or "(none)"
