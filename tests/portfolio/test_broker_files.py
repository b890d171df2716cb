"""Holdings as brokers and funds export them. Every file holds 1,000 AAA at 80 and 500 BRK-B at 40."""

import re
from functools import cache

import pandas as pd
import pytest
import yaml

import volgrid
from portfolio_helpers import DAYS, SETTINGS, market
from volgrid.api.arguments import prepare
from volgrid.core.errors import VolgridError
from volgrid.portfolio.tables.valuation import Valuation

# The positions, in dollars, that those holdings are worth.
TRUE_POSITIONS = {"AAA": 80_000, "BRK-B": 20_000}


@cache
def prices():
    """Return closes that include a London share in pence, a bond in percent, a money market fund and a rate."""
    closes = market().tail(500).set_axis(["AAA", "BRK-B", "LON.L", "GOV"], axis=1)
    closes = closes / closes.iloc[-1] * [80, 40, 250, 95]
    return closes.assign(MMF=1.0, GBPUSD=1.25 * (closes["GOV"] / 95) ** 0.3)


def valuation_of(tmp_path, text, **settings):
    """Value a portfolio in dollars whose holdings file has this text."""
    (tmp_path / "held.csv").write_text(text)
    portfolio = {"name": "book", "path": tmp_path / "held.csv", "currency": "USD", **settings}
    data = prepare(prices(), SETTINGS | {"portfolios": [portfolio]}).data
    return Valuation(data.portfolios["book"], data, data.returns)


def positions(tmp_path, text, **settings):
    """Return the last positions in dollars. Weights are taken to be of a capital of 100,000."""
    valuation = valuation_of(tmp_path, text, **settings)
    weights, capital = valuation.allocation.weights[-1], valuation.allocation.capital[-1]
    return dict(zip(valuation.prices.assets, weights * (1e5 if pd.isna(capital) else capital), strict=True))


def error_and_offers(tmp_path, text, **settings):
    """Return the message of the error that this file must cause, and the settings that it offers."""
    with pytest.raises(VolgridError) as raised:
        valuation_of(tmp_path, text, **settings)
    return str(raised.value), [yaml.safe_load(offer) for offer in re.findall(r"`(\w+: [^`]+)`", str(raised.value))]


