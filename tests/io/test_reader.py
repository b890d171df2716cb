"""A single series is read alike in every vendor's form, and a broken or ambiguous file says what to do."""

import gzip
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import OHLC, read
from volgrid.core.errors import VolgridError
from volgrid.io import limits
from volgrid.io.numbers import parse_numbers, standardise

BARS = pd.DataFrame(
    {
        "time": pd.to_datetime(["2024-01-12", "2024-01-16", "2024-02-01"]),
        "open": [1200.5, 1210.25, 1190.0],
        "high": [1215.0, 1220.75, 1199.5],
        "low": [1195.25, 1201.0, 1180.0],
        "close": [1210.0, 1205.5, 1185.75],
    }
)
CLEAN = BARS.to_csv(index=False)


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def render(header, row, date="%Y-%m-%d", number=str, reverse=False):
    lines = [
        row.format(d=f"{time:{date}}", o=number(o), h=number(h), l=number(low), c=number(c))
        for time, o, h, low, c in BARS.itertuples(index=False)
    ]
    return "\n".join([header, *(lines[::-1] if reverse else lines)]) + "\n"


PLAIN = "date,open,high,low,close", "{d},{o},{h},{l},{c}"
QUOTED = '"{d}","{c}","{o}","{h}","{l}","","0,25%"'
FORMS = {
    "price means close": render("\ufeffDate,Price,Open,High,Low,Vol.,Change %", QUOTED, "%m/%d/%Y", reverse=True),
    "month names": render("Date,Price,Open,High,Low,Vol.,Change %", QUOTED, "%b %d, %Y", "{:,.2f}".format),
    "spanish": render("Fecha,Último,Apertura,Máximo,Mínimo,Vol.,% var.", QUOTED, "%d.%m.%Y", european),
    "turkish": render("Tarih,Şimdi,Açılış,Yüksek,Düşük,Hac.,Fark %", QUOTED, "%d.%m.%Y", european),
    "three header rows": render("Price,Close,High,Low,Open\nTicker,X,X,X,X\nDate,,,,", "{d},{c},{h},{l},{o}"),
    "dollars": render("Date,Close/Last,Volume,Open,High,Low", "{d},${c},7,${o},${h},${l}", "%m/%d/%Y"),
    "two-digit years": render("Date, Open, High, Low, Close", "{d}, {o}, {h}, {l}, {c}", "%m/%d/%y", reverse=True),
    "day first, two-digit years": render(*PLAIN, "%d/%m/%y"),
    "tabs": render("<DATE>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>", "{d}\t{o}\t{h}\t{l}\t{c}", "%Y.%m.%d"),
    "semicolons": render("DATUM;ERÖFFNUNG;HOCH;TIEF;SCHLUSS", "{d};{o};{h};{l};{c}", "%d.%m.%Y", european),
    "compact dates": render(
        "<TICKER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>", "X,{d},000000,{o},{h},{l},{c}", "%Y%m%d"
    ),
    "midnight in tokyo": render(*PLAIN, "%Y-%m-%d 00:00:00+09:00"),
    "quantmod": render("Index,SPY.Open,SPY.High,SPY.Low,SPY.Close", PLAIN[1], "%d-%b-%Y"),
    "title and total": "Prices of X\nExported,2024-03-01\n\n" + CLEAN + "\nTotal,3600,3635,3576,3601\n,,,,\n",
    "row numbers first": BARS.set_axis([15000, 15001, 15002]).rename(columns={"time": "when"}).to_csv(),
    "single letters": render("t,o,h,l,c", PLAIN[1]),
    "repeated header": CLEAN + CLEAN.partition("\n")[0] + "\n" + CLEAN.splitlines()[1] + "\n",
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "identical duplicates": CLEAN + CLEAN,
    "serial numbers": CLEAN.replace("2024-01-12", "45303")
    .replace("2024-01-16", "45307")
    .replace("2024-02-01", "45323"),
}


