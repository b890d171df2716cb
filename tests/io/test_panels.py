"""Tables of many symbols are read alike in every layout, and a fault in one symbol leaves the others intact."""

import numpy as np
import pandas as pd
import pytest

from helpers import table_of
from volgrid.core.errors import VolgridError
from volgrid.core.settings import NAME_PATTERN
from volgrid.io.reader import panel_from_frame, read_panel, safe_names, to_long_frame
from volgrid.io.records import read_records
from volgrid.io.source import Source

SYMBOLS = ["LOW", "OPEN", "C", "NA", "000001", "^GSPC", "BRK.B"]
FIELDS = ["open", "high", "low", "close", "volume"]
DAYS = pd.bdate_range("2023-01-02", periods=60, unit="us")


def bars(seed, times=DAYS):
    paths = 20 * (1 + seed) * np.exp(np.random.default_rng(seed).normal(0, 0.003, 30 * len(times)).cumsum())
    paths = paths.reshape(-1, 30).round(3)
    prices = [paths[:, 0], paths.max(axis=1), paths.min(axis=1), paths[:, -1], 1000.0 + np.arange(len(times)) % 7]
    return pd.DataFrame({"time": times, **dict(zip(FIELDS, prices, strict=True))})


TABLES = {symbol: bars(seed) for seed, symbol in enumerate(SYMBOLS)}
TABLES["C"] = TABLES["C"].tail(25).reset_index(drop=True)
TABLES["NA"] = TABLES["NA"].head(40)
LONG = pd.concat([table.assign(symbol=symbol) for symbol, table in TABLES.items()], ignore_index=True)
WIDE = LONG.pivot(index="time", columns="symbol", values="close")
YFINANCE = LONG.rename(columns=str.title).pivot(index="Time", columns="Symbol")
YFINANCE = YFINANCE.rename_axis(index="Date", columns=["Price", "Ticker"])


def assert_panel(panel, fields=FIELDS, except_for=()):
    assert set(panel) == set(SYMBOLS)
    for symbol in set(SYMBOLS) - set(except_for):
        assert panel[symbol].fault == ""
        pd.testing.assert_frame_equal(panel[symbol].table, TABLES[symbol][["time", *fields]])


def saved_source(tmp_path, text, name="panel.csv", **settings):
    (tmp_path / name).write_text(text)
    return Source(path=str(tmp_path / name), **settings)


FRAMES = {
    "long": LONG,
    "long by date, newest first": LONG.sort_values("time", ascending=False),
    "long in capitals": LONG.rename(columns={"time": "date", "symbol": "ticker"}).rename(columns=str.upper),
    "text dates": LONG.assign(time=LONG["time"].dt.strftime("%d/%m/%Y")),
    "dates as integers": LONG.assign(time=LONG["time"].dt.strftime("%Y%m%d").astype(int)),
    "date objects and categories": LONG.assign(time=LONG["time"].dt.date, symbol=LONG["symbol"].astype("category")),
    "midnight in Tokyo": LONG.assign(time=LONG["time"].dt.tz_localize("Asia/Tokyo")),
    "rows in two levels": LONG.set_index(["symbol", "time"]),
    "nullable types": LONG.convert_dtypes(),
    "yfinance": YFINANCE,
    "yfinance by ticker": YFINANCE.swaplevel(axis=1).sort_index(axis=1),
    "joined names": YFINANCE.set_axis([f"{symbol}.{field}" for field, symbol in YFINANCE], axis=1),
}
OTHER_FRAMES = {
    "levels without names": LONG.set_index(["time", "symbol"]).rename_axis([None, None]),
    "columns without names": YFINANCE.rename_axis(index=None, columns=[None, None]),
    "periods": LONG.assign(time=LONG["time"].dt.to_period("D")),
    "arrow types": LONG.convert_dtypes(dtype_backend="pyarrow"),
    "objects": LONG.astype(object),
}


