"""The words by which brokers and funds name the columns, the instruments and the special rows of a holdings file.

The other `holdings_*` modules match a file against these. A "role" is what a column holds, such as `quantity`. Unless
they are plainly lists, the strings are regular expressions. To support another broker's spelling, add it here.
"""

import re

from volgrid.io.column_names import CURRENCIES, SPELLINGS, normalise_header
from volgrid.io.numbers import CURRENCY_SIGN
from volgrid.io.records import RoleSpec

# The roles that can say how much is held. `value` is a market value, which is used to check a quantity.
AMOUNT_ROLES = ("quantity", "position", "value", "weight")
# How messages speak of each kind of amount.
AMOUNT_PLURALS = {"weight": "weights", "position": "positions", "quantity": "quantities"}
AMOUNT_MEANINGS = {
    "weight": "a fraction of the capital",
    "position": "money, and not shares or contracts",
    "quantity": "a plain count of shares or contracts",
}
# Each role's own name is a header for it too. Within a role, an earlier header wins when a file has several.
HEADERS_BY_ROLE = {
    "quantity": "qty, shares, units, contracts, shares held, units held, number of shares, no of shares, share count, "
    "shares/par value, shares/par, share quantity, par value, face value, nominal, pos, stück, stück/nominal, "
    "anzahl, aantal, quantité, cantidad",
    "value": "market value, mkt val, mkt value, current value, total value, position value, base market value, "
    "market value base, kurswert, marktwert, waarde, valeur, equity",
    "weight": "weighting, portfolio weight, fund weight, % of net assets, % of fund, % of portfolio, % of total, "
    "% of account, % of acct, percent of account, percent of portfolio, allocation",
    "price": "last price, market price, current price, share price, mark price, close price, "
    "closing price, last, close, closing, kurs, koers, cours",
    "multiplier": "mult, contract size, point value",
    "currency": "ccy, currency primary, währung",
    "side": "l/s, long/short",
    "quote_currency": "market currency, local currency, trading currency, price currency",
    "type": "security type, asset type, asset class, asset category, instrument type, class of shares",
}
# The same, as `normalise_header` leaves them: in lower case, without spaces or punctuation.
SYNONYMS = {role: [normalise_header(name) for name in names.split(", ")] for role, names in HEADERS_BY_ROLE.items()}
# A value's header may end in a currency, as "Market Value USD" and "Value in EUR" do.
SYNONYMS["value"] += [
    f"{name}{word}{code.lower()}"
    for name in ("value", *SYNONYMS["value"])
    for word in ("", "in")
    for code in sorted(CURRENCIES)
]
SYNONYMS["symbol"] = ["holdingticker", "symbolcusip", "financialinstrument", *SPELLINGS["symbol"], "holding", "cusip"]
SYNONYMS["date"] = ["asof", "asofdate", "reportdate", "positiondate", *SPELLINGS["time"]]
WANTED_ROLES = RoleSpec(
    required=["symbol"],
    optional=["date", "price", "multiplier", "currency", "quote_currency", "type", "side"],
    one_of=AMOUNT_ROLES,
    synonyms=SYNONYMS,
)

# Headers, as `normalise_header` leaves them, of columns that describe a holding and cannot change its size or its side.
DESCRIPTIVE_HEADER = re.compile(
    "account|acct|portfolio|fund|name|description|company|issuer|sector|industry|exchange|location|country|region|"
    "rating|reinvest|dividend|gain|loss|profit|pl$|pnl|change|chng|chg|cost|basis|average|avg|purchase|acquired|"
    "opendate|opened|term$|yield|coupon|matur|accru|duration|cusip|sedol|isin|identifier|ticker|fxrate|notional|"
    "income|return|lot(id|no|number|date)|^type$|^of|^percentof|ratio$|wkhigh|wklow|volume"
)
# Headers, likewise, of columns that say which account holds a row.
ACCOUNT_HEADER = "(client)?(account|acct|portfolio)"
# A header that shows that a quantity is the face value of bonds.
FACE_VALUE_HEADER = r"(?i)par ?value|face ?value"
# Headers that show that a whole file lists trades, and not holdings.
TRADES_HEADER = r"(?i)transaction|trans code|activity date|^action$|^proceeds$"
# Headers that begin a table of transactions below the holdings.
TRANSACTIONS_HEADER = rf"{TRADES_HEADER}|trade date|settlement date"

# The sign that each cell of a column of sides stands for, and words that suggest a side within a longer text.
SIDE_SIGNS = dict.fromkeys(("long", "l", "buy", "b", "+"), 1) | dict.fromkeys(("short", "s", "sell", "-"), -1)
SIDE_WORD = r"(?i)\b(?:long|short|buy|sell|bought|sold)\b"

