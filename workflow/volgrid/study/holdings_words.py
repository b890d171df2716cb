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
    "shares/par value, shares/par, share quantity, par value, face value, nominal, pos",
    "value": "market value, mkt val, mkt value, current value, total value, position value, base market value, "
    "market value base, market value usd, value usd",
    "weight": "weighting, portfolio weight, fund weight, % of net assets, % of fund, % of portfolio, % of total, "
    "% of account, % of acct, percent of account, percent of portfolio, allocation",
    "price": "last price, market price, current price, share price, mark price, close price, "
    "closing price, last, close",
    "multiplier": "mult, contract size, point value",
    "currency": "ccy, currency primary",
    "quote_currency": "market currency, local currency, trading currency, price currency",
    "type": "security type, asset type, asset class, asset category, instrument type, class of shares",
}
SYNONYMS = {role: [normalise(name) for name in names.split(", ")] for role, names in HEADERS.items()}
SYNONYMS["symbol"] = ["holdingticker", "symbolcusip", "financialinstrument", *SPELLINGS["symbol"], "holding", "cusip"]
SYNONYMS["date"] = ["asof", "asofdate", "reportdate", "positiondate", *SPELLINGS["time"]]
WANTED = Wanted(["symbol"], ["date", "price", "multiplier", "currency", "quote_currency", "type"], AMOUNTS, SYNONYMS)

# Headers, as `normalise` leaves them, of columns that describe a holding and cannot change its size or its side.
DESCRIPTIVE = re.compile(
    "account|acct|portfolio|fund|name|description|company|issuer|sector|industry|exchange|location|country|region|"
    "rating|reinvest|dividend|gain|loss|profit|pl$|pnl|change|chng|chg|cost|basis|average|avg|purchase|acquired|"
    "opendate|opened|term$|yield|coupon|matur|accru|duration|cusip|sedol|isin|identifier|ticker|fxrate|notional|"
    "income|lot(id|no|number|date)|^type$|^of|^percentof|ratio$|wkhigh|wklow|volume"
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
FACE_VALUE = r"(?i)par ?value|face ?value"

# The words of rows that hold no security.
CASH = r"(?i)\b(?:cash|money[ -]market|sweep|core position|pending activity|(?:net )?other assets)\b"
TOTAL = r"(?i)(?:(?:grand|sub|account|portfolio|positions?|net)[ -]?)?totals?\b.*|.* totals?:?|sum|summary"
LEVELS = r"(?i)summary|lot|detail|header|data"
TRANSACTIONS = r"(?i)trade date|settlement date|transaction"
