import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from simulation import garch_bars

from volgrid.cli.assignments import file_asset, parse_assignments
from volgrid.cli.check import check
from volgrid.cli.init import init
from volgrid.cli.terminal import status
from volgrid.core.errors import VolgridError
from volgrid.study.definition import load_study

OHLC = ["time", "open", "high", "low", "close"]
STUDY = Path("study.yaml")


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def notices():
    status.file = io.StringIO()
    yield status.file
    status.file = None


def run_check(name, *assignments, as_csv=False):
    check(file_asset([Path(name)], parse_assignments(assignments)), as_csv)


def write_panel(n):
    """Two sound symbols, a young one, one with a cell that is no number, and one with a split that nothing explains."""
    tables = {symbol: garch_bars(n, seed)[OHLC] for seed, symbol in enumerate(["^GSPC", "=1+1", "NEW", "BAD", "SPLIT"])}
    tables["NEW"] = tables["NEW"].tail(30)
    tables["SPLIT"].loc[100:, OHLC[1:]] /= 4
    panel = pd.concat([table.assign(symbol=symbol) for symbol, table in tables.items()], ignore_index=True)
    panel = panel.astype({"close": object})
    panel.loc[panel.index[panel["symbol"] == "BAD"][5], "close"] = "halted"
    panel.to_csv("panel.csv", index=False)
    return tables


def test_check(capsys):
    Path("[x].csv").write_text("Date;Last;High;Low\n02/01/2024;4,2;4,1;4\n01/01/2024;4;4;4\n")
    with pytest.raises(VolgridError, match="date_format"):
        run_check("[x].csv")
    run_check("[x].csv", "date_format=%d/%m/%Y", as_csv=True)
    assert capsys.readouterr().out == "time,high,low,close\n2024-01-01,4,4,4\n2024-01-02,4.2,4,4.2\n"
    run_check("[x].csv", "date_format=%d/%m/%Y")
    assert "2 bars from 2024-01-01 to 2024-01-02" in capsys.readouterr().out


def test_check_prints_the_warnings_about_the_last_periods(capsys):
    bars = garch_bars(200, 0)[OHLC]
    bars.drop(index=range(150, 190)).to_csv("a.csv", index=False)
    run_check("a.csv")
    [warning] = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Warning")]
    assert f"{bars['time'][190]:%Y-%m-%d}" in warning


def test_check_gives_each_symbol_of_a_panel_a_row(capsys):
    tables = write_panel(200)
    run_check("panel.csv")
    rows = {line.split()[0]: line for line in capsys.readouterr().out.split("\n\n")[1].splitlines()[1:]}
    first, last = tables["NEW"]["time"].iloc[[0, -1]].dt.strftime("%Y-%m-%d")
    assert rows["NEW"].split()[1:5] == ["30", first, last, "ok"]
    assert [row.split()[4] for row in rows.values()] == ["ok", "ok", "ok", "stops", "stops"]
    assert "'halted' is not a number" in rows["BAD"]
    assert f"{tables['SPLIT']['time'][100]:%Y-%m-%d}" in rows["SPLIT"]


def test_check_of_a_large_panel_fits_a_screen_and_names_the_symbol_that_stops(capsys):
    tables = [garch_bars(150, seed)[OHLC].assign(symbol=f"S{seed}") for seed in range(40)]
    tables[33].loc[100:, OHLC[1:]] /= 4
    pd.concat(tables).to_csv("panel.csv", index=False)
    run_check("panel.csv")
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) <= 24
    assert [line.split()[0] for line in lines if " stops " in line] == ["S33"]


def test_check_exports_a_panel_as_a_long_file_without_formulas(capsys, notices):
    tables = write_panel(200)
    run_check("panel.csv", as_csv=True)
    rows = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert list(rows) == ["symbol", *OHLC]
    assert list(rows["symbol"].unique()) == ["^GSPC", "'=1+1", "NEW", "SPLIT"]
    assert rows.query("symbol == 'NEW'")["close"].tolist() == pytest.approx(tables["NEW"]["close"].tolist())
    assert "would stop for BAD" in notices.getvalue()


def test_assignments():
    given = ["decimal=,", "columns.close=5", "columns.time=When", "splits={2020-08-31: 4}", "session=09:30-16:00"]
    asset = file_asset([Path("a.csv")], parse_assignments(given))
    assert (asset.decimal, asset.columns, asset.session) == (",", {"close": 5, "time": "When"}, "09:30-16:00")
    assert asset.splits == {pd.Timestamp("2020-08-31"): 4}


def test_assignments_as_a_message_writes_them():
    given = ["date_format: '%d/%m/%Y'", "decimal=','", "symbol=000001", "columns.close=000002"]
    expected = {"date_format": "%d/%m/%Y", "decimal": ",", "symbol": "000001", "columns": {"close": "000002"}}
    assert parse_assignments(given) == expected


@pytest.mark.parametrize(("n", "closes_only", "min_train"), [(125, False, 75), (300, True, 180), (1200, False, 750)])
def test_init_writes_a_study_that_suits_its_files_and_never_overwrites(n, closes_only, min_train):
    files = [Path("S&P 500: #1.csv"), Path("000001.csv")]
    garch_bars(1200, 0)[OHLC].to_csv(files[0], index=False)
    garch_bars(n, 0)[["time", "close", *([] if closes_only else ["high", "low"])]].to_csv(files[1], index=False)
    init(files, {}, STUDY)
    study = load_study(STUDY)
    assert list(study.assets) == ["S_P_500_1", "000001"]
    assert list(study.estimators) == (["close"] if closes_only else ["close", "parkinson"])
    assert ("blend" in study.models, study.settings.min_train) == (True, min_train)
    with pytest.raises(VolgridError, match="exists already"):
        init(files, {}, STUDY)


def test_init_on_a_few_weeks_of_minutes_studies_hours():
    times = pd.date_range("2024-01-01", periods=6000, freq="5min")
    closes = np.exp(np.random.default_rng(0).normal(0, 1e-3, 6000).cumsum())
    pd.DataFrame({"time": times, "close": closes}).to_csv("m.csv", index=False)
    init([Path("m.csv")], {}, STUDY)
    study = load_study(STUDY)
    assert (list(study.estimators), study.assets["m"].period, "harq" in study.models) == (["realized"], "hour", True)


def test_init_on_measures_without_prices_leaves_out_the_models_of_returns():
    measures = np.exp(np.random.default_rng(0).normal(0, 0.5, 300))
    pd.DataFrame({"date": pd.bdate_range("2020-01-01", periods=300), "RV": measures}).to_csv("rv.csv", index=False)
    init([Path("rv.csv")], {"columns": {"realized": "RV"}, "realized_units": "percent_variance"}, STUDY)
    study = load_study(STUDY)
    assert list(study.estimators) == ["realized"]
    assert "har" in study.models
    assert not {"garch", "leverage_har", "realized_garch"} & set(study.models)


@pytest.mark.parametrize(("n", "min_train"), [(500, 300), (1200, None)])
def test_a_young_or_broken_symbol_neither_stops_init_nor_sets_the_training(notices, n, min_train):
    write_panel(n)
    init([Path("panel.csv")], {"market": "us"}, STUDY)
    study = yaml.safe_load(STUDY.read_text())
    assert study["assets"] == [{"path": "panel.csv", "symbols": "all", "market": "us"}]
    assert (study["estimators"], study["models"]) == (["close", "parkinson"], ["pooled", "blend", "log_har", "garch"])
    assert study.get("min_train") == min_train
    assert all(symbol in notices.getvalue() for symbol in ("NEW", "BAD", "SPLIT"))
