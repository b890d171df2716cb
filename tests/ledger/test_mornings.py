"""Ten mornings of a desk, through the command."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from simulation import garch_returns
from typer.testing import CliRunner

import volgrid
from book_helpers import prices_of
from volgrid.cli.app import app
from volgrid.pipeline import session, workers

DAYS, FIRST = pd.bdate_range("2020-01-01", periods=620), 600
MARKETS = {"us": ["A", "B", "OLD", "NEW"], "eu": ["E", "F"], "fx": ["EURUSD"]}


class Desk:
    def __init__(self, folder):
        common, *own = (garch_returns(len(DAYS), seed)[0] for seed in range(8))
        names = [name for names in MARKETS.values() for name in names]
        returns = {name: 0.7 * common * (name != "EURUSD") + 0.7 * own[i] for i, name in enumerate(names)}
        for name in ("A", "B"):
            returns[name][FIRST + 1] = -0.06
        self.folder, self.prices = folder, prices_of(returns, DAYS)
        self.prices["EURUSD"] /= 100
        self.prices.loc[: DAYS[FIRST + 6], "NEW"] = np.nan
        self.trades = []
        self.trade(0, A=1000, B=500, E=-400, OLD=200)
        assets = [{"name": market, "path": f"{market}.csv", "symbols": "all", "market": market} for market in MARKETS]
        book = {"name": "book", "path": "holdings.csv", "currency": "USD"}
        study = {"name": "s", "assets": assets, "portfolios": [book], "models": ["har"], "benchmark": "har"}
        (folder / "s.yaml").write_text(yaml.safe_dump(study | {"min_train": 200, "horizons": [1], "max_horizon": 1}))

    def trade(self, day, **quantities):
        self.trades += [(DAYS[day], name, size, "EUR" if name == "E" else "USD") for name, size in quantities.items()]

    def morning(self, day, late=()):
        """Its exit status, its text and, from a second call that finds nothing new, its JSON."""
        pd.DataFrame(self.trades, columns=["date", "symbol", "quantity", "currency"]).to_csv(
            "holdings.csv", index=False
        )
        known = self.prices[: FIRST + day + 1].copy()
        known.loc[known.index[-1], list(late)] = np.nan
        long = known.rename_axis("date").reset_index().melt("date", var_name="symbol", value_name="close").dropna()
        for market, names in MARKETS.items():
            long[long["symbol"].isin(names)].to_csv(f"{market}.csv", index=False)
        text, data = self.update(), self.update("--json")
        assert text.exit_code == data.exit_code
        return text.exit_code, " ".join(text.output.split()), json.loads(data.stdout)

    def update(self, *options):
        return CliRunner().invoke(app, ["update", "s.yaml", "--cores", "1", *options])


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "hold_lock", lambda root: root.mkdir(parents=True, exist_ok=True))
    monkeypatch.setattr(workers, "fork", lambda cores: None)
    monkeypatch.setattr(workers, "call", lambda function, *arguments, **options: function(*arguments))
    return Desk(tmp_path)


def test_ten_mornings(desk):
    status, text, first = desk.morning(0)
    var = first["books"][0]["forecast"]["var_money"]
    assert (status, first["status"]) == (0, "all issued")
    assert text.index(f"book (USD) {DAYS[FIRST]:%F} {var:,.0f}") < text.index("Asset Last bar")
    assert f"The largest parts of its VaR: {first['books'][0]['contributions'][0]['symbol']} " in text

    # A fall breaches the VaR.
    status, text, data = desk.morning(1)
    [book], dollars = data["books"], desk.prices.assign(E=desk.prices["E"] * desk.prices["EURUSD"])
    loss = -dollars[["A", "B", "E", "OLD"]].diff().iloc[FIRST + 1] @ [1000, 500, -400, 200]
    assert status == 0 and f"it lost {loss:,.0f}, a BREACH of its VaR of {var:,.0f}" in text
    assert {"book", "A", "B"} <= {breach["asset"] for breach in data["breaches"]}
    change = book["forecast"]["var_money"] - var
    assert book["change"] == pytest.approx({"total": change, "markets": change, "trades": 0})

    # Trades: more of A, and OLD is sold. What the markets did is what the old holdings show.
    untraded = (
        volgrid.forecast(
            desk.prices[: FIRST + 3].dropna(axis=1),
            "har",
            portfolios=[{"name": "book", "path": "holdings.csv", "currency": "USD"}],
            overrides={
                name: {"market": market} for market, names in MARKETS.items() for name in names if name != "NEW"
            },
            min_train=200,
            horizons=[1],
            max_horizon=1,
        )
        .query("asset == 'book'")["var_money"]
        .iloc[0]
    )
    desk.trade(FIRST + 2, A=2000, B=500, E=-400)
    status, text, data = desk.morning(2)
    change = data["books"][0]["change"]
    assert status == 0 and change["markets"] == pytest.approx(untraded - book["forecast"]["var_money"])
    assert (
        change["trades"] > 0 and f"{change['total']:+,.0f} {change['trades']:+,.0f} {change['markets']:+,.0f}" in text
    )

    # A holiday in Europe.
    desk.prices.loc[DAYS[FIRST + 3], ["E", "F"]] = np.nan
    status, text, data = desk.morning(3)
    assert status == 0 and "Holiday: E and F." in text and {row["cause"] for row in data["missing"]} == {"holiday"}

    # B's row is late, and then arrives.
    status, text, data = desk.morning(4, late=["B"])
    assert (status, data["status"]) == (3, "some issued")
    assert "Late: B." in text and f"The price of B is missing after {DAYS[FIRST + 3]:%F}, and book needs it" in text
    status, text, data = desk.morning(4)
    assert status == 0 and not data["missing"] and "Issued as" in text and "Restated" not in text

    # The vendor restates a recent price of A, and an old one of F.
    desk.prices.loc[DAYS[FIRST + 2], "A"] *= 1.01
    desk.prices.loc["2021-03-01", "F"] *= 1.02
    status, text, _ = desk.morning(5)
    assert status == 0 and f"the prices of A for {DAYS[FIRST + 2]:%F}." in text and "the prices of F for 2021." in text

    # The vendor purges OLD.
    desk.prices["OLD"] = np.nan
    status, text, data = desk.morning(6)
    assert status == 0 and "no longer in the study or its files, and not issued: OLD" in text
    assert data["books"][0]["forecast"]["var_money"] > 0 and "Restated" not in text

    # NEW lists, and is bought on its first day.
    desk.trade(FIRST + 7, A=2000, B=500, E=-400, NEW=50)
    status, text, data = desk.morning(7)
    [book] = data["books"]
    share = next(part["weight"] for part in book["contributions"] if part["asset"] == "NEW")
    assert status == 0 and book["forecast"]["borrowed"] == pytest.approx(share)
    assert f"{share:.2%} of the book is young or thin" in text

    # A held asset is purged. The assets are issued, and the book is not.
    held, desk.prices["B"] = desk.prices["B"].copy(), np.nan
    status, text, data = desk.morning(8)
    assert (status, data["books"]) == (3, []) and "unknown symbol 'B'" in text and len(data["assets"]) == 4
    desk.prices["B"] = held

    # The study file is broken, so nothing is issued, until it is mended.
    study = (desk.folder / "s.yaml").read_text()
    (desk.folder / "s.yaml").write_text(study + "horizons: [")
    figures = volgrid.load("results/s").outlook.drop(columns="warnings")
    status, _, data = desk.morning(9)
    old = volgrid.load("results/s")
    assert (status, data["status"]) == (1, "nothing issued") and "outlook.csv is old" in old.verdict
    assert set(old.outlook["warnings"].str.count("OLD: a later update failed")) == {1}
    pd.testing.assert_frame_equal(old.outlook.drop(columns="warnings"), figures)
    (desk.folder / "s.yaml").write_text(study)
    assert desk.morning(9)[0] == 0 and not volgrid.load("results/s").outlook["warnings"].str.contains("OLD:").any()


def test_a_book_that_doubles_is_issued_again(desk):
    before = desk.morning(0)[2]["books"][0]["forecast"]["var_money"]
    desk.trades = [(day, name, 2 * size, currency) for day, name, size, currency in desk.trades]
    desk.morning(0)
    issued = volgrid.load("results/s").ledger.query("asset == 'book' and level == 0.01")["var_money"]
    assert list(issued) == pytest.approx([before, 2 * before])


def test_a_market_without_prices_for_days_is_not_on_holiday(desk):
    desk.morning(0)
    desk.prices.loc[DAYS[FIRST + 1] :, ["E", "F"]] = np.nan
    assert desk.morning(2)[0] == 0
    status, text, _ = desk.morning(3)
    assert status == 3 and "Stopped: E and F." in text


def test_a_split_that_the_vendor_adjusts_needs_new_quantities_and_is_no_trade(desk):
    desk.morning(0)
    desk.prices[["A", "E"]] /= 2
    status, _, data = desk.morning(1)
    assert status == 3 and {own["symbol"]: round(own["ratio"], 6) for own in data["rescaled"]} == {"A": 2, "E": 2}
    desk.trades = [(day, name, size * (1 + (name in "AE")), currency) for day, name, size, currency in desk.trades]
    status, _, data = desk.morning(1)
    assert status == 0 and data["books"][0]["change"]["trades"] == 0


def test_a_var_in_another_currency_has_no_change(desk):
    desk.morning(0)
    (desk.folder / "s.yaml").write_text((desk.folder / "s.yaml").read_text().replace("currency: USD", "currency: EUR"))
    assert set(desk.morning(1)[2]["books"][0]["change"].values()) == {None}