EXPORTS = {
    "title, cash and total": """\
"Positions for account Individual ...123 as of 04:00 PM ET"

"Symbol","Description","Qty (Quantity)","Price","Price Chng %","Mkt Val (Market Value)","Ratings","Security Type"
"AAA","FIRST CO","1,000","$80.00","-1.2%","$80,000.00","B","Equity"
"BRK/B","SECOND CO","500","$40.00","0.3%","$20,000.00","A","Equity"
"Cash & Cash Investments","--","--","--","--","$5,000.50","--","Cash and Money Market"
"Account Total","--","--","--","--","$105,000.50","--","--"
""",
    "accounts, a sweep fund and footnotes": """\
Account Number,Account Name,Symbol,Description,Quantity,Last Price,Current Value,Cost Basis Total,Type
Z1,Joint,SWEEP**,HELD IN MONEY MARKET,,,$1234.56,,Cash,
Z1,Joint,AAA,FIRST CO,600,$80.00,$48000.00,$30000.00,Cash,
Z2,Pension,AAA,FIRST CO,400,$80.00,$32000.00,$41000.00,Margin,
Z2,Pension,BRKB,SECOND CO,0,$40.00,$0.00,$0.00,Margin,
Z2,Pension,BRK.B,SECOND CO,500,$40.00,$20000.00,$100.00,Margin,
Z2,Pension,Pending Activity,,,,-$100.00

"The data in this spreadsheet is provided for your use, and is not advice."
"01/04/2027 downloaded at 4:00 PM"
""",
    "a fund with a title block": """\
Sample Fund
Fund Holdings as of,"Jun 28, 2024"
Shares Outstanding,"1,000.00"
Stock,"-"

Ticker,Name,Sector,Asset Class,Market Value,Weight (%),Shares,Price,Currency,FX Rate,Market Currency,Accrual Date
AAA,FIRST CO,Energy,Equity,"80,000.00",78.43,"1,000.00",80.00,USD,1.00,USD,-
BRK B,SECOND CO,Utility,Equity,"20,000.00",19.61,500.00,40.00,USD,1.00,USD,-
XFUND,TREASURY FUND,Cash and/or Derivatives,Money Market,"1,500.00",1.47,"1,500.00",1.00,USD,1.00,USD,-
USD,USD CASH,Cash and/or Derivatives,Cash,500.00,0.49,500.00,100.00,USD,1.00,USD,-
""",
    "transactions below": """\
Account Number,Investment Name,Symbol,Shares,Share Price,Total Value
1,FIRST CO,AAA,1000,80,80000
1,SECOND CO,BRK-B,500,40,20000
1,MONEY FUND,MMF,700,1,700

Account Number,Trade Date,Settlement Date,Transaction Type,Symbol,Shares,Share Price
1,2013-01-02,2013-01-04,Buy,AAA,100,70
""",
    "lots with their summary": """\
Level,Symbol,Quantity,Acquired
Summary,AAA,1000,
Lot,AAA,700,2011-03-01
Lot,AAA,300,2012-05-02
Summary,BRK-B,500,
""",
    "share counts beside their values": "Symbol,Position,Market Value\nAAA,1000,80000\nBRK-B,500,20000\n",
    "money beside the same values": "Symbol,Position,Market Value\nAAA,80000,80000\nBRK-B,20000,20000\n",
    "values alone": "Ticker;Market Value\nAAA;80.000,00\nBRK-B;20.000,00\nTotal;100.000,00\n",
    "quantities and weights": "Ticker,Weight,Shares Held\nAAA,79.9,1000\nBRK-B,20.1,500\n",
    "percentages without a sign": "Ticker,Weight\nAAA,80\nBRK-B,20\n",
    "sections with subtotals": "Symbol,Quantity,Value\nAAA,1000,80000\nSubtotal,,80000\nSymbol,Quantity,Value\n"
    "BRK-B,500,20000\nSubtotal,,20000\nGrand Total,,100000\n",
}


@pytest.mark.parametrize("form", EXPORTS)
def test_an_export_holds_what_the_clean_file_does(tmp_path, form):
    assert positions(tmp_path, EXPORTS[form]) == pytest.approx(TRUE_POSITIONS)


@pytest.mark.parametrize(
    "text",
    [
        "Symbol,Quantity\nAAA,1000\n\nSecurities Sold Short\nSymbol,Quantity\nBRK-B,500\n",
        "Short positions\nSymbol,Quantity\nBRK-B,500\n\nLong positions\nSymbol,Quantity\nAAA,1000\n",
        "Long/Short Equity\nSymbol;Quantity\nAAA;1000\nBRK-B;500-\n",
        "Symbol,Quantity,Value\nShort Stocks,,\nBRK-B,500,20000\nTotal Short,,20000\nAAA,1000,80000\n",
    ],
)
def test_a_heading_or_a_trailing_minus_marks_a_short_position(tmp_path, text):
    assert positions(tmp_path, text) == pytest.approx({"AAA": 80_000, "BRK-B": -20_000})


def test_weights_that_fall_short_of_the_whole_are_noted(tmp_path):
    assert "add up to 60%" in valuation_of(tmp_path, "Ticker,Weight,Shares\nAAA,48,1000\nBRK-B,12,500\n").portfolio.note


def test_what_is_left_out_is_named(tmp_path):
    note = valuation_of(tmp_path, EXPORTS["title, cash and total"]).portfolio.note
    assert "Cash & Cash Investments" in note and "Account Total" in note and "Ratings" in note