CURRENCY_OF_SIGN = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP"}
# A currency's code or sign, and its name in words, such as "US Dollar".
CURRENCY = rf"(?i:{'|'.join(sorted(CURRENCIES))})|{CURRENCY_SIGN}"
CURRENCY_NAME = r"(?i)(?:[\w.]+ ){0,2}(?:dollar|euro|yen|pound|sterling|franc|yuan|renminbi|rupee|kron[ae]|peso|won)s?"

# The words of a column of types, in any letter case.
FUTURE_TYPE = r"fut|(?:\w+ )?(?:future|forward)s?"
# The value of these does not follow from one price, so they are refused.
NONLINEAR_TYPE = r"opt|fop|(?:\w+ )?(?:option|call|put|swap|warrant)s?"
BOND_TYPE = r"(?:\w+ )?(?:bond|note|bill|gilt|treasury|treasuries|debenture)s?|fixed[ -]income"
SPOT_TYPE = r"(?:common )?(?:stock|share|equity|equities|etf|fund|index|coin|crypto|adr|reit|fx|spot|cash)s?"
KNOWN_TYPE = f"{FUTURE_TYPE}|{SPOT_TYPE}|{BOND_TYPE}|{NONLINEAR_TYPE}"
# What a row's description says of an instrument whose type has no column.
TYPE_DESCRIPTIONS = {
    "option": r"(?i)^(?:put|call)\b|\b(?:put|call)\b.*\bexp|\d (?:put|call)$",
    "future": r"(?i)\bfut(?:ures?)?\b.*\b[a-z]{3} ?\d\d",
    "bond": r"(?i)[a-z]{3}.*\d ?%.*\d\d|\d ?%.*[a-z]{3}.*\d\d",
}
# A fund's name may have the same words, so a description that matches this says nothing of the type.
FUND_NAME = r"(?i)\b(?:etf|etn|fund|trust)\b"

# A cell that stands for no symbol.
BLANK_SYMBOL = r"^(?:[-–—]+|(?i:n/a))$"
# Words that mark a row as cash, and symbols such as CASH_USD.
CASH_WORD = r"(?i)\b(?:cash|money[ -]market|sweep|core position|pending activity|(?:net )?other assets)\b"
CASH_SYMBOL = r"(?i)cash[\W_]\w+"
# A cell that marks its row as a sum of others.
TOTAL_LABEL = (
    r"(?i)(?:(?:grand|sub|account|portfolio|positions?|net)[ -]?)?totals?\b.*|.* totals?:?|sum|summary|all accounts|"
    "summe.*|gesamt.*"
)
# The cells of a column that only says at what level of detail each row is.
ROW_LEVEL = r"(?i)summary|lot|detail|header|data"
# The heading above short positions. It must be the whole cell, so that the name of a long/short fund is not one.
SHORT_SECTION_HEADING = (
    r"(?i)^(?:(?:\w+ ){0,3}sold short|\w+ ?[-–(] ?short|short (?:positions?|stocks?|equit(?:y|ies)|securities|sales)|"
    r"shorts?)(?<!long-short)[^a-z]*$"
)
# A title that says that the amounts below it are not plain money.
SCALED_AMOUNTS = r"(?i)\bin (?:thousands|millions|000s)\b"
# The symbols of American money market funds have five letters and end in XX. Stars mark a footnote.
MONEY_FUND_SYMBOL = r"[A-Z]{3}XX\**"

# By currency, the suffixes by which symbols such as SAP.DE name the exchanges that quote in it.
EXCHANGE_SUFFIXES = {
    "GBP": "L", "EUR": "DE F PA AS MI MC BR LS VI HE IR", "JPY": "T", "CHF": "SW", "HKD": "HK", "CAD": "TO",
    "AUD": "AX", "INR": "NS BO", "CNY": "SS SZ", "BRL": "SA", "KRW": "KS", "SEK": "ST", "NOK": "OL", "DKK": "CO",
    "TWD": "TW",
}  # fmt: skip


def exchange_currency(symbol: str) -> str:
    """Return the currency of the exchange that the symbol's suffix names, or "" if it names none."""
    suffix = symbol.rpartition(".")[2].upper() if "." in symbol else ""
    return next((code for code, suffixes in EXCHANGE_SUFFIXES.items() if suffix in suffixes.split()), "")


def currency_named_in(text: str) -> str:
    """Return the first currency that a text such as "Value (USD)" names, or "". A lone $ could be any dollar."""
    codes = [CURRENCY_OF_SIGN.get(word, word.upper()) for word in re.findall("[A-Za-z]+|[€£]", text)]
    return next((code for code in codes if code in CURRENCIES), "")
