"""volgrid update and the ledger."""

import os
import random
import shutil
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import pytest
import yaml

import volgrid as package
from helpers import OHLC, ROOT, VOLGRID, run_jobs, run_update, table, volgrid, write_panel, write_study
from volgrid.models.har import Har
from volgrid.monitoring.ledger.issues import read_ledger
from volgrid.monitoring.update.updating import update
from volgrid.pipeline import locking, session
from volgrid.pipeline.ownership import refuse_second_ledger

FIGURES = ["volatility", "low", "high", "var", "es"]
KEYS = ["asset", "estimator", "model", "origin", "horizon", "level"]


class Feed:
    """A study of two assets, whose file shows the prices up to a day."""

    def __init__(self, folder, **changes):
        self.folder, self.root = folder, folder / "results/s"
        self.prices = write_panel(folder / "p.csv", ["A", "B"], 560)
        self.days = self.prices["time"].unique()
        grid = {"estimators": ["close"], "horizons": [1, 5], "models": ["blend", "har"]}
        self.study = write_study(folder, assets=[{"path": "p.csv", "symbols": "all"}], **grid | changes)

    def show(self, days, prices=None):
        prices = self.prices if prices is None else prices
        prices[prices["time"] < self.days[days]].to_csv(self.folder / "p.csv", index=False)
        return self.study

    def ledger_files(self):
        return {path: path.read_bytes() for path in self.root.glob("ledger/**/*") if path.is_file()}


@pytest.fixture
def feed(tmp_path):
    return Feed(tmp_path)


def test_updates_equal_a_run_from_nothing_and_the_store_does_not_grow(feed):
    run_jobs(feed.show(508))
    stored, tables = len(list(feed.root.glob("store/**/*"))), table(feed.folder, "losses")
    for days in range(509, 520):
        dividend = feed.prices.assign(**{name: feed.prices[name] * (1 - days / 1e4) for name in OHLC[1:]})
        result = run_update(feed.show(days, dividend))
    fresh = package.backtest(
        feed.folder / "p.csv", models=["blend", "har"], horizons=[1, 5], min_train=200, max_horizon=5
    ).outlook
    np.testing.assert_allclose(result.outlook[FIGURES], fresh[FIGURES], rtol=1e-9)
    assert len(list(feed.root.glob("store/**/*"))) <= stored
    pd.testing.assert_frame_equal(table(feed.folder, "losses"), tables)
    assert table(feed.folder, "leaderboard")["through"][0] == feed.days[507]
    assert (feed.root / "OUT_OF_DATE.txt").exists()


def test_an_append_repeats_no_fit_and_a_correction_refits_from_its_date(tmp_path, monkeypatch):
    feed, log, fit = Feed(tmp_path, models=["ewma"], benchmark="ewma", refit_every=50), tmp_path / "fits", Har.fit

    def logged(self, history, previous):
        with log.open("a") as stream:
            print(len(history), file=stream)
        return fit(Har(), history, previous)

    def fitted(study):
        log.write_text("")
        run_update(study)
        return log.read_text().split()

    monkeypatch.setattr("volgrid.models.baselines.Ewma.fit", logged, raising=False)
    assert len(fitted(feed.show(500))) == 12
    assert fitted(feed.show(501)) == ["500", "500"]
    assert fitted(feed.show(502, feed.prices.assign(**{name: feed.prices[name] / 3 for name in OHLC[1:]}))) == []
    feed.prices.loc[420, "close"] *= 1.0002
    assert fitted(feed.show(502)) == ["450", "500"]


def test_the_ledger_keeps_each_issue_once_and_a_revision_adds_to_it(feed):
    first = run_update(feed.show(500))
    assert run_update(feed.study).issue is None
    second = run_update(feed.show(501))
    np.testing.assert_allclose(second.previous["volatility"], first.outlook["volatility"])
    files = feed.ledger_files()
    feed.prices.loc[499, ["close", "high"]] *= 1.01
    revised = pd.read_parquet(feed.folder / run_update(feed.show(501)).issue)
    assert (set(revised["asset"]), len(files)) == ({"A"}, 2)
    assert files.items() < feed.ledger_files().items()
    ledger = package.load(feed.root).ledger
    np.testing.assert_array_equal(ledger[FIGURES][:72], pd.concat([first.outlook, second.outlook])[FIGURES])
    assert ledger.groupby("asset")["data_hash"].nunique().tolist() == [3, 2]
    assert ledger["issued_at"].is_monotonic_increasing
    assert package.__version__ in ledger["versions"][0]


