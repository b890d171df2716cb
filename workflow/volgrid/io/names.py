"""The column names that vendors use for each role."""

import re
import unicodedata

# Within a role, an earlier name wins when a file has several.
NAMES = {
    "time": "datetime, date time, date, timestamp, observation date, trade date, trading date, dtyyyymmdd, open time, "
    "dates, datadate, dlycaldt, time, gmt time, local time, day, "
    "fecha, datum, data, tarih, дата, 日期, 交易日期, 时间, 日付, 날짜",
    "clock": "time, hour, timestamp, hora, uhrzeit, zeit, heure, saat, время, 时间",
    "open": "open, open price, opening price, px open, apertura, eröffnung, eröffn, erster, ouverture, ouv, abertura, "
    "açılış, откр, открытие, 开盘价, 开盘, 始値, 시가, o",
    "high": "high, high price, px high, max, máximo, hoch, plus haut, haut, máxima, massimo, yüksek, макс, "
    "最高价, 最高, 高値, 고가, h",
    "low": "low, low price, px low, min, mínimo, tief, plus bas, bas, mínima, düşük, мин, 最低价, 最低, 安値, 저가, l",
    "close": "close, close last, close price, closing price, px last, last, last price, latest, prc, settle, "
    "settlement, cierre, último, schluss, schlusskurs, zuletzt, clôture, dernier, fechamento, chiusura, kapanış, "
    "şimdi, закрытие, цена, 收盘价, 收盘, 終値, 종가, price, c",
    "adj_close": "adj close, adjusted close, close adj, adj close price, adjusted",
    "previous_close": "previous close, prev close, pre close, prior close, prev closing price, lclose, vortag, "
    "前收盘, 前收盘价, 昨收, 昨收价, 昨收盘, 前日終値",
    "volume": "volume, tickvol, tick volume, vol, px volume, total traded quantity, shares traded, volumen, volumi, "
    "wolumen, stück, hac, hacim, объём, 成交量, 交易量, 出来高, 거래량, v",
    "symbol": "permno, ticker, symbol, ticker symbol, tic, code, stock code, ts code, instrument, isin, ric, "
    "代码, 证券代码, 股票代码, contract, security, pair, asset, stock, company, name",
}
# A file's only other column is taken for the close, unless its name starts like this.
NOT_PRICES = ("vol", "ret", "change", "chg", "pct")
MEASURES = ("realized", "bipower", "downside", "upside", "quarticity")
PRICES = ("open", "high", "low", "close")
NUMBERS = (*PRICES, "adj_close", "return", *MEASURES)
# Evidence for the data check. A cell of theirs that cannot be read is missing, never an error.
EXTRAS = ("volume", "previous_close")
ROLES = ("time", "clock", "symbol", *NUMBERS, *EXTRAS)


def normalise(header: str) -> str:
    """A header without case, accents, punctuation, a unit in brackets or a prefix such as `SPY.` and `1. `."""
    text = unicodedata.normalize("NFKD", header).casefold().replace("ı", "i")
    text = re.sub(r"\((?!adj).*?\)|\[.*?\]|^\d+\. |^(?!adj|prev)[^\s.]+\.(?=[a-z]{3})", "", text.strip())
    return "".join(character for character in text if character.isalnum())


SPELLINGS = {role: [normalise(name) for name in names.split(", ")] for role, names in NAMES.items()}