@pytest.mark.parametrize("form", FRAMES | OTHER_FRAMES)
def test_frames_read_alike_and_are_left_unchanged(form):
    frame = (FRAMES | OTHER_FRAMES)[form]
    before = frame.copy(deep=True)
    assert_panel(panel_from_frame(frame, Source()))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize("form", ["long", "long by date, newest first", "yfinance", "yfinance by ticker"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_files_read_alike(tmp_path, form, suffix):
    getattr(FRAMES[form], f"to_{suffix}")(tmp_path / f"panel.{suffix}")
    assert_panel(read_panel(Source(path=str(tmp_path / f"panel.{suffix}"))))


def test_a_workbook_writes_each_field_once_above_its_tickers(tmp_path):
    YFINANCE.to_excel(tmp_path / "panel.xlsx")
    assert_panel(read_panel(Source(path=str(tmp_path / "panel.xlsx"))))


def test_wide_tables_hold_closes(tmp_path):
    assert_panel(panel_from_frame(WIDE, Source()), ["close"])
    assert_panel(read_panel(saved_source(tmp_path, WIDE.to_csv(sep=";", decimal=","))), ["close"])
    assert_panel(read_panel(saved_source(tmp_path, "Name,Closes\n" + WIDE.rename_axis(None).to_csv())), ["close"])


@pytest.mark.parametrize(
    "names",
    [
        ["O", "H", "L", "C", "T", "V"],
        ["10001", "10002"],
        ["DAY", "TIME", "CODE"],
        ["aaa", "low", "open"],
        ["LOW"],
        ["LAST", "PRC", "MAX", *(f"A{i}" for i in range(40))],
    ],
)
def test_tickers_that_look_like_roles_or_dates_stay_tickers(tmp_path, names):
    closes = pd.DataFrame({name: bars(seed)["close"] for seed, name in enumerate(names)}).set_axis(DAYS)
    panel = read_panel(saved_source(tmp_path, closes.to_csv()))
    assert {symbol: part.table["close"].tolist() for symbol, part in panel.items()} == closes.to_dict("list")


@pytest.mark.parametrize("settings", [{"symbol": "000001"}, {"columns": {"close": "000001"}}])
def test_a_series_chosen_from_a_wide_file_does_not_take_the_ticker_low_as_its_low(tmp_path, settings):
    table = table_of(saved_source(tmp_path, WIDE.to_csv(), **settings))[0]
    pd.testing.assert_frame_equal(table, TABLES["000001"][["time", "close"]])


def test_a_blank_inside_a_wide_column_is_a_missing_close():
    closes = WIDE.copy()
    closes.loc[DAYS[10], "LOW"] = np.nan
    closes["NEW"] = np.nan
    panel = panel_from_frame(closes, Source())
    assert panel["LOW"].table["close"].isna().tolist() == [day == DAYS[10] for day in DAYS]
    assert "no values" in panel["NEW"].fault


@pytest.mark.parametrize(
    ("column", "cell", "fault"),
    [
        ("close", "halted", "line 67: the close 'halted' is not a number"),
        ("time", "2023-02-31", "line 67: '2023-02-31' is not a date"),
        ("time", "", "line 67 has prices but no date"),
    ],
)
def test_a_bad_cell_in_a_long_file_costs_only_its_symbol(tmp_path, column, cell, fault):
    cells = LONG.astype(str)
    cells.loc[65, column] = cell
    panel = read_panel(saved_source(tmp_path, cells.to_csv(index=False)))
    assert panel["OPEN"].table is None
    assert fault in panel["OPEN"].fault
    assert_panel(panel, except_for=["OPEN"])


def test_a_bad_cell_or_a_repeated_name_in_a_wide_file_costs_only_its_symbol(tmp_path):
    cells = WIDE.astype(object)
    cells.loc[DAYS[3], "LOW"] = "halted"
    panel = read_panel(saved_source(tmp_path, pd.concat([cells, cells["OPEN"]], axis=1).to_csv()))
    assert "line 5: the close 'halted'" in panel["LOW"].fault
    assert "twice" in panel["OPEN"].fault
    assert_panel(panel, ["close"], except_for=["LOW", "OPEN"])


@pytest.mark.parametrize("above", ["Report\n", "sep=,\n", "Source,vendor\nExported,today\n", "```\n"])
def test_titles_are_not_taken_for_tickers(tmp_path, above):
    assert_panel(read_panel(saved_source(tmp_path, above + LONG[["symbol", "time", *FIELDS]].to_csv(index=False))))


@pytest.mark.parametrize("header", ["Date,AAA,Date,BBB", "AAA,,BBB,\nDate,Last,Date,Last", "day_a,AAA,day_b,BBB"])
def test_series_side_by_side_keep_their_own_dates(tmp_path, header):
    text = f"{header}\n2024-01-15,5.5,2024-01-16,70.5\n2024-01-16,5.6,2024-01-18,71.5\n2024-01-17,5.7,,\n"
    panel = read_panel(saved_source(tmp_path, text))
    closes = {symbol: dict(zip(p.table["time"].dt.day, p.table["close"], strict=True)) for symbol, p in panel.items()}
    assert closes == {"AAA": {15: 5.5, 16: 5.6, 17: 5.7}, "BBB": {16: 70.5, 18: 71.5}}


def test_a_long_file_may_start_with_years_of_blanks(tmp_path):
    blanks = pd.DataFrame({"time": pd.bdate_range("2021-01-01", periods=300), "symbol": "YOUNG"})
    panel = read_panel(saved_source(tmp_path, pd.concat([blanks, LONG]).to_csv(index=False)))
    assert panel.pop("YOUNG").table["close"].isna().sum() == 300
    assert_panel(panel)


def test_spellings_of_a_symbol_are_merged_unless_they_share_times():
    symbols = LONG["symbol"].copy()
    symbols[[3, 65]] = ["low", "OPEN."]
    assert_panel(panel_from_frame(LONG.assign(symbol=symbols), Source()))
    assert {"low", "LOW"} <= set(panel_from_frame(LONG.replace({"symbol": {"OPEN": "low"}}), Source()))


def test_rows_without_a_symbol_are_named():
    panel = panel_from_frame(LONG.assign(symbol=LONG["symbol"].mask(LONG["symbol"] == "NA")), Source())
    assert "row 146 has no symbol" in panel[""].fault


def test_a_panel_in_several_files(tmp_path):
    early = LONG["time"] < DAYS[45]
    parts = [
        saved_source(tmp_path, LONG[rows].to_csv(index=False), name) for name, rows in (("a", ~early), ("b", early))
    ]
    assert_panel(read_panel(Source(path=[part.path[0] for part in parts])))


def test_single_series_and_their_keys(tmp_path):
    table = TABLES["LOW"]
    closes = table.set_index("time")["close"]
    assert list(read_panel(saved_source(tmp_path, table.to_csv()))) == [""]
    assert list(read_panel(saved_source(tmp_path, table.assign(ticker="X").to_csv()))) == ["X"]
    assert list(panel_from_frame(YFINANCE.xs("C", level=1, axis=1, drop_level=False), Source())) == ["C"]
    for name, key in ((None, ""), ("Close", ""), ("LOW", "LOW")):
        pd.testing.assert_frame_equal(
            panel_from_frame(closes.rename(name), Source())[key].table, table[["time", "close"]]
        )


def test_a_long_table_of_one_measure_arrives_as_closes():
    assert_panel(
        panel_from_frame(LONG[["time", "symbol", "close"]].rename(columns={"close": "rv5"}), Source()), ["close"]
    )


@pytest.mark.parametrize(
    ("frame", "settings"),
    [
        (LONG, {}),
        (LONG.assign(low=LONG["low"].mask(LONG["symbol"] == "C")), {}),
        (bars(0, pd.date_range("2024-03-09 20:00", periods=40, freq="h", tz="America/New_York")), {}),
        (LONG.rename(columns={"volume": "rv", "close": "ret"}), {"columns": {"realized": "rv", "return": "ret"}}),
    ],
)
def test_the_long_frame_reads_back_as_the_same_tables(frame, settings):
    panel = panel_from_frame(frame, Source(**settings))
    assert list(to_long_frame(panel))[:2] == ["symbol", "time"]
    for source in (Source(), Source(**settings)):
        again = panel_from_frame(to_long_frame(panel), source)
        assert list(again) == list(panel)
        for symbol, part in panel.items():
            pd.testing.assert_frame_equal(again[symbol].table, part.table)


def test_safe_names():
    symbols = ["BRK.B", "BRK/B", "BRK B", "^GSPC", "GSPC", "abc", "ABC", "EURUSD=X", "平安", "茅台", "A" * 50, "A" * 51]
    names = safe_names(symbols)
    assert names == safe_names(reversed(symbols))
    assert all(map(NAME_PATTERN.fullmatch, names.values()))
    assert len({name.lower() for name in names.values()}) == len(symbols)
    assert [names[symbol] for symbol in ("BRK.B", "GSPC", "ABC", "EURUSD=X")] == ["BRK.B", "GSPC", "ABC", "EURUSD_X"]


def test_a_calendar_with_optional_columns(tmp_path):
    text = "Earnings\n\nTicker;Date;Known from\nNA;01/02/2024;15/01/2024\n000001;03/04/2024;\n;;\n"
    [path] = saved_source(tmp_path, text).path
    records = read_records(tmp_path / path, ["date"], ["symbol", "note", "known_from"], Source())
    times = records.times("date", "known_from")
    assert records.labels("symbol").to_dict() == {4: "NA", 5: "000001"}
    assert times["date"].tolist() == [pd.Timestamp("2024-02-01"), pd.Timestamp("2024-04-03")]
    assert times["known_from"].tolist() == [pd.Timestamp("2024-01-15"), pd.NaT]
    with pytest.raises(VolgridError, match="no header with the columns date, weight"):
        read_records(tmp_path / path, ["date", "weight"], [], Source())


def test_a_small_table_in_parquet(tmp_path):
    pd.DataFrame({"date": DAYS[:2], "symbol": [7203, 9984], "weight": [0.25, -1]}).to_parquet(tmp_path / "a.parquet")
    records = read_records(tmp_path / "a.parquet", ["date", "weight"], ["symbol"], Source())
    assert records.times("date")["date"].tolist() == list(DAYS[:2])
    assert records.numbers("weight")["weight"].tolist() == [0.25, -1]
    assert records.labels("symbol").tolist() == ["7203", "9984"]


@pytest.mark.parametrize("row", ["BBB,2024-01-17,1,070.5", "BBB,2024-01-17"])
def test_a_ragged_row_costs_only_its_symbol(tmp_path, row):
    text = f"symbol,date,close\nAAA,2024-01-16,5.5\nBBB,2024-01-16,70.5\n{row}\nAAA,2024-01-17,5.6\n"
    panel = read_panel(saved_source(tmp_path, text))
    assert panel["AAA"].table["close"].tolist() == [5.5, 5.6]
    assert "line 4 has" in panel["BBB"].fault
    with pytest.raises(VolgridError, match="line 4 has"):
        read_panel(saved_source(tmp_path, text.replace(row, row[1:])))
