"""Run the scripts in benchmarks/ on tiny simulated data, so that a change in the library cannot break them unseen.

These parts need another tool's environment, and are not run: the fits of scivol, statsforecast and neuralforecast, all
of contender_nixtla.py, and `skfolio_forecasts`. Stand-ins take their place, so that the code around them is tested.
The studies that performance.py times are loaded with their data, but not run.
"""

import re
import runpy
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from unittest import mock

import compare
import contender_garch
import contender_mlforecast
import contender_neuralforecast
import contenders
import garch_benchmark
import hedges
import kills
import likelihoods
import numpy as np
import pandas as pd
import performance
import pooled
import pooled_data
import pooled_weights
import portfolios
import pytest
import reference_values
import replication_evidence
import risk_coverage
import sizes
from forecast_task import ForecastTask
from measure import VOLGRID, ResourceUsage, measure
from simulation import garch_bars, garch_returns

from helpers import OHLC, ROOT, run_jobs, series_of, sp500, write_study
from volgrid.api.arguments import prepare
from volgrid.cli.train import train
from volgrid.core import processes
from volgrid.portfolio.risk.backtest_history import riskmetrics_covariances
from volgrid.resources import bundled
from volgrid.run.loading import load_data
from volgrid.run.source_files import SourceFiles
from volgrid.study.definition import load_study

DAYS = 1150
LAST_DAY = "2022-12-30"
# In the order of class and symbol every third asset is set aside, starting with the second: TLT and BBB.
CLASSES = {"SPY": "etf_a", "TLT": "etf_b", "GLD": "etf_c", "AAA": "us_stock", "BBB": "us_stock"}


def dated_bars(seed, days=DAYS):
    bars = garch_bars(days, seed).rename(columns={"time": "date"})
    return bars.assign(date=pd.bdate_range(end=LAST_DAY, periods=days))


def long_bars(bars_by_symbol):
    return pd.concat(bars[["date", *OHLC[1:]]].assign(symbol=symbol) for symbol, bars in bars_by_symbol.items())


def write_daily_files(folder):
    bars = {symbol: dated_bars(seed) for seed, symbol in enumerate(CLASSES)}
    long_bars(bars).to_parquet(folder / "panel.parquet", index=False)
    # The scripts choose assets with long histories from this list, so it claims those of the real panel.
    listing = {
        "symbol": list(CLASSES),
        "class": CLASSES.values(),
        "first": "2000-01-03",
        "last": LAST_DAY,
        "rows": 6600,
    }
    pd.DataFrame(listing).to_csv(folder / "panel_assets.csv", index=False)
    others = {symbol: dated_bars(seed) for seed, symbol in enumerate(["XXX", "YYY", "ZZZ"], 10)}
    long_bars(others).to_parquet(folder / "universe.parquet", index=False)
    for seed, name in enumerate(["sp500", "nasdaq100", "djia"], 20):
        dated_bars(seed, 1500)[["date", *OHLC[1:]]].to_csv(folder / f"{name}.csv", index=False)

    index = dated_bars(23)
    index.assign(rv5=index["realized"], bv=0.9 * index["realized"])[["date", "open", "close", "rv5", "bv"]].to_csv(
        folder / "spx_realized.csv", index=False
    )
    # The VIX is between 15 and 35, except for 22 days of crisis.
    vix = pd.Series(25 + 10 * np.sin(np.arange(1500) / 30), pd.Index(dated_bars(0, 1500)["date"]), name="close")
    vix.loc["2020-03"] += 30
    vix.to_csv(folder / "vix.csv")
    pd.DataFrame({"symbol": "BBB", "date": index["date"][::63]}).to_csv(folder / "earnings.csv", index=False)

    world = pd.DataFrame({symbol: table.set_index("date")["realized"] for symbol, table in others.items()})
    world.to_csv(folder / "realized/world_rv5.csv")
    dow = 1e4 * bars["AAA"].set_index("date")[["realized"]].rename(columns={"realized": "AAA"})
    dow.to_csv(folder / "realized/dow_rv5.csv")
    (0.9 * dow).to_csv(folder / "realized/dow_bpv5.csv")

    # Two independent stocks, whose realized covariance is therefore zero.
    pair = {"A": dated_bars(30).set_index("date"), "B": dated_bars(31).set_index("date")}
    returns = pd.DataFrame({name: 100 * np.log(table["close"]).diff() for name, table in pair.items()})
    returns.fillna(0).to_csv(folder / "realized/dow8_returns.csv")
    covariances = {"A_A": 1e4 * pair["A"]["realized"], "A_B": 0.0, "B_B": 1e4 * pair["B"]["realized"]}
    pd.DataFrame(covariances).to_csv(folder / "realized/dow8_rcov.csv")


