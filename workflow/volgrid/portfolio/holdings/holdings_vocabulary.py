"""The words by which brokers and funds name the columns and the special rows of a holdings file."""

import re

from volgrid.io.names import CURRENCIES, SPELLINGS, normalise
from volgrid.io.numbers import CURRENCY_SIGN
from volgrid.io.records import Wanted

# The roles that can say how much is held. `value` is a market value, which is used to check a quantity.
AMOUNTS = ("quantity", "position", "value", "weight")
# Within a role, an earlier header wins when a file has several.
HEADERS = {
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
SYNONYMS = {role: [normalise(name) for name in names.split(", ")] for role, names in HEADERS.items()}
SYNONYMS["value"] += [
    f"{name}{word}{code.lower()}"
    for name in ("value", *SYNONYMS["value"])
    for word in ("", "in")
    for code in sorted(CURRENCIES)
]
SYNONYMS["symbol"] = ["holdingticker", "symbolcusip", "financialinstrument", *SPELLINGS["symbol"], "holding", "cusip"]
SYNONYMS["date"] = ["asof", "asofdate", "reportdate", "positiondate", *SPELLINGS["time"]]
WANTED = Wanted(
    ["symbol"], ["date", "price", "multiplier", "currency", "quote_currency", "type", "side"], AMOUNTS, SYNONYMS
)

# Headers, as `normalise` leaves them, of columns that describe a holding and cannot change its size or its side.
DESCRIPTIVE = re.compile(
    "account|acct|portfolio|fund|name|description|company|issuer|sector|industry|exchange|location|country|region|"
    "rating|reinvest|dividend|gain|loss|profit|pl$|pnl|change|chng|chg|cost|basis|average|avg|purchase|acquired|"
    "opendate|opened|term$|yield|coupon|matur|accru|duration|cusip|sedol|isin|identifier|ticker|fxrate|notional|"
    "income|return|lot(id|no|number|date)|^type$|^of|^percentof|ratio$|wkhigh|wklow|volume"
)
SIGNS = dict.fromkeys(("long", "l", "buy", "b", "+"), 1) | dict.fromkeys(("short", "s", "sell", "-"), -1)
SIDE_WORDS = r"(?i)\b(?:long|short|buy|sell|bought|sold)\b"
SIGNS_OF_MONEY = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP"}
CURRENCY = rf"(?i:{'|'.join(sorted(CURRENCIES))})|{CURRENCY_SIGN}"
CURRENCY_NAME = r"(?i)(?:[\w.]+ ){0,2}(?:dollar|euro|yen|pound|sterling|franc|yuan|renminbi|rupee|kron[ae]|peso|won)s?"

# The words of a column of types, in any letter case.
FUTURE = r"fut|(?:\w+ )?(?:future|forward)s?"
DERIVATIVE = r"opt|fop|(?:\w+ )?(?:option|call|put|swap|warrant)s?"
BOND = r"(?:\w+ )?(?:bond|note|bill|gilt|treasury|treasuries|debenture)s?|fixed[ -]income"
OUTRIGHT = r"(?:common )?(?:stock|share|equity|equities|etf|fund|index|coin|crypto|adr|reit|fx|spot|cash)s?"
KNOWN_TYPE = f"{FUTURE}|{OUTRIGHT}|{BOND}|{DERIVATIVE}"
# What a row's description says of an instrument whose type has no column. A fund's name may have the same words.
DESCRIBED = {
    "option": r"(?i)^(?:put|call)\b|\b(?:put|call)\b.*\bexp|\d (?:put|call)$",
    "future": r"(?i)\bfut(?:ures?)?\b.*\b[a-z]{3} ?\d\d",
    "bond": r"(?i)[a-z]{3}.*\d ?%.*\d\d|\d ?%.*[a-z]{3}.*\d\d",
}
FUND = r"(?i)\b(?:etf|etn|fund|trust)\b"
FACE_VALUE = r"(?i)par ?value|face ?value"

# The words of rows that hold no security.
CASH = r"(?i)\b(?:cash|money[ -]market|sweep|core position|pending activity|(?:net )?other assets)\b"
TOTAL = (
    r"(?i)(?:(?:grand|sub|account|portfolio|positions?|net)[ -]?)?totals?\b.*|.* totals?:?|sum|summary|all accounts|"
    "summe.*|gesamt.*"
)
LEVELS = r"(?i)summary|lot|detail|header|data"
TRADES = r"(?i)transaction|trans code|activity date|^action$|^proceeds$"
TRANSACTIONS = rf"{TRADES}|trade date|settlement date"
# A whole heading, so that the name of a long/short fund is not one.
SHORT_SECTION = (
    r"(?i)^(?:(?:\w+ ){0,3}sold short|\w+ ?[-–(] ?short|short (?:positions?|stocks?|equit(?:y|ies)|securities|sales)|"
    r"shorts?)(?<!long-short)[^a-z]*$"
)
SCALED = r"(?i)\bin (?:thousands|millions|000s)\b"
# American money market funds have five letters that end so.
MONEY_FUND = r"[A-Z]{3}XX\**"

# The currency that the exchange suffix of a symbol stands for, as in SAP.DE.
_SUFFIXES = {
    "GBP": "L", "EUR": "DE F PA AS MI MC BR LS VI HE IR", "JPY": "T", "CHF": "SW", "HKD": "HK", "CAD": "TO",
    "AUD": "AX", "INR": "NS BO", "CNY": "SS SZ", "BRL": "SA", "KRW": "KS", "SEK": "ST", "NOK": "OL", "DKK": "CO",
    "TWD": "TW",
}  # fmt: skip
SUFFIX_CURRENCIES = {suffix: code for code, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
