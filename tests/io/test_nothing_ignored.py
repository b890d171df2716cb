"""Every column and sheet is used or named, and each piece of advice gives what the clean file gives."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import yaml
from simulation import garch_bars

import volgrid
from data_helpers import market
from helpers import periods_in
from volgrid.api.arguments import prepare
from volgrid.core.errors import VolgridError
from volgrid.io.reader import panel_from_frame
from volgrid.io.source import Source
from volgrid.portfolio.holdings.positions import weights_and_capital

CLEAN = market("close", 400).rename(columns={"time": "date"})
ROWS = np.arange(400)
RETURNS = np.log(CLEAN["close"]).diff()


def stop_message(prices, **settings):
    """Return the message with which the file, or some of its assets, stop."""
    try:
        refused = prepare(prices, settings).data.refused
    except VolgridError as error:
        return str(error)
    assert refused, "nothing stopped"
    return "\n".join(asset.reason for asset in refused.values())


def jump_notice(prices):
    """Return the notice about the jumps that an unused column of one series explains."""
    return panel_from_frame(prices, Source())[""].check.suspected_actions[0].notice


def offers(message):
    """Return the settings that a message offers, as a study would read them."""
    return [yaml.safe_load(text) for text in re.findall(r"`(\w+: [^`]+)`", message) if "NAME" not in text]


def periods_after_advice(prices, **settings):
    """Return each asset's periods, once the first setting that the stop offers is applied."""
    return periods_in(prices, **settings | offers(stop_message(prices, **settings))[0])


# RAW has an false fall, by a factor of 1.08, on row 300. Each of the columns below accounts for it in another form.
FACTOR = np.where(ROWS < 300, 1.08, 1.0)
RAW = CLEAN.assign(close=CLEAN["close"] * FACTOR)
EXPLAINING_COLUMNS = {
    "a simple return": np.expm1(RETURNS).round(6),
    "a percentage with its sign": (100 * np.expm1(RETURNS)).map("{:.4f}%".format),
    "a log return": RETURNS,
    "basis points": 1e4 * np.expm1(RETURNS),
    "a gross return": np.exp(RETURNS),
    "a ratio in words": np.where(ROWS == 300, "27-for-25", ""),
    "an index": 7 * CLEAN["close"],
    "a previous close": RAW["close"] / np.exp(RETURNS),
    "a divisor": FACTOR,
    "a multiplier": 3 / FACTOR,
    "a ratio": np.where(ROWS == 300, 1.08, 1),
    "a payout": np.where(ROWS == 300, 0.08 * CLEAN["close"], 0),
}


@pytest.mark.parametrize("form", EXPLAINING_COLUMNS)
def test_a_column_that_explains_a_jump_stops_until_it_adjusts_the_prices(form):
    prices = RAW.assign(zzz=EXPLAINING_COLUMNS[form])[::-1]
    notice = jump_notice(prices)
    assert (notice.kind, notice.dates) == ("explained_jumps", (CLEAN["date"][300],))
    np.testing.assert_allclose(periods_after_advice(prices)["prices"]["return"], RETURNS, atol=1e-5)
    ignored = periods_in(prices, **offers(stop_message(prices))[-1])["prices"]
    assert ignored["return"][300] == pytest.approx(RETURNS[300] - np.log(1.08))
    for settled in ({"splits": {CLEAN["date"][300]: 1.08}}, {"end": CLEAN["date"][299]}):
        np.testing.assert_allclose(periods_in(prices, **settled)["prices"]["return"][:300], RETURNS[:300], atol=1e-12)


def test_splits_and_dividends_may_have_a_column_each():
    paid = np.where(ROWS == 200, 0.1 * RAW["close"], 0)
    prices = RAW.assign(
        close=RAW["close"] * np.where(ROWS < 200, 1.1, 1), paid=paid, split=EXPLAINING_COLUMNS["a ratio"]
    )
    np.testing.assert_allclose(periods_after_advice(prices)["prices"]["return"], RETURNS, atol=1e-9)


def test_gross_returns_are_not_prices_but_a_pegged_price_is():
    assert "gross returns" in stop_message(CLEAN.assign(close=np.exp(RETURNS))[1:])
    assert periods_in(CLEAN.assign(close=1 + RETURNS.fillna(0).ewm(alpha=0.3).mean() / 10))


def test_a_second_block_is_recognised_by_its_serial_days(tmp_path):
    second = CLEAN.drop(index=range(10, 50, 7)).reset_index(drop=True)
    serial = (second["date"] - pd.Timestamp("1899-12-30")).dt.days
    table = pd.concat([CLEAN, serial, second["close"]], axis=1).set_axis(["date", "A", "", "B"], axis=1)
    table.to_csv(tmp_path / "p.csv", index=False)
    assert periods_in(tmp_path / "p.csv")["B"]["time"].tolist() == second["date"].tolist()