def test_issues_are_scored_against_what_followed(feed):
    issued = pd.concat([run_update(feed.show(days)).outlook for days in (500, 501, 508)])
    run_jobs(feed.show(510))
    closes = np.log(feed.prices.query("symbol == 'B'")["close"].to_numpy())
    rows = issued.query("asset == 'B' and model == 'har' and horizon == 5 and level == 0.05")[:2]
    realized = np.array([260 * np.mean(np.diff(closes[t : t + 6]) ** 2) for t in (499, 500)])
    ratios, losses = realized / rows["volatility"] ** 2, closes[[499, 500]] - closes[[504, 505]]
    row = (
        table(feed.folder, "ledger").query("asset == 'B' and model == 'har' and horizon == 5 and level == 0.05").iloc[0]
    )
    assert (row["issued"], row["n"], row["violations"]) == (3, 2, (losses > rows["var"]).sum())
    assert row["qlike"] == pytest.approx((ratios - np.log(ratios) - 1).mean())
    assert row["interval_held"] == ((rows["low"] ** 2 < realized) & (realized < rows["high"] ** 2)).mean()


def test_the_last_runs_winner_stays_until_a_run_replaces_it(tmp_path):
    feed = Feed(tmp_path, models=["no_change", "har"], benchmark="no_change", estimators=["parkinson"])
    assert set(run_update(feed.show(549)).outlook.query("recommended")["model"]) == {"no_change"}
    run_jobs(feed.show(550))
    shutil.rmtree(feed.root / "store")
    feed.study.write_text(feed.study.read_text() + "regimes: [{name: late, start: 2002-06-01}]\n")
    assert set(run_update(feed.show(551)).outlook.query("recommended")["model"]) == {"har"}
    feed.study.write_text(feed.study.read_text().replace("- har", "- ewma"))
    assert set(run_update(feed.study).outlook.query("recommended")["model"]) == {"no_change"}


def test_the_ledger_follows_symbols_and_refuses_rolled_back_data(feed):
    feed.prices["symbol"] = feed.prices["symbol"].replace({"A": "^A"})
    run_update(feed.show(502))
    files, outlook = feed.ledger_files(), (feed.root / "outlook.csv").read_bytes()
    with pytest.raises(package.VolgridError, match="back-dated"):
        run_update(feed.show(500))
    assert (feed.ledger_files(), (feed.root / "outlook.csv").read_bytes()) == (files, outlook)
    result = run_update(feed.show(503, feed.prices.drop(range(490, 560))))
    assert (set(result.outlook["asset"]), set(result.failures["asset"])) == ({"B"}, {"A"})
    feed.prices["symbol"] = feed.prices["symbol"].replace({"B": "A"})
    result = run_update(feed.show(503))
    assert (result.dropped_symbols, result.previous["volatility"][result.outlook["symbol"] == "A"].isna().all()) == (
        ["B"],
        True,
    )
    run_jobs(feed.show(520))
    scored = table(feed.folder, "ledger").query("model == 'har' and horizon == 1 and level == 0.01")
    assert scored[["asset", "symbol", "issued", "n"]].values.tolist()[:2] == [["A", "^A", 1, 1], ["B", "B", 2, 0]]
    assert "no usable prices" in scored["note"].iloc[1]


def with_book(feed, weights):
    content = yaml.safe_load(feed.study.read_text())
    books = [{"name": "book", "weights": weights, "correlations": ["constant"]}] if weights else []
    feed.study.write_text(yaml.safe_dump(content | {"portfolios": books}))