@pytest.mark.parametrize(
    ("text", "further_positions"),
    [
        ("Symbol,Position\nAAA,1000\nBRK-B,500\n", {}),
        ("Symbol,Quantity\nAAA,600\nAAA,400\nBRK-B,500\n", {}),
        ("Symbol,Quantity,Type\nAAA,1000,stock\nBRK-B,500,stock\nAAA C90,5,option\n", {}),
        ("Symbol,Quantity,Type\nAAA,1000,stock\nBRK-B,500,stock\nGOV,10000,bond\n", {"GOV": 9500}),
        ("Symbol,Quantity,Value\nAAA,1000,80000\nBRK-B,500,20000\nGOV,10000,9500\n", {"GOV": 9500}),
        ("Symbol,Quantity\nAAA,1000\nBRK-B,500\nGBP,9000\n", {}),
        ("Symbol,Quantity\nAAA,1000\nBRK-B,500\nLON.L,2000\n", {"LON.L": 6250}),
        ("Symbol,Quantity,Currency\nAAA,1000,USD\nBRK-B,500,USD\nLON.L,2000,GBP\n", {"LON.L": 6250}),
        ("Symbol,Quantity,Currency,Value\nAAA,1000,USD,8e4\nBRK-B,500,USD,2e4\nLON.L,2000,USD,6250\n", {"LON.L": 6250}),
        ("Symbol,Name,Quantity\nAAA,FIRST,1000\nBRK-B,SECOND,500\nGOV,NOTE 2.75% Aug 2032,10000\n", {"GOV": 9500}),
        ("Symbol,Quantity,Date\nAAA,1000,2011-03-01\nBRK-B,500,2011-06-01\nGOV,10,2012-01-05\n", {"GOV": 950}),
    ],
)
def test_the_first_setting_offered_settles_an_ambiguous_file(tmp_path, text, further_positions):
    _, [setting, *_] = error_and_offers(tmp_path, text)
    assert positions(tmp_path, text, **setting) == pytest.approx(TRUE_POSITIONS | further_positions)


def test_weights_that_could_be_leverage_need_their_units(tmp_path):
    _, [setting, _] = error_and_offers(tmp_path, text := "Ticker,Weight\nAAA,8\nBRK-B,2\n")
    assert positions(tmp_path, text, **setting) == pytest.approx({"AAA": 8000, "BRK-B": 2000})


def test_other_tickers_are_mapped_or_skipped(tmp_path):
    message, [_, skipping] = error_and_offers(tmp_path, text := "Symbol,Quantity\nFIRST,1000\nBRK-B,500\nXYZ,7\n")
    assert "FIRST" in message and skipping == {"skip_rows": ["FIRST", "XYZ"]}
    assert positions(tmp_path, text, symbol_map={"FIRST": "AAA"}, skip_rows="XYZ") == pytest.approx(TRUE_POSITIONS)


@pytest.mark.parametrize(
    "settings", [{}, {"columns": {"quantity": "Quantity"}}, {"ignore_columns": ["Price", "Value"]}]
)
def test_the_files_values_show_pence_and_percent_of_face_value(tmp_path, settings):
    text = "Symbol,Quantity,Currency,Type,Price,Value\nLON.L,2000,GBP,stock,2.5,5000\nGOV,10000,USD,bond,95,9600\n"
    assert positions(tmp_path, text, **settings) == pytest.approx({"LON.L": 6250, "GOV": 9500})


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("Symbol,Quantity,Value\nAAA,1000,80000\nBRK-B,500,200000\n", {}, r"row 3 \(BRK-B\) has 200,000"),
        ("Symbol,Quantity,Price\nAAA,1000,640\nBRK-B,500,40\n", {}, r"row 2 \(AAA\) has 640 under Price"),
        ("Symbol,Quantity,Value\nAAA,1000,80000\nBRK-B,500,-20000\n", {}, "but is not short"),
        ("Symbol,Quantity,Weight\nAAA,1000,20\nBRK-B,500,80\n", {}, "under Weight"),
        ("Symbol,Quantity,Value\nAAA,1000,80000\nTotal,,100000\n", {}, "line 3 gives a total of 100,000"),
        ("Symbol,Position,Value\nAAA,1000,80000\n", {"columns": {"position": "Position"}}, "quantity: Position"),
        ("Symbol,Quantity,Value,Type\nAAA,1000,80000,Cash\nXYZ,10,900,Cash\n", {}, "unknown symbol 'XYZ'"),
        ("Symbol,Quantity,Value,Type\nAAA,1000,80000,Cash\nCASH,10,900,Cash\n", {}, "unknown symbol 'CASH'"),
        ("Symbol,Quantity,Price,Value\nAAA,1050,80,80000\n", {}, "its quantity times its price is 84,000"),
        ("Symbol,Name,Quantity\nAAA,FIRST,1000\nAAA,CALL FIRST EXP 2014,5\n", {}, "type option.*delete them"),
        ("Symbol,Currency,Market Value\nLON.L,GBp,5000\n", {}, "could be in each row's currency"),
        ("Activity Date,Symbol,Quantity\n2012-01-05,AAA,5\n", {}, "it lists trades"),
        ("Lot,Symbol,Quantity\n,AAA,1000\na,AAA,700\nb,AAA,300\n", {}, "row 2 may be the sum of the others"),
    ],
)
def test_a_file_that_disagrees_stops_at_its_row(tmp_path, text, settings, message):
    assert re.search(message, error_and_offers(tmp_path, text, **settings)[0])