def test_read_stops_at_a_column_that_explains_a_jump_instead_of_dropping_it(tmp_path):
    RAW.assign(zzz=FACTOR).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(VolgridError, match="zzz") as error:
        volgrid.read(tmp_path / "a.csv")
    settings = offers(str(error.value))[0]
    np.testing.assert_allclose(
        periods_in(volgrid.read(tmp_path / "a.csv", **settings), **settings)["a"]["return"], RETURNS
    )


def test_a_label_that_changes_with_the_jumps_is_a_contract_or_stops():
    month = ROWS // 40
    rolled = CLEAN.assign(close=CLEAN["close"] * 1.04**month)
    joined = periods_after_advice(rolled.assign(series=[f"{2003 + m // 12}-{m % 12 + 1:02}" for m in month]))["prices"]
    np.testing.assert_allclose(joined["return"], RETURNS.mask(ROWS % 40 == 0), atol=1e-12)
    switched = CLEAN.assign(
        close=CLEAN["close"] * np.where(ROWS < 200, 1, 1.15), unit=np.where(ROWS < 200, "EUR", "USD")
    )
    notice = jump_notice(switched)
    assert (notice.kind, notice.dates) == ("explained_jumps", (CLEAN["date"][200],))
    assert str(notice) in stop_message(switched)
    assert offers(notice.advice) == [{"columns": {"symbol": "unit"}}, {"ignore_columns": ["unit"]}]


def test_harmless_columns_are_named_and_change_nothing():
    crashed = CLEAN.assign(close=CLEAN["close"] * np.where(ROWS < 300, 1, 0.75))
    close = crashed["close"]
    extras = {
        "change": close.pct_change(),
        "year": crashed["date"].dt.year,
        "signal": np.sign(close - close.rolling(20).mean()),
        "peak": close.cummax(),
        "source": "vendor",
    }
    data = prepare(crashed.assign(**extras), {}).data
    pd.testing.assert_frame_equal(data.periods("prices"), periods_in(crashed)["prices"])
    assert [row.examples for row in data.assets["prices"].audit if row.check == "unused"] == ["; ".join(extras)]


def test_a_column_that_tells_the_rows_of_a_date_apart_is_the_symbol():
    long = pd.concat([CLEAN.assign(wkn="X"), CLEAN.assign(wkn="Y", close=50 * np.exp(2 * RETURNS.fillna(0).cumsum()))])
    for assets in (periods_in(long), periods_after_advice(long.assign(wkn=long["wkn"].map({"X": 81, "Y": 82})))):
        first, second = assets.values()
        np.testing.assert_allclose([first["return"], second["return"]], [RETURNS, 2 * RETURNS], atol=1e-12)
    fields = long.assign(wkn=long["wkn"].map({"X": "Open", "Y": "Close"}))
    assert "wkn tells apart rows" in stop_message(fields)


