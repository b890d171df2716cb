"""The column names that vendors use for each role."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

# Within a role, an earlier name wins when a file has several.
NAMES = {
    "time": "datetime, date time, date, timestamp, observation date, trade date, trading date, dtyyyymmdd, open time, "
    "dates, datadate, dlycaldt, time, gmt time, local time, day, "
    "fecha, datum, data, tarih, дата, 日期, 交易日期, 时间, 日付, 날짜, t",
    "clock": "time, hour, timestamp, hora, uhrzeit, zeit, heure, saat, время, 时间",
    "open": "open, open price, opening price, px open, apertura, eröffnung, eröffn, erster, ouverture, ouv, abertura, "
    "açılış, откр, открытие, 开盘价, 开盘, 始値, 시가, otwarcie, dlyopen, o",
    "high": "high, high price, px high, max, máximo, hoch, plus haut, haut, máxima, massimo, yüksek, макс, "
    "最高价, 最高, 高値, 고가, 高, najwyższy, dlyhigh, h",
    "low": "low, low price, px low, min, mínimo, tief, plus bas, bas, mínima, düşük, мин, 最低价, 最低, 安値, 저가, "
    "低, najniższy, dlylow, l",
    "close": "close, close last, close price, closing price, px last, last, last price, latest, prc, settle, "
    "settlement, cierre, último, schluss, schlusskurs, zuletzt, clôture, dernier, fechamento, chiusura, kapanış, "
    "şimdi, закрытие, цена, 收盘价, 收盘, 終値, 종가, zamknięcie, dlyprc, price, c",
    "adj_close": "adj close, adjusted close, close adj, adj close price, adjusted",
    "previous_close": "previous close, prev close, pre close, prior close, prev closing price, lclose, vortag, "
    "前收盘, 前收盘价, 昨收, 昨收价, 昨收盘, 前日終値",
    "volume": "volume, tickvol, tick volume, vol, px volume, total traded quantity, shares traded, volumen, volumi, "
    "wolumen, stück, hac, hacim, объём, 成交量, 交易量, 出来高, 거래량, v",
    "symbol": "permno, ticker, symbol, ticker symbol, tic, code, stock code, ts code, instrument, isin, ric, "
    "代码, 证券代码, 股票代码, root, root symbol, security, pair, asset, stock, company, name, symbols, tickers, "
    "sym, unique id, commodity, product",
    "contract": "contract, contract code, contract month, contract name, delivery month, 合约, 合约代码",
    "expiry": "expiry, expiry date, expiry dt, expiration, expiration date, last trading day, 到期日, 最后交易日",
}
# A file's only other column is taken for the close, unless its name starts like this.
NOT_PRICES = ("vol", "ret", "change", "chg", "pct")
MEASURES = ("realized", "bipower", "downside", "upside", "quarticity")
PRICES = ("open", "high", "low", "close")
NUMBERS = (*PRICES, "adj_close", "return", *MEASURES)
# Evidence for the data check. A cell of theirs that cannot be read is missing, never an error.
EXTRAS = ("volume", "previous_close")
CONTRACT_KEYS = ("contract", "expiry")
# A table with any of these has rows of its own for each symbol or contract.
LONG_KEYS = ("symbol", *CONTRACT_KEYS)
KEYS = ("time", "clock", *LONG_KEYS)
# A column of any kind that shows splits and dividends. Reading turns it into an adjusted close.
ADJUSTMENT = "adjustment"
ROLES = (*KEYS, *NUMBERS, *EXTRAS, ADJUSTMENT)
# These are roles only in a header that has o, h, l and c. On its own, a letter is a ticker.
LETTERS = frozenset("tohlcv")
PERCENT = r"(?i)%|percent|pct"
# Headers, as `normalise` leaves them, of money paid into or out of an account, and of a security's number.
CASH_FLOW = r"(net|external)?(deposit|withdrawal|contribution|(cash|in|out)?flow|transfer)s?(amount|withdrawals?)?"
IDENTIFIER = (
    r"(scheme|fund|security|sec|stock|share|company|asset|instrument|account)(code|id|number|no)|id|gvkey|cusip|cik"
)
TICKER = r"[\^.]?[A-Z0-9][A-Z0-9.=/_&-]{0,14}"
_CURRENCY_CODES = (
    "USD EUR JPY GBP GBp GBX CHF CAD AUD NZD CNY CNH HKD SGD TWD KRW INR IDR MYR THB SEK NOK DKK PLN CZK HUF RUB TRY "
    "ILS SAR AED ZAR BRL MXN CLP"
)
CURRENCIES = frozenset(_CURRENCY_CODES.split())
# CRSP writes the midpoint of bid and ask with a minus sign, on a day without trades.
MIDPOINT_CLOSES = ("prc", "dlyprc")
HINTS = {
    "return": r"(log|daily|simple)?(ret|retx|rets|return.*)",
    "realized": r"r[vk]\d*(min)?|reali[sz]ed(?!quart|semi).*",
    "bipower": r"bp?v\d*|bipower.*",
    "downside": r"rsv|rvn|rsvn|downside.*",
    "upside": r"rvp|rsvp|upside.*",
    "quarticity": r"rq\d*|(reali[sz]ed)?quarticity",
}


@lru_cache(maxsize=50_000)
def normalise(header: str) -> str:
    """A header without case, accents, punctuation, a unit in brackets or a prefix such as `SPY.` and `1. `."""
    text = unicodedata.normalize("NFKD", header).casefold().replace("ı", "i")
    text = re.sub(r"\((?!adj).*?\)|\[.*?\]|^\d+\. |^(?!adj|prev)[^\s.]+\.(?=[a-z]{3})", "", text.strip())
    return "".join(character for character in text if character.isalnum())


SPELLINGS = {role: [normalise(name) for name in names.split(", ")] for role, names in NAMES.items()}
# Words that show the columns beside them to be fields of one series, and not symbols.
FIELD_WORDS = {
    *SPELLINGS["volume"],
    *SPELLINGS["previous_close"],
    *("bid", "ask", "mid", "vwap", "change", "chg", "pctchange", "turnover", "openinterest", "dividends"),
} - LETTERS
_ROLE_OF = {name: role for role in (*PRICES, "adj_close", *EXTRAS) for name in SPELLINGS[role] if name not in LETTERS}


def role_of(header: str) -> str | None:
    """The kind of number that a header names, if it does."""
    return _ROLE_OF.get(normalise(header))


def named_columns(header: list[str], given: Mapping[str, str | int]) -> dict[str, list[int]]:
    """For each role, the columns that bear the name that the user gave, or else its most preferred one."""
    names = [normalise(cell) for cell in header]
    known = set(names) if set("ohlc") <= set(names) else set(names) - LETTERS
    found = {}
    for role, spellings in SPELLINGS.items():
        if best := next((spelling for spelling in spellings if spelling in known), None):
            found[role] = [i for i, name in enumerate(names) if name == best]
    for role, wanted in given.items():
        if isinstance(wanted, str):
            exact = [i for i, cell in enumerate(header) if cell.casefold() == wanted.casefold()]
            found[role] = exact or [i for i, name in enumerate(names) if name and name == normalise(wanted)]
    return {role: columns for role, columns in found.items() if columns}