@pytest.mark.parametrize("is_old", [False, True])
def test_an_issue_is_scored_on_its_own_positions(tmp_path, is_old):
    feed = Feed(tmp_path, models=["har"], benchmark="har", horizons=[5], risk={"levels": [0.25]})

    def scores():
        run_jobs(feed.show(520))
        return table(tmp_path, "ledger").query("horizon == 5").set_index("asset")

    with_book(feed, {"A": 1.0, "B": -0.5})
    if is_old:  # The same three issues, as release 0.2.0 wrote them.
        shutil.copytree(ROOT / "tests/monitoring/format_1", feed.root / "ledger")
    for days in () if is_old else (500, 506, 512):
        run_update(feed.show(days))
    issued = read_ledger(feed.root)
    first, closes = scores(), feed.prices.pivot(index="time", columns="symbol", values="close").to_numpy()
    growth = [1 + (closes[t : t + 6] / closes[t] - 1) @ [1, -0.5] for t in (499, 505, 511)]
    rows = issued.query("asset == 'book' and horizon == 5")
    ratios = 260 * np.mean(np.diff(np.log(growth)) ** 2, axis=1) / rows["volatility"] ** 2
    assert first["qlike"]["book"] == pytest.approx((ratios - np.log(ratios) - 1).mean())
    assert first["violations"]["book"] == (-np.log(growth)[:, -1] > rows["var"]).sum()

    feed.prices[OHLC[1:]] *= 0.9
    for weights in ({"A": -3.0}, None):
        with_book(feed, weights)
        again = scores()
        assert again["n"].tolist() == [3, 3, 0 if is_old else 3]
        np.testing.assert_allclose(again["qlike"].dropna(), first["qlike"][again["n"] > 0])
    feed.prices["symbol"] = feed.prices["symbol"].map({"A": "B", "B": "A"})
    assert scores()[["issued", "n", "unscored", "violations"]].values.tolist() == [[3, 0, 3, 0]] * 3


def test_an_update_from_another_folder_names_the_ledger(feed, monkeypatch):
    def update_from(name):
        (feed.folder / name).mkdir(exist_ok=True)
        monkeypatch.chdir(feed.folder / name)
        refuse_second_ledger(feed.study, "s")
        return update(session.Session(session.RunRequest(feed.study)), 1)

    monkeypatch.setattr(locking, "hold_lock", lambda root: None)
    feed.show(500)
    update_from("desk")
    feed.show(501)
    with pytest.raises(package.VolgridError, match="desk/results/s/ledger"):
        update_from("cron")
    assert update_from("desk").issue
    assert not list((feed.folder / "cron").iterdir())


def test_strangers_files_are_ignored_a_link_works_and_any_flipped_bit_is_found(feed):
    (feed.folder / "disk").mkdir()
    feed.root.mkdir(parents=True)
    (feed.root / "ledger").symlink_to(feed.folder / "disk")
    issue = feed.folder / run_update(feed.show(500)).issue
    issue.with_name(f"._{issue.name}").write_bytes(b"resource fork")
    pd.DataFrame({"x": [1]}).to_parquet(feed.root / "ledger/notes.parquet")
    assert run_update(feed.study).issue is None
    assert len(package.load(feed.root).ledger) == 36
    content = issue.read_bytes()
    for place in range(0, len(content), len(content) // 40):
        issue.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        with pytest.raises(package.VolgridError, match="not a whole ledger file"):
            read_ledger(feed.root)


def test_the_command_names_stopped_and_failed_assets(tmp_path):
    feed = Feed(tmp_path)
    broken = feed.prices.query("symbol == 'A'").assign(symbol="C").head(100)
    run_update(feed.show(500))
    feed.show(503, pd.concat([feed.prices.drop(feed.prices.index[1060:]), broken]))
    output = volgrid(tmp_path, "update", feed.study, "--as-of", f"{feed.days[502]:%F}", ok=False)
    outlook = package.load(feed.root).outlook.query("recommended").iloc[0]
    assert f"{outlook['volatility']:.1%}" in output
    assert "Change" in output
    assert f"No price for {feed.days[502]:%F}: B. The last is of {feed.days[499]:%F}" in output
    assert "C (log_har, blend and har; close): the history is too short" in output


def test_killed_and_overlapping_updates_damage_lose_and_double_nothing(feed):
    def start(days):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        command = [*VOLGRID, "update", feed.study, "--as-of", f"{feed.days[days - 1]:%F}"]
        return subprocess.Popen(command, cwd=feed.folder, start_new_session=True, **quiet)

    feed.show(500)
    started, kept = time.monotonic(), {}
    assert 0 in [process.wait() for process in [start(500), start(500)]]
    seconds, moments = time.monotonic() - started, random.Random(0)
    for days in range(501, 506):
        feed.show(days)
        process = start(days)
        try:
            process.wait(moments.uniform(0.4, 1) * seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        run_update(feed.study)
        assert kept.items() <= (kept := feed.ledger_files()).items()
    ledger = package.load(feed.root).ledger
    assert (len(kept), ledger["origin"].nunique(), len(ledger)) == (6, 6, 6 * 36)
    assert not ledger.duplicated(KEYS).any()