def write_intraday_prices(path, columns, days, frequency):
    """Write random walks over New York's trading hours, each with a variance of 1e-4 a day."""
    dates = pd.bdate_range("2018-01-02", periods=days)
    sessions = [pd.date_range(f"{date:%F} 09:30", f"{date:%F} 16:00", freq=frequency) for date in dates]
    times = pd.DatetimeIndex(np.concatenate(sessions), name="time")
    steps = np.random.default_rng(0).normal(0, 0.01 / np.sqrt(len(sessions[0])), (len(times), len(columns)))
    pd.DataFrame(100 * np.exp(steps.cumsum(axis=0)), times, columns).to_csv(path)


def write_reference_files(folder):
    # These are the benchmark's alpha and beta. Its long-run variance is 0.263 in squared percent.
    returns, _ = garch_returns(2000, 0, alpha=0.153, beta=0.806)
    pd.DataFrame({"return_pct": 100 * np.sqrt(0.263) * returns}).to_csv(folder / "realized/dem_gbp.csv", index=False)
    write_intraday_prices(folder / "realized/two_series_1min.csv", ["STOCK", "MARKET"], 5, "min")
    write_intraday_prices(folder / "realized/trades.csv", ["price"], 2, "5s")
    days = pd.DataFrame({"date": pd.bdate_range("2001-01-01", periods=1500), "week": np.arange(1500) // 5})
    days["nfci"] = 2 * np.sin(days["week"] / 20)
    days["return"] = 100 * garch_returns(1500, 1)[0] * np.exp(0.15 * days["nfci"])
    days.to_csv(folder / "spx_nfci.csv", index=False)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The folder DATA, with a small simulated version of every file that a script reads."""
    folder = tmp_path_factory.mktemp("data")
    (folder / "realized").mkdir()
    write_daily_files(folder)
    write_reference_files(folder)
    return folder


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """The scripts write to results/ in the working folder."""
    monkeypatch.chdir(tmp_path)


def numbers(pattern, text):
    """Return the numbers that the pattern's one group matches, of which there must be some."""
    matches = re.findall(pattern, text)
    assert matches, text
    return np.array(matches, dtype=float)


def test_every_script_is_tested_here():
    source = Path(__file__).read_text()
    # performance.py starts workloads.py, and contender_nixtla.py cannot be imported without mlforecast.
    not_imported = {
        path.stem
        for path in ROOT.glob("benchmarks/*.py")
        if not re.search(rf"(?m)^(import|from) {path.stem}\b", source)
    }
    assert not_imported == {"workloads", "contender_nixtla"}


# Reference values


def test_the_garch_benchmark_recovers_the_parameters_but_fails_on_other_returns(data, capsys):
    ours = garch_benchmark.coefficients(data, robust=False)
    assert (abs(ours["estimate"] - garch_benchmark.PUBLISHED["estimate"]) < 3 * ours["standard_error"]).all()
    assert garch_benchmark.main(data) == 1
    with mock.patch.object(garch_benchmark, "PUBLISHED", ours * 1.005):
        assert garch_benchmark.main(data) == 0
    assert "The largest difference is 0.50%" in capsys.readouterr().out


def test_reference_values_measure_the_simulated_variance_under_both_conventions(data):
    table = reference_values.reference_table(data).set_index("")[["volgrid", "their convention"]]
    assert table.filter(regex="medrv|minrv", axis=0).to_numpy() == pytest.approx(np.full((4, 2), 5e-4), rel=0.3)
    assert table.loc["kernel"].to_numpy() == pytest.approx(np.full((2, 2), 1e-4), rel=0.6)
    assert table.loc["two_scale", "volgrid"] == pytest.approx(1e-4, rel=0.6)
    variance_ratios = table.filter(like="variance ratio", axis=0).to_numpy()
    assert variance_ratios.shape == (2, 2) and (variance_ratios > 10).all()


def test_likelihoods_match_those_of_arch(data, monkeypatch, capsys):
    for kind, equivalent in likelihoods.ARCH_EQUIVALENTS.items():
        monkeypatch.setitem(likelihoods.ARCH_EQUIVALENTS, kind, equivalent._replace(every=1))
    dated_bars(0, 760)[["date", "close"]].assign(symbol="AAA").to_parquet("panel.parquet")
    likelihoods.main(".")
    assert list(numbers(r"([\d.]+)% as good as arch", capsys.readouterr().out)) == [100] * 5
    series = prepare("panel.parquet", {}).data.series("AAA", "close")
    fits = likelihoods.compare_fits("gjr_garch", {"AAA": series})
    assert fits["short"].abs().max() < 0.1 and not fits["outside"].any()
    # The check of the limits takes arch's parameters by position.
    for kind in likelihoods.ARCH_EQUIVALENTS:
        names = [name.removesuffix("[1]") for name in pd.read_parquet(likelihoods.FOLDER / f"{kind}.parquet")]
        assert names[2:][: len(likelihoods.KINDS[kind].bounds)] == list(likelihoods.KINDS[kind].bounds)


def test_replication_evidence_reads_the_results_of_both_studies(tmp_path, capsys):
    garch_bars(400).assign(time=pd.bdate_range(end="2016-12-30", periods=400))[OHLC].to_csv("a.csv", index=False)
    settings = {"estimators": ["close"], "models": ["garch", "har"], "benchmark": "har", "max_horizon": 22}
    assets = [{"name": name, "path": "a.csv"} for name in ("sp500", "copper")]
    equity = {"name": "equity_published", "replicates": "equity", "assets": assets, "risk": {"levels": [0.05]}}
    run_jobs(write_study(tmp_path, **settings, **equity, horizons=[1, 5, 22]))
    # One study stands for both.
    Path("results/copper_daily").symlink_to("equity_published")
    capsys.readouterr()
    runpy.run_path(replication_evidence.__file__, run_name="__main__")
    output = capsys.readouterr().out
    assert "Lowest QLIKE, published: {'garch': 3}" in output
    # At one day, a forecast's own target is the next day.
    assert re.search(r"h = 1, all origins: ([\d.]+), against the next day \1\n", output)
    on_time, leaked = numbers(r"Half MSE of GARCH .*: (.*)", output)
    assert leaked < on_time


# Sizes of tests


def test_sizes_prints_every_row_of_the_manual_and_few_rejections(capsys):
    sizes.main(["--draws", "2", "--targets", "600"])
    output = capsys.readouterr().out
    manual = (ROOT / "docs/accuracy.md").read_text().partition("## How often the tests are wrong")[2]
    first_cells = re.compile(r"(?m)^\| (.*?) \|")
    assert set(first_cells.findall(manual)) <= set(first_cells.findall(output))
    assert numbers(r"([\d.]+)%\** \|", output).mean() < 20


def test_the_simulated_forecasts_of_sizes_are_unbiased():
    random = np.random.default_rng(0)
    (state,) = sizes.volatility_states(random, 1, 100_000)
    asset = sizes.simulate_asset(random, state, sizes.SampleDesign(100_000, horizon=5, window=21))
    assert np.mean(asset.target / asset.mean) == pytest.approx(1, abs=0.01)
    assert np.mean(asset.target / asset.early_mean) == pytest.approx(1, abs=0.03)


# Risk and portfolios


def test_risk_coverage_is_near_the_nominal_levels(data, capsys):
    risk_coverage.main(str(data / "sp500.csv"), "garch")
    figures = pd.read_csv(risk_coverage.FOLDER / "assets.csv").iloc[0]
    assert 0 < figures["1-day violations"] < 0.03
    assert figures["interval 1"] == pytest.approx(0.8, abs=0.06)
    year_ends = pd.read_csv(risk_coverage.FOLDER / "year_ends.csv")
    assert year_ends["printed"].between(0.08, 0.3).all() and len(year_ends) == 2
    assert "Stopped: {}" in capsys.readouterr().out


def test_a_hedge_is_backtested_at_both_horizons(data):
    table = hedges.hedge_violations(data, {"hedge": {"SPY": 1, "SPX": -1}})
    assert list(table) == ["days", 1, 10]
    assert table.loc["hedge", "days"] > 100 and 0 <= table.loc["hedge", 1] < 5


def test_marginal_var_predicts_small_trades(data):
    errors = hedges.trade_errors(data, portfolios=1, max_assets=2, since="2022-11-01")
    assert list(errors.index) == [1, 10] and errors["max"].between(0, 0.2).all()


def test_portfolios_scores_all_methods_on_the_same_days(data, tmp_path, monkeypatch):
    def riskmetrics_as_rival(prices, first_origin):
        yield "copy", list(riskmetrics_covariances(prices))[first_origin:]

    monkeypatch.setattr(portfolios, "skfolio_forecasts", riskmetrics_as_rival)
    symbols, weights = portfolios.standard_portfolios(data)["stock-bond"]
    run = portfolios.cached_run(data, symbols, "2022-12-23", tmp_path)
    portfolio = portfolios.portfolio_of(run, name="book", weights=weights)
    table = portfolios.compare_methods(run, portfolio, pd.Timestamp("2022-07-01"), tmp_path)
    assert list(table.index) == ["dcc", "ewma", "constant", "riskmetrics", "copy"]
    assert set(table["days"]) == {len(pd.bdate_range("2022-07-01", "2022-12-23"))}
    scores = table[["FZ", "QLIKE ratio", "p, default", "safest %", "p"]]
    assert scores.loc["copy"].to_numpy() == pytest.approx(scores.loc["riskmetrics"].to_numpy())
    # The cached forecasts, less their last week, are those that the shorter study would make.
    cached, fresh = (
        each.forecasts("SPY", "close").by_model["blend"] for each in (run, portfolios.Run(run.study, run.data))
    )
    assert cached.walk.paths == pytest.approx(fresh.walk.paths)


@pytest.mark.parametrize(
    ("part", "pattern"), [("books", r"dcc +\d+ +([\d.]+)"), ("horizon", r"1% VaR over 2 .* ([\d.]+)%")]
)
def test_the_portfolios_command_prints_a_rate_of_violations(data, monkeypatch, capsys, part, pattern):
    long_short = portfolios.standard_portfolios(data)["long-short"]
    monkeypatch.setattr(portfolios, "standard_portfolios", lambda _: {"long-short": long_short})
    monkeypatch.setattr(portfolios, "LONG_HORIZON_DAYS", 2)
    portfolios.main([str(data), part, "--start", "2022-07-01", "--cache", str(data / "cache")])
    assert numbers(pattern, capsys.readouterr().out) < 10


def test_correlation_models_beat_riskmetrics_on_constant_correlations(data):
    table = portfolios.compare_with_realized(data)
    assert table["correlation MSE"].idxmax() == "riskmetrics"
    # Two independent stocks with a volatility of 16% have a minimum of 11%.
    assert table["safest, realized"].between(8, 14).all()


# The model `pooled`


@pytest.fixture(scope="module")
def pooled_folder(tmp_path_factory):
    """The parts share a working folder, so that each reuses the losses of the others."""
    return tmp_path_factory.mktemp("pooled")


@pytest.mark.parametrize(
    ("part", "heading", "column"),
    [
        ("universe", "universe, mean target, stocks, 1 assets", "pooled (universe as a panel)"),
        ("classes", "panel, point target, h = 22, 2 assets", "har (panel alone)"),
        ("far", "panel, the mean of 63 days, etf, 1 assets", "har (panel far)"),
        ("realized", "Indices set aside, mean target, 1 assets", "pooled (measures as a panel)"),
        ("events", "Results dates, mean target, 1 assets", "pooled (events as a panel)"),
        ("vix", "VIX, mean target, 2 assets", "pooled (vix as a panel)"),
        ("rivals", "Rivals, point target, us, 1 assets", "boosting (rivals)"),
    ],
)
def test_each_part_of_pooled_prints_loss_ratios(data, pooled_folder, monkeypatch, capsys, part, heading, column):
    monkeypatch.chdir(pooled_folder)
    monkeypatch.setattr(pooled, "DAILY_ESTIMATORS", ["close"])
    # A cheap model replaces `blend` and `pooled` on each asset alone. `pooled` still forecasts the panels.
    monkeypatch.setattr(pooled, "MODELS", ["log_har", "har"])
    pooled.main(str(data), part)
    output = capsys.readouterr().out
    assert heading in output.splitlines()
    assert 0.5 < numbers(re.escape(column) + r": ([\d.]+) ", output)[0] < 2


def test_young_assets_are_scored_against_ewma(data, capsys):
    pooled.young_assets(data, first_listing="2020-01-01", last_listing="2021-01-01")
    assert 0.7 < numbers(r"Young, point target, 2 assets\n  pooled \(young\): ([\d.]+)", capsys.readouterr().out) < 1.3


def test_crises_counts_the_days_with_a_high_vix(data, capsys):
    pooled.main(str(data), "crises")
    assert list(numbers(r"on (\d+) days", capsys.readouterr().out)) == [22] * 4


def test_pooled_refuses_an_unknown_part(data):
    with pytest.raises(SystemExit, match="The parts are"):
        pooled.main(str(data), "clases")


def test_the_weights_are_not_trained_on_what_was_set_aside(data):
    with mock.patch.object(subprocess, "run") as run:
        pooled_weights.train_weights(data)
    (command,) = run.call_args.args
    assert command[: len(VOLGRID) + 1] == [*VOLGRID, "train"]
    train([pooled_data.FOLDER / file for file in command[len(VOLGRID) + 1 :]], {}, None, Path("weights.npz"), steps=1)
    assert set(np.load("weights.npz")["symbols"]) == {"SPY", "GLD", "AAA", "XXX", "ZZZ", "spx_rv"}


def test_mlforecast_forecasts_are_scored_against_the_right_day(data, monkeypatch):
    def perfect_foresight(command, log, **_):
        rows = pd.read_parquet(log.parent / "series.parquet").query("aside and ds >= 5 and variance >= 2 * floor")
        forecasts = rows[["unique_id"]].assign(origin=rows["ds"] - 5, horizon=5, forecast=rows["variance"])
        forecasts.to_parquet(log.parent / "forecasts.parquet")
        return ResourceUsage(1, 1, 1)

    monkeypatch.setattr(contender_mlforecast, "measure", perfect_foresight)
    contender_mlforecast.main(str(data))
    (losses,) = pooled.read_losses("mlforecast")
    assert set(losses.index.droplevel("time")) == {
        (asset, estimator, 5, "point") for asset in ("TLT", "BBB") for estimator in ("close", "parkinson")
    }
    assert losses.median() == 0


# Speed


def test_measure_reports_the_time_and_memory_of_the_command_alone():
    usage = measure([sys.executable, "-c", "print(len(b'x' * 50 * 2**20))"], Path("log.txt"))
    assert Path("log.txt").read_text() == f"{50 * 2**20}\n"
    assert 50 < usage.peak_mb < 100 and usage.cpu_seconds > 0
    with pytest.raises(SystemExit, match="a command failed"):
        measure(["false"], Path("log.txt"))
    assert measure(["false"], Path("log.txt"), may_fail=True)


def measure_in_process(command, log, **_):
    """Stand in for `measure`. Run a benchmark's script in this process, or load the inputs of a volgrid command."""
    arguments = list(map(str, command))
    with chdir(log.parent):
        if arguments[: len(VOLGRID)] == VOLGRID:
            load_inputs(*arguments[len(VOLGRID) :])
        else:
            # volgrid's side would change the garbage collection of this whole process.
            with (
                mock.patch.object(sys, "argv", arguments[1:]),
                mock.patch.object(processes, "reduce_garbage_collection"),
            ):
                runpy.run_path(arguments[1], run_name="__main__")
    return ResourceUsage(1.0, 1.0, 1.0)


def load_inputs(command, file, *options):
    """Check that a command's prices can be used. Load a study once, and write a report of 1 MB."""
    if command in ("check", "forecast"):
        assert not prepare(file, {}).data.refused
    elif not Path("results").exists():
        study_file = Path(file).resolve() if file.endswith(".yaml") else bundled("config") / f"{file}.yaml"
        dataset = load_data(load_study(study_file), SourceFiles())
        assert dataset.assets and not dataset.refused and not dataset.unread_portfolios
        Path("results/study").mkdir(parents=True)
        Path("results/study/report.html").write_bytes(bytes(10**6))


@pytest.fixture
def in_process(monkeypatch):
    monkeypatch.setattr(compare, "measure", measure_in_process)
    monkeypatch.setattr(performance, "measure", measure_in_process)


@pytest.fixture(scope="module")
def series():
    return series_of(sp500()[:800], "parkinson")


@pytest.mark.parametrize(
    ("kind", "refit_every"), [("har", 1), ("log_har", 1), ("arima", 20), ("garch", 20), ("gjr_garch", 20)]
)
def test_plain_loops_forecast_as_volgrid_does(series, kind, refit_every):
    task = ForecastTask("any", kind, 770, refit_every)
    assert contenders.PLAIN_LOOPS[kind](task, series) == pytest.approx(
        contenders.volgrid_forecasts(task, series), rel=0.05
    )


def test_plain_keras_trains_and_forecasts(series, tmp_path, in_process, monkeypatch):
    from volgrid.models.networks import layers

    # Other tests in this process must keep volgrid's LSTM layer, and Keras's state.
    monkeypatch.setattr(layers, "LastStateLstm", layers.LastStateLstm)
    monkeypatch.setattr(layers.keras.backend, "clear_session", lambda: None)
    task = ForecastTask("keras", "lstm", 700, 100, horizons=[2], settings={"epochs": 1, "lookback": 10})
    row = compare.run_side(tmp_path, task, series)
    assert row["Work"] > 0 and 0.1 < row["QLIKE 2"] < 1


def test_the_filter_for_other_garch_tools_forecasts_as_arch_does(series, monkeypatch):
    def arch_estimates(task, returns):
        fits = [
            likelihoods.arch_model(returns[: end + 1], o=1, dist="t").fit(disp="off")
            for end, _ in task.refits(len(returns))
        ]
        return [fit.params.iloc[1:5] for fit in fits]

    monkeypatch.setitem(contender_garch.ESTIMATE_BY_SIDE, "scivol", arch_estimates)
    task = ForecastTask("scivol", "gjr_garch", 770, 20)
    # The filter ignores arch's mean return.
    assert contender_garch.garch_forecasts(task, series) == pytest.approx(contenders.plain_garch(task, series), rel=0.1)


def test_the_correction_of_neuralforecast_pairs_each_forecast_with_its_target():
    variances = np.arange(1.0, 11)
    paths = (variances[:, None] + [1, 2, 3]) / [2, 3, 4]
    assert contender_neuralforecast.mean_corrections(variances, paths, [1, 3]) == pytest.approx([2, 4])


def test_tools_are_compared_on_the_same_origins(data, in_process, monkeypatch):
    tasks_by_table = {}

    def compare_cheap_sides(folder, tasks, all_series):
        tasks_by_table[folder.name] = tasks
        cheap = [
            task for task in tasks if task.kind in ("garch", "har") and task.side not in compare.SEPARATE_ENVIRONMENTS
        ]
        return compare.compare_sides(folder, cheap, all_series)

    monkeypatch.setattr(performance, "compare_sides", compare_cheap_sides)
    for ours, rival in (performance.garch_tools(data, stocks=1), performance.other_tools(data, origins=30)):
        assert (ours["Side"], ours["Work over volgrid's"]) == ("volgrid", 1)
        assert rival["QLIKE 5"] == pytest.approx(ours["QLIKE 5"], rel=0.01)
    # The manual has this many rows in each table.
    assert {name: len(tasks) for name, tasks in tasks_by_table.items()} == {"garch_tools": 7, "other_tools": 12}


def test_models_are_timed(data, in_process):
    assert set(performance.TIMED_KINDS) <= set(performance.KINDS)
    assert all(row["A stock"] > 0 for row in performance.walks(data, ["har", "garch_x"], stocks=2))
    (row,) = performance.long_series(data, ["har", "garch_x"], periods=800)
    assert row["Ratio"] == row["8,000"] / row["800"]


def test_performance_writes_a_table_as_markdown(data, in_process):
    performance.main([str(data), "--only", "forecasts", "universe"])
    assert numbers(r"\| The default \| ([\d.]+) \|", (performance.FOLDER / "forecasts.md").read_text()) > 0
    heading, _, row = (performance.FOLDER / "universe.md").read_text().splitlines()
    assert heading == "| Study | First run | Again | Peak MB | Disk MB | Report MB |"
    assert numbers(r"([\d.]+) \|", row) == pytest.approx(np.ones(5), abs=0.05)


@pytest.mark.parametrize(
    ("table", "arguments", "row_count"),
    [
        ("commands", {"days": 300, "assets": 1, "minutes": 3000, "scale": 2}, 5),
        ("studies", {"assets": 1}, 2),
        ("many_assets", {"counts": [3], "assets_per_file": 2}, 1),
        ("new_day", {}, 2),
        ("book_day", {"positions": 2}, 3),
    ],
)
def test_the_timed_studies_can_be_loaded(data, in_process, table, arguments, row_count):
    assert len(list(performance.TABLES[table](data, **arguments))) == row_count


# Killed runs


def test_kills_finds_the_tables_and_fits_of_its_study():
    kills.FOLDER.mkdir(parents=True)
    garch_bars(800).to_csv(kills.FOLDER / "a.csv", index=False)
    folder = kills.new_study_folder("trial").resolve()
    run_jobs(folder / "study.yaml")
    assert "losses.csv" in kills.result_tables(folder)
    assert len(kills.saved_fits(folder)) >= 3


def test_kills_passes_a_command_that_resumes_and_fails_one_that_does_not(capsys):
    write_table = "mkdir -p results/kills/tables; sleep 0.2; echo {} > results/kills/tables/a.csv"
    kills.main(2, ["sh", "-c", write_table.format("same")])
    assert capsys.readouterr().out.count("(exit -9): same tables True") == 2
    with pytest.raises(SystemExit, match="see results/kills/trial_"):
        kills.main(1, ["sh", "-c", write_table.format("$PWD")])
