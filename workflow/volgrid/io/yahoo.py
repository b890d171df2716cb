"""Download a ticker's daily prices once, outside the workflow."""

import logging
from pathlib import Path

import pandas as pd

from volgrid.errors import VolgridError
from volgrid.files import atomic

COLUMNS = ["Open", "High", "Low", "Close", "Adj Close"]


def fetch(ticker: str) -> pd.DataFrame:
    """Yahoo's reply. Left to its defaults, yfinance gives one month and overwrites the prices with adjusted ones."""
    import yfinance

    logging.getLogger("yfinance").setLevel(logging.CRITICAL)
    return yfinance.Ticker(ticker).history(period="max", interval="1d", auto_adjust=False, actions=False)


def download(ticker: str, path: Path) -> None:
    """Write the ticker's history to `path`. A failed or empty reply, or one that loses dates, changes nothing."""
    try:
        reply = fetch(ticker)
        reply = reply[COLUMNS].dropna(subset="Close") if len(reply) else reply
        # Today's bar is unfinished. The index is in the exchange's zone.
        reply = reply[reply.index.date < pd.Timestamp.now(reply.index.tz).date()] if len(reply) else reply
        cause = "" if len(reply) else "the reply was empty"
    except Exception as error:  # yfinance passes on the errors of several libraries.
        cause = f"{type(error).__name__}: {error}"[:200]
    if cause:
        advice = (
            f"{path} is unchanged" if path.exists() else f"supply daily prices (date, open, high, low, close) as {path}"
        )
        raise VolgridError(f"could not download {ticker} from Yahoo ({cause}); {advice}")
    table = reply.set_axis(reply.index.strftime("%Y-%m-%d")).rename_axis("Date").assign(Ticker=ticker)
    if path.exists():
        _check_replaceable(path, table)
    with atomic(path) as temporary:
        table.to_csv(temporary)


def _check_replaceable(path: Path, table: pd.DataFrame) -> None:
    with path.open("rb") as file:
        if file.readline().strip() != ",".join(["Date", *table]).encode():
            raise VolgridError(f"{path} is your own file, not a download, so it is kept; move it away to download anew")
    kept = pd.read_csv(path)["Date"]
    if kept.isin(table.index).mean() < 0.99 or kept.iloc[-1] > table.index[-1]:
        raise VolgridError(
            f"Yahoo's reply lacks dates that {path} has, so the file is unchanged; move it away to replace it"
        )
