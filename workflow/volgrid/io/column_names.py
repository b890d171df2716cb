"""The roles that a column of a price file can have, and the headers that vendors use for each.

A role is what a column means to volgrid, such as `time`, `symbol` or `close`. This module matches headers only.
`column_roles` then checks each match against the cells beneath it. To support a vendor's header, add it to
`VENDOR_HEADERS`.
"""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

# The user's setting `columns`: for each role that it names, a header or a position from 1.
UserColumns = Mapping[str, str | int]

PRICE_ROLES = ("open", "high", "low", "close")
MEASURE_ROLES = ("realized", "bipower", "downside", "upside", "quarticity")
# A cell in one of these columns must be a number or a mark for a missing value.
NUMBER_ROLES = (*PRICE_ROLES, "adj_close", "return", *MEASURE_ROLES)
# These columns are only evidence for the data check, so a cell that cannot be read is missing, and never an error.
EVIDENCE_ROLES = ("volume", "previous_close")
CONTRACT_ROLES = ("contract", "expiry")
# A table with any of these roles is *long*: each symbol or contract has rows of its own.
LONG_ROLES = ("symbol", *CONTRACT_ROLES)
# These roles identify a row. `clock` is the time of day, where that has a column of its own.
KEY_ROLES = ("time", "clock", *LONG_ROLES)
# This is a column of any kind that shows splits and dividends. Reading turns it into an adjusted close.
ADJUSTMENT = "adjustment"
ROLES = (*KEY_ROLES, *NUMBER_ROLES, *EVIDENCE_ROLES, ADJUSTMENT)

# If a file has several of a role's headers, the header that is listed first here wins.
VENDOR_HEADERS = {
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
# These letters name roles only in a header that has all of o, h, l and c. Otherwise a single letter is a ticker.
ROLE_LETTERS = frozenset("tohlcv")

# The next few constants are matched against headers as `normalise_header` leaves them.
# A file's only column of numbers is taken for the close, unless its header starts with one of these.
NON_PRICE_PREFIXES = ("vol", "ret", "change", "chg", "pct")
# Under these headers, CRSP marks a day without trades by writing the midpoint of bid and ask with a minus sign.
CRSP_PRICE_HEADERS = ("prc", "dlyprc")
# Headers of money that is paid into or out of an account.
CASH_FLOW_PATTERN = (
    r"(net|external)?(deposit|withdrawal|contribution|(cash|in|out)?flow|transfer)s?(amount|withdrawals?)?"
)
# Headers of a number that identifies a security.
IDENTIFIER_PATTERN = (
    r"(scheme|fund|security|sec|stock|share|company|asset|instrument|account)(code|id|number|no)|id|gvkey|cusip|cik"
)
# Headers of returns and realized measures. Their units are unknown, so these roles are suggested and never assumed.
HINT_PATTERNS = {
    "return": r"(log|daily|simple)?(ret|retx|rets|return.*)",
    "realized": r"r[vk]\d*(min)?|reali[sz]ed(?!quart|semi).*",
    "bipower": r"bp?v\d*|bipower.*",
    "downside": r"rsv|rvn|rsvn|downside.*",
    "upside": r"rvp|rsvp|upside.*",
    "quarticity": r"rq\d*|(reali[sz]ed)?quarticity",
}

# The remaining constants are matched against text as it is written.
PERCENT_PATTERN = r"(?i)%|percent|pct"
TICKER_PATTERN = r"[\^.]?[A-Z0-9][A-Z0-9.=/_&-]{0,14}"
_CURRENCY_CODES = (
    "USD EUR JPY GBP GBp GBX CHF CAD AUD NZD CNY CNH HKD SGD TWD KRW INR IDR MYR THB SEK NOK DKK PLN CZK HUF RUB TRY "
    "ILS SAR AED ZAR BRL MXN CLP"
)
CURRENCIES = frozenset(_CURRENCY_CODES.split())


@lru_cache(maxsize=50_000)
def normalise_header(header: str) -> str:
    """Return a header without case, accents, punctuation, a unit in brackets or a prefix such as `SPY.` or `1. `."""
    text = unicodedata.normalize("NFKD", header).casefold().replace("ı", "i")
    # "(adj)", "adj." and "prev." are part of the name, and stay.
    text = re.sub(r"\((?!adj).*?\)|\[.*?\]|^\d+\. |^(?!adj|prev)[^\s.]+\.(?=[a-z]{3})", "", text.strip())
    return "".join(character for character in text if character.isalnum())


# For each role, its normalised headers in order of preference.
SPELLINGS = {role: [normalise_header(name) for name in names.split(", ")] for role, names in VENDOR_HEADERS.items()}
# One of these headers shows that the columns beside it are the fields of one series, and not different symbols.
FIELD_HEADERS = {
    *SPELLINGS["volume"],
    *SPELLINGS["previous_close"],
    *("bid", "ask", "mid", "vwap", "change", "chg", "pctchange", "turnover", "openinterest", "dividends"),
} - ROLE_LETTERS
_ROLE_BY_SPELLING = {
    spelling: role
    for role in (*PRICE_ROLES, "adj_close", *EVIDENCE_ROLES)
    for spelling in SPELLINGS[role]
    if spelling not in ROLE_LETTERS
}


def field_role(header: str) -> str | None:
    """Return the role of a header that names a field of a bar, such as a price or the volume, or else None."""
    return _ROLE_BY_SPELLING.get(normalise_header(header))


def columns_by_name(header: list[str], user_columns: UserColumns) -> dict[str, list[int]]:
    """Return the columns, counted from 0, whose header names each role. Roles that no header names are left out.

    A role goes by the header that the user gave it, or else by the most preferred of its headers that the file has.
    It has several columns if the file repeats that header.
    """
    names = [normalise_header(cell) for cell in header]
    usable = set(names) if set("ohlc") <= set(names) else set(names) - ROLE_LETTERS
    columns = {}
    for role, spellings in SPELLINGS.items():
        preferred = next((spelling for spelling in spellings if spelling in usable), None)
        if preferred:
            columns[role] = [i for i, name in enumerate(names) if name == preferred]
    for role, label in user_columns.items():
        if isinstance(label, str):
            exact = [i for i, cell in enumerate(header) if cell.casefold() == label.casefold()]
            columns[role] = exact or [i for i, name in enumerate(names) if name and name == normalise_header(label)]
    return {role: positions for role, positions in columns.items() if positions}