@pytest.fixture
def file(tmp_path):
    def write(text, name="prices.csv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


def assert_reads(path, **settings):
    pd.testing.assert_frame_equal(read(path, **settings)[0][OHLC], BARS, check_dtype=False)


@pytest.mark.parametrize("form", FORMS)
def test_forms_read_alike_and_the_file_is_untouched(file, form):
    path = file(FORMS[form])
    assert_reads(path)
    assert path.read_bytes() == FORMS[form].encode()


def test_other_containers(tmp_path):
    BARS.set_index("time").to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.writestr("readme.txt", "notes")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        pd.DataFrame({"notes": ["none"]}).to_excel(workbook, sheet_name="Notes")
        chinese = BARS.set_axis(["日期", "开盘价(元)", "最高价(元)", "最低价(元)", "收盘价(元)"], axis=1)
        chinese.to_excel(workbook, sheet_name="Data", startrow=2, startcol=1, index=False)
        workbook.sheets["Data"]["B9"] = "数据来源"
    for name in ("a.parquet", "a.csv.gz", "a.zip", "a.xlsx"):
        assert_reads(tmp_path / name)


def test_two_sheets_of_prices_need_the_setting(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        BARS.head(2).to_excel(workbook, sheet_name="One", index=False)
        BARS.to_excel(workbook, sheet_name="Two", index=False)
    with pytest.raises(VolgridError, match="`sheet`"):
        read(tmp_path / "a.xlsx")
    assert_reads(tmp_path / "a.xlsx", sheet="Two")


def test_overlapping_files_make_one_asset(file):
    assert_reads([file(BARS.tail(2).to_csv(index=False), "b.csv"), file(BARS.head(2).to_csv(index=False))])


def test_close_only_file_with_holidays(file):
    bars, audit = read(
        file("observation_date,NDX\n1986-01-02,131.250\n1986-01-03,\n1986-01-06,.\n1986-01-07,130.350\n")
    )
    assert (bars["close"].tolist(), audit.counts["missing_close"]) == ([131.25, 130.35], 2)


def test_another_column_settles_the_decimal_mark(file):
    bars, _ = read(file('Tarih,Şimdi,Fark %\n31.07.2025,"39,840","0,71%"\n01.08.2025,"41,340","3,77%"\n'))
    assert bars["close"].tolist() == [39.84, 41.34]


@pytest.mark.parametrize(
    "stamps",
    [
        ("1750080600", "1750080900"),
        ("1750080600000", "1750080900000"),
        ("2025-06-16T09:30:00-04:00", "2025-06-16T09:35:00-04:00"),
        ("6/16/2025 1:30 PM", "6/16/2025 1:35 PM"),
        ("20250616 133000", "20250616 133500"),
        ("202506161330", "202506161335"),
    ],
)
def test_intraday_times(file, stamps):
    bars, _ = read(file(f"time,close\n{stamps[0]},1.5\n{stamps[1]},1.6\n"), timezone="UTC")
    assert bars["time"].tolist() == [pd.Timestamp("2025-06-16 13:30Z"), pd.Timestamp("2025-06-16 13:35Z")]


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("2024.01.02,00:30,1\n2024.01.02,01:00,2\n", {"columns": ["date", "time", "close"]}),
        ("date,time,close\n20240102,30,1\n20240102,100,2\n", {}),
        ("date,timestamp,close\n2024-01-02,2024-01-02 00:30,1\n2024-01-02,2024-01-02 01:00,2\n", {}),
    ],
)
def test_date_and_time_in_two_columns(file, text, settings):
    assert read(file(text), **settings)[0]["time"].dt.strftime("%d %H:%M").tolist() == ["02 00:30", "02 01:00"]


def test_daily_instants_take_their_date_in_the_given_zone(file):
    path = file("time,close\n2020-05-31 23:00+00:00,1\n2020-06-01 23:00+00:00,2\n")
    assert read(path, timezone="Europe/London")[0]["time"].dt.day.tolist() == [1, 2]


