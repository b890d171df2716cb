"""Download a ticker's daily prices from Yahoo Finance to a CSV file, which is then read like any other.

`pipeline/stored_prices.py` calls `ensure_download` for each asset that has a `ticker`. A download never replaces a file
that the user supplied, never loses a date that an earlier download had, and leaves out a bar that is not final yet.
"""

import logging
import re
from datetime import time
from pathlib import Path

import pandas as pd

from volgrid.core.errors import VolgridError
from volgrid.core.files import atomic_path
from volgrid.core.times import FRIDAY

PRICE_COLUMNS = ["Open", "High", "Low", "Close", "Adj Close"]
# A file is recognised as a download by its header, with or without a volume.
DOWNLOAD_HEADERS = [",".join(["Date", *PRICE_COLUMNS, *volume, "Ticker"]).encode() for volume in ([], ["Volume"])]
# The local time from which the day's bar is final: the exchange's close, and a margin for Yahoo's delay.
FINAL_TIME_BY_ZONE = {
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
# In any other zone, a late hour is assumed.
DEFAULT_FINAL_TIME = time(19)
# Currencies, futures and some German exchanges trade into the night, so today's bar is final only when their week ends.
LATE_TRADING_PATTERN = re.compile(r"=[XF]$|\.(NYB|CME|CBT|NYM|CMX|F|SG|MU|DU|BE|HM|HA)$", re.IGNORECASE)
WEEK_END_IN_NEW_YORK = time(17, 30)


class DownloadFailed(VolgridError):
    """No prices were downloaded. `has_older_file` says that the existing file can be used instead."""

    def __init__(self, message: str, has_older_file: bool) -> None:
        super().__init__(message)
        self.has_older_file = has_older_file


def fetch(ticker: str) -> pd.DataFrame:
    """Return Yahoo's whole unadjusted daily history, indexed by times in the exchange's zone.

    Left to its defaults, yfinance would give one month of adjusted prices, and an empty frame in place of an error.
    """
    import yfinance

    logging.getLogger("yfinance").setLevel(logging.CRITICAL)
    was_hiding = yfinance.config.debug.hide_exceptions
    yfinance.config.debug.hide_exceptions = False
    try:
        return yfinance.Ticker(ticker).history(period="max", interval="1d", auto_adjust=False, actions=False)
    finally:
        yfinance.config.debug.hide_exceptions = was_hiding


def ensure_download(ticker: str, path: Path, refresh: bool = False) -> None:
    """Download if the file is absent, if it is a download of another ticker, or if `refresh` asks for it."""
    if refresh or not path.exists() or _downloaded_ticker(path) not in (None, ticker.upper()):
        download(ticker, path)


def download(ticker: str, path: Path) -> None:
    """Write the ticker's history to `path`. If that fails, raise `DownloadFailed` and leave the file as it is."""
    saved_ticker = _downloaded_ticker(path) if path.exists() else None
    if path.exists() and saved_ticker is None:
        raise DownloadFailed(
            f"{path.name} is your own file, not a download, so it is kept; move it away to download anew",
            has_older_file=True,
        )
    is_refresh = saved_ticker == ticker.upper()
    try:
        table = _final_bars(ticker, fetch(ticker))
        failure = None if len(table) else "the reply was empty"
    except Exception as error:  # yfinance passes on the errors of several libraries.
        failure = f"{type(error).__name__}: {error}"[:200]
    if is_refresh and not failure:
        saved = pd.read_csv(path, index_col="Date").drop(columns="Ticker")
        if saved.index.isin(table.index).any():
            table = _add_missing_days(table, saved)
        else:
            failure = "the reply has none of the file's dates"
    if failure:
        advice = (
            f"{path.name} is unchanged, and holds {saved_ticker}"
            if saved_ticker
            else f"supply daily prices (date, open, high, low, close) as {path}"
        )
        raise DownloadFailed(f"could not download {ticker} from Yahoo ({failure}); {advice}", has_older_file=is_refresh)
    with atomic_path(path) as temporary:
        table.assign(Ticker=ticker).to_csv(temporary)


def _downloaded_ticker(path: Path) -> str | None:
    """Return the ticker that a download holds, in capitals, or None for a file that the user supplied."""
    # The lengths are limited, because the user's file may be binary, with no line ends.
    with path.open("rb") as file:
        header, first_row = file.readline(200).strip(), file.readline(1000).strip()
    return first_row.rpartition(b",")[2].decode(errors="replace").upper() if header in DOWNLOAD_HEADERS else None


def _final_bars(ticker: str, reply: pd.DataFrame) -> pd.DataFrame:
    """Return the bars of Yahoo's reply that have a close and are final, indexed by their dates as text."""
    if reply.empty:
        return reply
    table = reply[PRICE_COLUMNS].assign(Volume=reply.get("Volume")).dropna(subset="Close")
    local_time = pd.Timestamp.now(table.index.tz)
    dates = table.index.date
    table = table[dates <= local_time.date() if has_closed(ticker, local_time) else dates < local_time.date()]
    return table.set_axis(table.index.strftime("%Y-%m-%d")).rename_axis("Date")


def has_closed(ticker: str, local_time: pd.Timestamp) -> bool:
    """Return whether today's bar is final. `local_time` is the present time in the exchange's zone.

    Yahoo gives cryptocurrencies the zone UTC, and they never close.
    """
    if local_time.tz is None or str(local_time.tz) == "UTC":
        return False
    if LATE_TRADING_PATTERN.search(ticker):
        new_york = local_time.tz_convert("America/New_York")
        return local_time.day_of_week == new_york.day_of_week == FRIDAY and new_york.time() >= WEEK_END_IN_NEW_YORK
    return bool(local_time.time() >= FINAL_TIME_BY_ZONE.get(str(local_time.tz), DEFAULT_FINAL_TIME))


def _add_missing_days(reply: pd.DataFrame, saved: pd.DataFrame) -> pd.DataFrame:
    """Return the reply, with the saved days that it lacks.

    Yahoo restates history after a split or a dividend. The saved days are therefore rescaled by the ratio of new to
    saved prices on the last earlier day that both have, or else on the first later one.
    """
    is_missing = ~saved.index.isin(reply.index)
    if not is_missing.any():
        return reply
    ratios = {name: (reply[name].reindex(saved.index) / saved[name]).ffill().bfill() for name in ("Close", "Adj Close")}
    rescaled = {name: saved[name] * ratios.get(name, ratios["Close"]) for name in PRICE_COLUMNS}
    return pd.concat([saved.assign(**rescaled)[is_missing], reply])[reply.columns].sort_index()