def test_every_sheet_with_prices_is_offered_and_the_one_read_is_named(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        CLEAN.assign(close=5.5).rename(columns={"close": "AAA"}).assign(BBB=7.5).to_excel(workbook, sheet_name="Wide")
        CLEAN.to_excel(workbook, sheet_name="One", index=False)
    assert offers(stop_message(tmp_path / "a.xlsx")) == [{"sheet": "Wide"}, {"sheet": "One"}]
    assert prepare(tmp_path / "a.xlsx", {"sheet": "One"}).data.assets["a"].parts_read == "Sheet: One."


@pytest.mark.parametrize("layout", ["wide", "long"])
@pytest.mark.parametrize("scale", [1, 1e4])
def test_variances_are_not_taken_for_prices(layout, scale):
    truth = pd.DataFrame({name: garch_bars(400, seed)["realized"] for seed, name in enumerate("AB")})
    wide = (scale * truth).assign(date=CLEAN["date"])
    prices = wide if layout == "wide" else wide.melt("date", var_name="symbol", value_name="realized")
    assert "look like variances" in stop_message(prices)
    np.testing.assert_allclose(periods_after_advice(prices)["B"]["realized"], truth["B"])
    assert "move like prices" in stop_message(CLEAN, realized_units="percent_variance")


@pytest.mark.parametrize("scale", [1, 100])
def test_wide_returns_need_only_their_units(scale):
    wide = (scale * np.expm1(pd.DataFrame({"A": RETURNS, "B": -2 * RETURNS}))).assign(date=CLEAN["date"])[1:]
    assets = periods_after_advice(wide)
    np.testing.assert_allclose([assets["A"]["return"], assets["B"]["return"]], [RETURNS[1:], -2 * RETURNS[1:]])


def test_adjusted_closes_beside_unadjusted_ranges_are_read_without_the_ranges():
    bars = market("ohlc", 400).assign(close=0.8 * CLEAN["close"])
    for assets in (periods_after_advice(bars), periods_in(bars, columns=["time", "_", "_", "_", "close"])):
        assert "high" not in assets["prices"]
        np.testing.assert_allclose(assets["prices"]["return"], RETURNS, atol=1e-12)


def test_advice_in_a_panel_applies_to_its_own_symbol_and_keeps_earlier_advice():
    wide = pd.DataFrame({"date": CLEAN["date"], **dict.fromkeys("ABC", CLEAN["close"])})
    wide.loc[100, "A"] *= 1.5
    wide.loc[200, "B"] *= 1.5
    settings = offers(stop_message(wide))[0]
    assets = periods_after_advice(wide, **settings)
    assert {name: len(periods) for name, periods in assets.items()} == {"A": 399, "B": 399, "C": 400}


def test_a_splits_ratio_is_called_a_guess_and_its_neighbour_is_offered():
    message = stop_message(CLEAN.assign(close=CLEAN["close"] * np.where(ROWS < 300, 1, 1.13 / 5)))
    assert "guess" in message
    assert [next(iter(offer["splits"].values())) for offer in offers(message)[-2:]] == [4, 5]


def test_levels_that_cross_zero_get_a_short_stop():
    message = stop_message(CLEAN.assign(close=np.sin(ROWS / 9) + 0.5))
    assert ("cross zero" in message, offers(message), len(message) < 300) == (True, [], True)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.feather", lambda path: CLEAN.to_feather(path)),
        ("a.dta", lambda path: CLEAN.to_stata(path, write_index=False)),
        ("a.json", lambda path: CLEAN.to_json(path, orient="records", date_format="iso")),
        ("a.jsonl", lambda path: CLEAN.to_json(path, orient="records", date_format="iso", lines=True)),
        ("a.csv", lambda path: CLEAN.set_index("date")["close"].rename("a").rename_axis(None).to_csv(path)),
    ],
)
def test_other_formats_read_alike(tmp_path, name, write):
    write(tmp_path / name)
    np.testing.assert_allclose(periods_in(tmp_path / name)["a"]["close"], CLEAN["close"])


def test_frames_of_other_libraries():
    pd.testing.assert_frame_equal(periods_in(pa.table(CLEAN))["prices"], periods_in(CLEAN)["prices"])
    assert "to_pandas" in stop_message(object())


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.csv", lambda path: CLEAN.to_parquet(path), "parquet"),
        ("a.csv", lambda path: CLEAN.to_feather(path), "Feather"),
        ("a.pkl", lambda path: CLEAN.to_pickle(path), "pickle"),
        ("a.fst", lambda path: path.write_bytes(bytes(range(256))), ".fst files are not read"),
        ("a.json", lambda path: CLEAN.set_index("date").to_json(path, date_format="iso"), "JSON is not a list"),
        ("a.csv", lambda path: CLEAN.set_index("date").T.to_csv(path), "transpose"),
        (
            "a.csv",
            lambda path: pd.DataFrame(1.5, CLEAN["date"][:3], range(1001)).add_prefix("S").to_csv(path),
            "3 rows",
        ),
    ],
)
def test_the_error_for_an_unreadable_file_says_what_the_file_is(tmp_path, name, write, message):
    write(tmp_path / name)
    assert message in stop_message(tmp_path / name)


def weights_of(portfolio):
    return weights_and_capital(portfolio.holdings.amounts, portfolio.holdings.unit, None)[0]


def read_portfolio(tmp_path, text, **settings):
    (tmp_path / "h.csv").write_text(text, encoding=settings.get("encoding", "utf-8"))
    prices = pd.DataFrame({"date": CLEAN["date"], "A": CLEAN["close"], "B": CLEAN["close"][::-1].to_numpy()})
    entry = {"name": "book", "path": tmp_path / "h.csv", **settings}
    return prepare(prices, {"portfolios": [entry]}).data.portfolios["book"]


@pytest.mark.parametrize(
    "text",
    [
        "symbol,weight\nA,60%\nB,-40 %",
        "Ticker;Weight (%)\nA;60,0\nB;-40,0",
        "symbol,L/S,position\nA,Long,600\nB,SHORT,400",
        "symbol,direction,Position (USD),ccy\nA,long,$600,USD\nB,short,-$400,USD",
        "symbol,company,position\nA,Acme Holdings,600\nB,Bolt Industries,-400",
    ],
)
def test_holdings_as_people_write_them(tmp_path, text):
    assert weights_of(read_portfolio(tmp_path, text)).tolist() == [pytest.approx([0.6, -0.4])]