AMBIGUOUS = [
    ("month,close\nJan 2018,5\nFeb 2018,6\n", "`date_format`", {"date_format": "%b %Y"}, "2018-01-01", 5),
    ("date,close\n01/02/2024,5\n01/03/2024,6\n", "`date_format`", {"date_format": "%d/%m/%Y"}, "2024-02-01", 5),
    ('date,close\n2024-01-02,"41,340"\n2024-01-03,"41,350"\n', "`decimal`", {"decimal": ","}, "2024-01-02", 41.34),
    ("date;close\n2024-01-02;4.134\n2024-01-03;4.135\n", "`decimal`", {"decimal": ","}, "2024-01-02", 4134),
    (
        "20240102;5;6;0\n20240103;6;7;0\n",
        "no header.*`columns`",
        {"columns": ["time", "open", "close"]},
        "2024-01-02",
        6,
    ),
    ("date,AAA,BBB\n2024-01-02,5,6\n2024-01-03,6,7\n", "`columns", {"columns": {"close": "bbb"}}, "2024-01-02", 6),
    ("date,ticker,close\n2024-01-02,A,5\n2024-01-03,B,6\n", "several tickers", {"symbol": "B"}, "2024-01-03", 6),
]


@pytest.mark.parametrize(("text", "message", "settings", "time", "close"), AMBIGUOUS)
def test_ambiguity_names_the_setting_that_settles_it(file, text, message, settings, time, close):
    with pytest.raises(VolgridError, match=message):
        read(file(text))
    assert read(file(text), **settings)[0].iloc[0][["time", "close"]].tolist() == [pd.Timestamp(time), close]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_setting(file, encoding):
    path = file(FORMS["spanish"], encoding=encoding)
    with pytest.raises(VolgridError, match="`encoding`"):
        read(path)
    assert_reads(path, encoding=encoding)


BROKEN = {
    "empty": "",
    "no data rows": "date,close\n",
    "web page": "<!DOCTYPE html><html><body>404</body></html>",
    "cut off mid-row": CLEAN[:-20],
    "cut off in the middle": CLEAN[:-6],
    "line 3.*not a number": CLEAN.replace("1210.25", "about 1210"),
    "line 3.*not a date": CLEAN.replace("2024-01-16", "2024-13-45"),
    "line 3 has prices but no date": CLEAN.replace("2024-01-16", ""),
    "`symbol: JPM` or `symbol: C`": "Date,JPM,C,BAC\n2024-01-02,1,2,3\n",
    "no close column in 'Date, Return'": "Date,Return\n2024-01-02,0.01\n",
    "line 3 is a title": CLEAN.replace("2024-01-16", "MSFT\n2024-01-16"),
    "line 4.*not a date": CLEAN.replace("2024-02-01", "2924-02-01"),
    "cut off in the middle of line 4": "close,date\n1,2020-01-29\n2,2020-01-30\n3,2020-01-3",
    "line 3 has more cells": CLEAN.replace("1210.25", "1,210.25"),
    "several tickers": "Price,Close,Close,Open,Open\nTicker,A,B,A,B\nDate,,,,\n2024-01-02,1,2,1,2\n",
}


@pytest.mark.parametrize("message", BROKEN)
def test_broken_files_say_what_is_wrong(file, message):
    with pytest.raises(VolgridError, match=message):
        read(file(BROKEN[message]))


@pytest.mark.parametrize("name", ["a.xlsx", "a.zip", "a.parquet", "a.gz"])
def test_a_file_of_another_format_than_its_name(file, name):
    with pytest.raises(VolgridError, match="cannot be opened"):
        read(file(CLEAN, name))


def test_size_limit(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as huge:
        huge.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(VolgridError, match="size limit of 500 MB"):
        read(tmp_path / "huge.csv")


@given(st.integers(1, 10**11), st.sampled_from([(".", ","), (",", "."), (",", "\u00a0"), (".", "'"), (",", "")]))
def test_numbers_survive_any_spelling(cents, marks):
    text = f"{cents / 100:,.2f}".translate({ord("."): marks[0], ord(","): marks[1]})
    assert parse_numbers(standardise(pd.Series([text], dtype="str")), marks[0], "close")[0] == cents / 100
