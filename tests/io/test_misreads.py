"""Files in which a name, a sign or a stamp misleads, advice that must work as pasted, and inputs that are too large."""

import gzip
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from helpers import table_of
from volgrid.cli.assignments import parse_assignments
from volgrid.core.errors import VolgridError
from volgrid.io import limits
from volgrid.io.source import Source
from volgrid.io.yaml_text import read_yaml

DAYS = pd.bdate_range("2023-03-06", periods=40, unit="us")
RANDOM = np.random.default_rng(1)
INTRADAY_PATHS = (50 * np.exp(RANDOM.normal(0, 0.002, 40 * 30).cumsum())).reshape(40, 30).round(3)
BARS = pd.DataFrame(
    {
        "time": DAYS,
        "open": INTRADAY_PATHS[:, 0],
        "high": INTRADAY_PATHS.max(axis=1),
        "low": INTRADAY_PATHS.min(axis=1),
        "close": INTRADAY_PATHS[:, -1],
    }
)
VOLUME = RANDOM.integers(2 * 10**8, 9 * 10**8, 40)
MILLISECONDS = DAYS.astype("int64") // 1000


@pytest.fixture
def read(tmp_path):
    def read(content, name="a.csv", **settings):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return table_of(Source.parse({"path": str(tmp_path / name), **settings}))[0]

    return read


def assert_bars(table):
    pd.testing.assert_frame_equal(table[list(BARS)], BARS)


def renamed(*names):
    return BARS.set_axis(names, axis=1)


