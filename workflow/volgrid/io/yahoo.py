"""Download a ticker's daily prices, outside the workflow."""

import logging
import re
from datetime import time
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import atomic

PRICES = ["Open", "High", "Low", "Close", "Adj Close"]
# A download is known by its header, with or without a volume.
HEADERS = [",".join(["Date", *PRICES, *volume, "Ticker"]).encode() for volume in ([], ["Volume"])]
# When the day's bar is final, by the exchange's zone: the close, and time for Yahoo's delay.
FINAL = {
    "America/New_York": time(16, 30),
    "America/Toronto": time(16, 30),
    "America/Chicago": time(15, 45),
    "Europe/London": time(17),
    "Europe/Berlin": time(18),
    "Europe/Paris": time(18),
    "Europe/Amsterdam": time(18),
    "Europe/Zurich": time(18),
    "Asia/Tokyo": time(16),
    "Asia/Seoul": time(16),
    "Asia/Shanghai": time(15, 30),
    "Asia/Hong_Kong": time(16, 40),
    "Asia/Kolkata": time(16),
    "Australia/Sydney": time(16, 45),
}
FINAL_ELSEWHERE, FRIDAY_FINAL_IN_NEW_YORK = time(19), time(17, 30)
# Currencies, futures, and German exchanges that trade into the night.
TRADES_LATE = re.compile(r"=[XF]$|\.(NYB|CME|CBT|NYM|CMX|F|SG|MU|DU|BE|HM|HA)$", re.IGNORECASE)


class DownloadFailed(VolgridError):
    """`has_older_file` says that the file holds an earlier download of the same ticker, which can serve."""

    def __init__(self, message: str, has_older_file: bool = False) -> None:
        super().__init__(message)
        self.has_older_file = has_older_file


def fetch(ticker: str) -> pd.DataFrame:
    """Yahoo's reply. Left to its defaults, yfinance gives one month of adjusted prices, and no reply for an error."""
    import yfinance

    logging.getLogger("yfinance").setLevel(logging.CRITICAL)
    hidden, yfinance.config.debug.hide_exceptions = yfinance.config.debug.hide_exceptions, False
    try:
        return yfinance.Ticker(ticker).history(period="max", interval="1d", auto_adjust=False, actions=False)
    finally:
        yfinance.config.debug.hide_exceptions = hidden


def ensure_download(ticker: str, path: Path, refresh: bool = False) -> None:
    """Download if the file is absent, if it is a download of another ticker, or if `refresh` asks for it."""
    if refresh or not path.exists() or _downloaded_ticker(path) not in (None, ticker.upper()):
        download(ticker, path)


def download(ticker: str, path: Path) -> None:
    """Write the ticker's history to `path`. A failed or empty reply changes nothing, and no date is ever lost."""
    held = _downloaded_ticker(path) if path.exists() else None
    if path.exists() and held is None:
        message = f"{path.name} is your own file, not a download, so it is kept; move it away to download anew"
        raise DownloadFailed(message, has_older_file=True)
    try:
        table = _finished_days(ticker, fetch(ticker))
        cause = "" if len(table) else "the reply was empty"
    except Exception as error:  # yfinance passes on the errors of several libraries.
        cause = f"{type(error).__name__}: {error}"[:200]
    if not cause and held == ticker.upper():
        kept = pd.read_csv(path, index_col="Date").drop(columns="Ticker")
        if kept.index.isin(table.index).any():
            table = _with_missing_days(table, kept)
        else:
            cause = "the reply has none of the file's dates"
    if cause:
        supply = f"supply daily prices (date, open, high, low, close) as {path}"
        advice = f"{path.name} is unchanged, and holds {held}" if held else supply
        raise DownloadFailed(f"could not download {ticker} from Yahoo ({cause}); {advice}", held == ticker.upper())
    with atomic(path) as temporary:
        table.assign(Ticker=ticker).to_csv(temporary)


def _downloaded_ticker(path: Path) -> str | None:
    """The ticker that a download holds, or None for a user's own file."""
    with path.open("rb") as file:
        header, row = file.readline(200).strip(), file.readline(1000).strip()
    return row.rpartition(b",")[2].decode(errors="replace").upper() if header in HEADERS else None


def _finished_days(ticker: str, reply: pd.DataFrame) -> pd.DataFrame:
    if reply.empty:
        return reply
    table = reply[PRICES].assign(Volume=reply.get("Volume")).dropna(subset="Close")
    # The index is in the exchange's zone.
    now, dates = pd.Timestamp.now(table.index.tz), table.index.date
    table = table[(dates < now.date()) | ((dates == now.date()) & has_closed(ticker, now))]
    return table.set_axis(table.index.strftime("%Y-%m-%d")).rename_axis("Date")


def has_closed(ticker: str, now: pd.Timestamp) -> bool:
    """Whether today's bar is final. `now` is in the exchange's zone, which is UTC for coins."""
    if now.tz is None or str(now.tz) == "UTC":
        return False
    if TRADES_LATE.search(ticker):
        new_york = now.tz_convert("America/New_York")
        return now.day_of_week == new_york.day_of_week == 4 and new_york.time() >= FRIDAY_FINAL_IN_NEW_YORK
    return bool(now.time() >= FINAL.get(str(now.tz), FINAL_ELSEWHERE))


def _with_missing_days(reply: pd.DataFrame, kept: pd.DataFrame) -> pd.DataFrame:
    """The reply with the file's days that it lacks, which are put on its basis by the nearest day that both have."""
    missing = ~kept.index.isin(reply.index)
    if not missing.any():
        return reply
    bases = {name: (reply[name].reindex(kept.index) / kept[name]).ffill().bfill() for name in ("Close", "Adj Close")}
    rescaled = {name: kept[name] * bases.get(name, bases["Close"]) for name in PRICES}
    return pd.concat([kept.assign(**rescaled)[missing], reply])[reply.columns].sort_index()