def test_an_old_export_is_checked_at_its_own_day(tmp_path):
    day = (prices()["BRK-B"].tail(100) / 40 - 1).abs().idxmax()
    rows = "".join(f"{name},{size},{prices().at[day, name]}\n" for name, size in {"AAA": 1000, "BRK-B": 500}.items())
    assert positions(tmp_path, "Symbol,Quantity,Price\n" + rows) == pytest.approx(TRUE_POSITIONS)
    assert "so it may be old" in valuation_of(tmp_path, "Symbol,Quantity,Price\n" + rows).portfolio.note


@pytest.mark.filterwarnings("error::volgrid.VolgridWarning")
def test_a_fund_at_a_constant_price_is_cash_and_no_failure():
    portfolios = [
        {"name": "with", "positions": TRUE_POSITIONS | {"MMF": 5e4}},
        {"name": "without", "positions": TRUE_POSITIONS},
    ]
    var = volgrid.forecast(prices(), portfolios=portfolios, **SETTINGS).groupby("asset")["var_money"].last()
    assert var["with"] == var["without"] > 0


@pytest.mark.filterwarnings("error::volgrid.VolgridWarning")
@pytest.mark.parametrize("day", [DAYS[-1], DAYS[-1] + pd.Timedelta(days=3)])
def test_one_dated_set_of_holdings_with_a_newly_listed_stock_is_backtested(day):
    closes = market()[["A", "B"]].assign(NEW=market()["C"].tail(80))
    held = pd.DataFrame({"symbol": ["A", "B", "NEW"], "quantity": [100, 50, 10]})
    portfolios = [{"name": "dated", "path": held.assign(date=day)}, {"name": "undated", "path": held}]
    results = volgrid.backtest(
        closes, portfolios=[entry | {"correlations": ["dcc"]} for entry in portfolios], **SETTINGS
    )
    dated, undated = (rows.reset_index() for _, rows in results.tables["portfolio_risk"].groupby("portfolio"))
    assert list(dated["violations"]) == list(undated["violations"]) and dated["n"].min() > 100
    assert dated["note"].str.contains("assume that those were held before").any()
    assert results.outlook.query("asset == 'dated'")["low"].notna().all()


@pytest.mark.parametrize("shown", ["declared", "adjusted close", "both"])
def test_a_dated_quantity_follows_a_small_split(shown):
    close, day = market()["A"], DAYS[-30]
    quoted = pd.DataFrame({"date": DAYS, "close": close * (1 + 0.1 * (day > DAYS))})
    quoted = quoted if shown == "declared" else quoted.assign(adj_close=close)
    portfolio = {"name": "book", "path": pd.DataFrame({"date": [DAYS[0]], "symbol": ["prices"], "quantity": [1000]})}
    splits = {} if shown == "adjusted close" else {day: 1.1}
    outlook = volgrid.forecast(quoted, portfolios=[portfolio], splits=splits, **SETTINGS)
    assert outlook["capital"].iloc[-1] == pytest.approx(1100 * close.iloc[-1])