MISLEADING = {
    "volume before t": renamed(*"tohlc").assign(t=MILLISECONDS, v=VOLUME)[list("vochlt")],
    "volume before unnamed Unix times": BARS.assign(time=MILLISECONDS, size=VOLUME).rename(columns={"time": "when"})[
        ["size", "when", "open", "high", "low", "close"]
    ],
    "a time of day named like the dates": BARS.rename(columns={"time": ""}).assign(open_time=93000 + np.arange(40) % 3),
    "a start and an end": BARS.assign(begin=DAYS, end=DAYS + pd.Timedelta("23:59:59")).drop(columns="time"),
    "unknown high and low": renamed("date", "open", "ylin", "alin", "close"),
    "unknown open, beside an average": renamed("date", "avaus", "ylin", "alin", "close").assign(
        mean=INTRADAY_PATHS.mean(axis=1)
    ),
    "Unix times whose unit changes": BARS.assign(time=np.where(np.arange(40) < 9, MILLISECONDS // 1000, MILLISECONDS)),
    "a clock that changes later": BARS.assign(time=DAYS - pd.to_timedelta(1 * (DAYS > "2023-03-12"), unit="h")),
    "days that start the evening before": BARS.assign(time=DAYS - pd.Timedelta(hours=2)),
    "days stamped at their end": BARS.assign(time=DAYS + pd.Timedelta(hours=23)),
    "quote midpoints": renamed("date", "open", "high", "low", "PRC").assign(PRC=BARS["close"] * ([1, -1] * 20)),
}


@pytest.mark.parametrize("form", MISLEADING)
def test_the_cells_decide_what_a_column_is(read, form):
    assert_bars(read(MISLEADING[form]))


@pytest.mark.parametrize("width", [0.0002, 0.02, 0.1])
def test_quotes_and_bands_around_the_close_are_not_read_as_high_and_low(read, width):
    closes = BARS[["time", "close"]]
    table = read(closes.assign(upper=closes["close"] * (1 + width), lower=closes["close"] * (1 - width)))
    assert list(table) == ["time", "close"]


def test_a_negative_price_stays_negative_outside_crsp(read):
    assert read("date,settle\n2020-04-17,18.27\n2020-04-20,-37.63\n")["close"].tolist() == [18.27, -37.63]


def test_volume_and_previous_close_never_stop_a_file(read):
    rows = [
        '2024-01-15,5.5,5.4,"1,234"',
        "2024-01-16,5.6,--,1.64B",
        "2024-01-17,5.7,5.6,halted",
        "2024-01-18,5,5.7,2万",
    ]
    table = read("\n".join(["Date,Close,Prev Close,Vol.", *rows, ""]))
    np.testing.assert_allclose(table["volume"], [1234, 1.64e9, np.nan, 20000])
    np.testing.assert_allclose(table["previous_close"], [5.4, np.nan, 5.6, 5.7])


def test_conflicting_rows_stay_in_the_order_of_the_file(read):
    table = read("date,close\n2024-01-16,3\n2024-01-16,2\n2024-01-15,1\n2024-01-15,1\n2024-01-16,3\n")
    assert table["close"].tolist() == [1, 3, 2, 3]


@pytest.mark.parametrize(
    ("stamps", "first"),
    [
        (["2020-11-20 11-AM", "2020-11-20 12-PM", "2020-11-20 13:00:00"], "2020-11-20 11:00"),
        ([f"20201101 {hour:02}:00:00 US/Eastern" for hour in (0, 1, 1, 2)], "2020-11-01 04:00Z"),
        (["2020-11-01 00:00 EDT", "2020-11-01 01:00 EDT", "2020-11-01 01:00 EST"], "2020-11-01 04:00Z"),
    ],
)
def test_hourly_stamps(read, stamps, first):
    table = read(pd.DataFrame({"date": stamps, "close": 1.5}))
    assert table["time"].tolist() == list(pd.date_range(first, periods=len(stamps), freq="h"))


def test_serial_days_count_from_the_epoch_of_the_workbook(read, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.epoch = CALENDAR_MAC_1904
    for row in (["Date", "Close"], [43841, 5.5], [43842, 5.6]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert read(None, "a.xlsx")["time"].tolist() == [pd.Timestamp("2024-01-12"), pd.Timestamp("2024-01-13")]


UNKNOWN = renamed("Date", "Açık: ilk", "En, üst", "[alt]", "no")
ADVISED = {
    "unknown names": UNKNOWN,
    "unknown names, close first, newest first": UNKNOWN.iloc[::-1, [0, 4, 2, 3, 1]],
    "no header": BARS.assign(volume=VOLUME).to_csv(index=False, header=False),
    "no header, a clock": BARS.to_csv(index=False, header=False, date_format="%Y.%m.%d,00:00").replace('"', ""),
    "no header, a ticker, low before high": BARS.set_axis(["X"] * 40).iloc[:, [0, 3, 2, 1, 4]].to_csv(header=False),
}


@pytest.mark.parametrize("form", ADVISED)
def test_advice_works_as_pasted_and_loses_no_column(read, form):
    with pytest.raises(VolgridError) as error:
        read(ADVISED[form])
    [advice] = re.findall("`(columns: .*?)`", str(error.value))
    for settings in (
        read_yaml(f"{{{advice}}}"),
        *(parse_assignments([a]) for a in (advice, advice.replace(": ", "=", 1))),
    ):
        assert_bars(read(ADVISED[form], **settings))


@pytest.mark.parametrize(
    ("text", "column", "value"),
    [
        ("Date,RV,BPV\n2024-01-15,0.4,0.3\n", "bipower", 0.3),
        ("Date,return\n2024-01-15,-0.01\n", "return", -0.01),
        ("Date,Bid,Ask\n2024-01-15,1.1,1.2\n", "close", 1.1),
        ("Date,Close\n1. 2. 2024,5\n", "time", pd.Timestamp("2024-02-01")),
        ('Date,Close\n2024-01-15,"1,234"\n', "close", 1234),
        ("Date,000001,NO\n2024-01-15,5.5,6.5\n", "close", 5.5),
    ],
)
def test_the_first_setting_offered_settles_the_ambiguity(read, text, column, value):
    with pytest.raises(VolgridError) as error:
        read(text)
    advice = re.findall(r"`(\w+: [^`]*)`", str(error.value))[0]
    assert read(text, **read_yaml(f"{{{advice}}}"))[column][0] == value


def test_the_advice_on_encodings_names_asian_ones(read):
    content = "日期,收盘价\n2024-01-15,5.5\n".encode("gbk")
    with pytest.raises(VolgridError, match=r"gbk.*cp932"):
        read(content)
    assert read(content, encoding="gbk")["close"][0] == 5.5


def test_compressed_files_that_unpack_beyond_the_limits_are_refused(read, tmp_path):
    with pytest.raises(VolgridError, match="20,000 columns"):
        read(gzip.compress(b"date,close\n2020-01-01,1\n" + b"," * 10**5), "a.csv.gz")
    with pytest.raises(VolgridError, match="6,000,000 rows"):
        read(gzip.compress(b"date,close\n" + b"\n" * (limits.MAX_ROWS + 1000)), "a.csv.gz")
    texts = pd.Categorical.from_codes(np.zeros(10**5, int), ["x" * 10**6])
    pd.DataFrame({"date": texts, "close": 1.0}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(VolgridError, match="size limit"):
        read(None, "a.parquet")


def alias_chain(link, length):
    """Return YAML in which each anchor holds `link`, with @ standing for an alias of the anchor before."""
    return "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {link.replace('@', f'*a{i}')}\n" for i in range(length))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (alias_chain("[@, @, @, @, @, @, @, @, @]", 12), "200,000 values"),
        (alias_chain("{<<: [@, @, @, @, @, @, @, @, @]}", 12), "200,000 values"),
        (alias_chain("[@]", 2000), "nested deeper"),
        ("a: " + "[" * 100 + "]" * 100, "nested deeper"),
        ("a: &a [*a]", "its own anchor"),
        ("#" * 3_000_000, "size limit"),
        ("a: 1\nb: 2\na: 3", "line 3 repeats the key 'a'"),
    ],
    ids=lambda text: text[:40],
)
def test_yaml_beyond_the_limits_is_refused(text, message):
    with pytest.raises(VolgridError, match=message):
        read_yaml(text)


def test_yaml_anchors_and_merges():
    text = "base: &base {market: us, start: 1}\none: &one {<<: *base, start: 2}\nmore: [{<<: *one}, *base]"
    assert read_yaml(text)["more"] == [{"market": "us", "start": 2}, {"market": "us", "start": 1}]