@pytest.mark.parametrize(
    "text",
    [
        "symbol,position,value\nA,3,600\nB,-9,-400",
        "symbol,way,position\nA,L,600\nB,S,400",
        "symbol,way,position\nA,B,600\nB,S,400",
        "Trade Date,symbol,position\n2001-03-01,A,600\n2001-06-01,B,-400",
        "valued,symbol,position\n2001-03-01,A,1\n2001-06-01,B,-400\n2001-06-01,A,600",
        "symbol,weight,position\nA,0.6,1\nB,-0.4,1",
    ],
)
def test_a_column_that_could_change_the_holdings_stops_until_it_is_used(tmp_path, text):
    with pytest.raises(VolgridError) as error:
        read_portfolio(tmp_path, text)
    assert weights_of(read_portfolio(tmp_path, text, **offers(str(error.value))[0]))[-1] == pytest.approx([0.6, -0.4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("symbol,position,devise\nA,600,EUR\nB,400,CHF", "currencies EUR, CHF"),
        ("symbol,position,unit\nA,600,US Dollar\nB,400,Japanese Yen", "currencies US Dollar"),
        ("symbol,position\nA,€600\nB,¥400", "a column `currency`"),
        ("symbol,sens,position\nA,achat,600\nB,vente,400", "could be a side"),
        ("symbol,Position ($m)\nA,6\nB,4", "unit"),
        ("symbol,Weight (%)\nA,0.6\nB,0.4", "percent or a fraction"),
        ("symbol,side,position\nA,long,-600\nB,short,400", "negative"),
    ],
)
def test_holdings_that_cannot_be_read_as_they_are(tmp_path, text, message):
    with pytest.raises(VolgridError, match=message):
        read_portfolio(tmp_path, text)


def test_holdings_take_the_settings_of_a_price_file_and_name_what_is_not_used(tmp_path):
    text, settings = "Titre;Société;Montant\nA;Société A;600\nB;Société B;-400", {"symbol": "Titre", "position": 3}
    portfolio = read_portfolio(tmp_path, text, columns=settings, encoding="cp1252")
    assert (weights_of(portfolio).tolist(), "Société" in portfolio.note) == ([[0.6, -0.4]], True)


def test_a_portfolio_of_prices_in_several_currencies_is_refused():
    prices = pd.concat([CLEAN.assign(symbol="A", quote="USD"), CLEAN.assign(symbol="B", quote="JPY")])
    settings = {"model": "har", "min_train": 100, "portfolios": [{"name": "book", "weights": "equal"}]}
    with pytest.warns(volgrid.VolgridWarning, match="USD and JPY") as caught:
        assert set(volgrid.forecast(prices, **settings)["asset"]) == {"A", "B"}
    assert "book" in set(volgrid.forecast(prices, **settings, **offers(str(caught[0].message))[-1])["asset"])


DATES = CLEAN["date"][30::63]
CALENDARS = {
    "another name": pd.DataFrame({"Report day": DATES, "EPS": 1.5}),
    "times of day": pd.DataFrame({"when": DATES.dt.strftime("%F 20:05:00-05:00")}),
    "an unknown symbol column": pd.DataFrame({"date": [*DATES, CLEAN["date"][5]], "firm": ["prices"] * 6 + ["other"]}),
    "a second date": pd.DataFrame({"date": DATES - pd.Timedelta(days=20), "published": DATES}),
}


def test_a_calendar_of_several_kinds_stops_and_one_with_harmless_labels_does_not():
    def events(calendar):
        return [{"name": "e", "path": calendar}]

    kinds = pd.DataFrame({"date": [*DATES, *CLEAN["date"][10::63]], "id": [1] * 6 + [2] * 7})
    flags = pd.DataFrame({"date": CLEAN["date"], "is_on": CLEAN["date"].isin(DATES).astype(int)})
    for calendar in (kinds, flags):
        assert "into kinds" in stop_message(CLEAN, events=events(calendar))
    assert periods_in(CLEAN, events=events(pd.DataFrame({"date": CLEAN["date"][10::30], "hour": [8, 17] * 6 + [8]})))


@pytest.mark.parametrize("form", CALENDARS)
def test_calendars_as_people_write_them(tmp_path, form):
    def marks(**settings):
        return periods_in(CLEAN, events=[{"name": "e", "path": tmp_path / "e.csv", **settings}])["prices"]["e_e"]

    CALENDARS[form].to_csv(tmp_path / "e.csv", index=False)
    settings = {}
    if form in ("an unknown symbol column", "a second date"):
        [settings, *_] = offers(stop_message(CLEAN, events=[{"name": "e", "path": tmp_path / "e.csv"}]))
    assert np.flatnonzero(marks(**settings) & 1).tolist() == list(DATES.index)
