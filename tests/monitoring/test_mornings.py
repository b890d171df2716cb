"""The mornings of a desk, through the command."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import yaml
from simulation import garch_returns
from typer.testing import CliRunner

import volgrid
from portfolio_helpers import prices_of
from volgrid.cli.app import app
from volgrid.pipeline import locking

# The fourth morning is 1 May 2023, when Frankfurt was closed and New York was open.
DAYS, FIRST = pd.bdate_range(end="2023-05-23", periods=620), 600
MARKETS = {"us": ["A", "B", "OLD", "NEW"], "XETR": ["E", "F"], "fx": ["EURUSD"]}


class Desk:
    def __init__(self, folder):
        common, *specific = (garch_returns(len(DAYS), seed)[0] for seed in range(8))
        names = [name for names in MARKETS.values() for name in names]
        returns = {name: 0.7 * common * (name != "EURUSD") + 0.7 * specific[i] for i, name in enumerate(names)}
        for name in ("A", "B"):
            returns[name][FIRST + 1] = -0.06
        self.folder, self.prices = folder, prices_of(returns, DAYS)
        self.prices.loc["2023-05-01", ["E", "F"]] = np.nan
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
        as_of = "--as-of", f"{DAYS[FIRST + day]:%F}"
        text, data = self.update(*as_of), self.update(*as_of, "--json")
        assert text.exit_code == data.exit_code
        return text.exit_code, " ".join(text.output.split()), json.loads(data.stdout)

    def update(self, *options):
        return CliRunner().invoke(app, ["update", "s.yaml", "--cores", "1", *options])


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(locking, "hold_lock", lambda root: root.mkdir(parents=True, exist_ok=True))
    return Desk(tmp_path)


def test_ten_mornings(desk):
    status, text, first = desk.morning(0)
    var = first["books"][0]["forecast"]["var_money"]
    assert (status, first["status"]) == (0, "all issued")
    assert text.index(f"book (USD) {DAYS[FIRST]:%F} {var:,.0f}") < text.index("Asset Data to")
    assert f"Largest contributions to VaR: {first['books'][0]['contributions'][0]['symbol']} " in text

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
    status, text, data = desk.morning(3)
    assert status == 0 and "Holiday: E and F." in text and {row["cause"] for row in data["missing"]} == {"holiday"}

    # B's row is late, and then arrives.
    status, text, data = desk.morning(4, late=["B"])
    assert (status, data["status"]) == (3, "some issued")
    assert "Late: B." in text and f"The price of B is missing after {DAYS[FIRST + 3]:%F}, and book needs it" in text
    status, text, data = desk.morning(4)
    assert status == 0 and not data["missing"] and "dated copy is recorded" in text and "Restated" not in text

    # The vendor restates a recent price of A, and an old one of F.
    desk.prices.loc[DAYS[FIRST + 2], "A"] *= 1.01
    desk.prices.loc["2022-03-01", "F"] *= 1.02
    status, text, _ = desk.morning(5)
    assert status == 0 and f"the prices of A for {DAYS[FIRST + 2]:%F}." in text and "the prices of F for 2022." in text

    # The vendor purges OLD.
    desk.prices["OLD"] = np.nan
    status, text, data = desk.morning(6)
    assert status == 0 and "no longer in the study or its files, so not forecast: OLD" in text
    assert data["books"][0]["forecast"]["var_money"] > 0 and "Restated" not in text

    # NEW lists, and is bought on its first day.
    desk.trade(FIRST + 7, A=2000, B=500, E=-400, NEW=50)
    status, text, data = desk.morning(7)
    [book] = data["books"]
    share = next(part["weight"] for part in book["contributions"] if part["asset"] == "NEW")
    assert status == 0 and book["forecast"]["borrowed"] == pytest.approx(share)
    assert f"{share:.2%} of the portfolio is too new" in text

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


def test_a_portfolio_that_doubles_is_issued_again(desk):
    before = desk.morning(0)[2]["books"][0]["forecast"]["var_money"]
    desk.trades = [(day, name, 2 * size, currency) for day, name, size, currency in desk.trades]
    desk.morning(0)
    issued = volgrid.load("results/s").ledger.query("asset == 'book' and level == 0.01")["var_money"]
    assert list(issued) == pytest.approx([before, 2 * before])


def dollar_losses(desk):
    """Of the first holdings, by day."""
    dollars = desk.prices.ffill().assign(E=desk.prices["E"].ffill() * desk.prices["EURUSD"])
    return -dollars[["A", "B", "E", "OLD"]].diff() @ [1000, 500, -400, 200]


def test_a_dead_feed_is_no_holiday_and_the_breach_that_it_hid_is_reported(desk):
    desk.morning(0)
    whole = desk.prices.copy()
    desk.prices.loc[DAYS[FIRST + 1] :, MARKETS["us"]] = np.nan
    for day in (1, 2):
        status, text, data = desk.morning(day)
        assert status == 3 and "Late: A, B and OLD." in text and "within its VaR" not in text
        assert data["books"][0]["last_outcome"]["missing"] == ["A", "B", "OLD"]
    desk.prices = whole
    status, text, data = desk.morning(4)
    assert (
        status == 0 and f"On {DAYS[FIRST + 1]:%F} it lost {dollar_losses(desk).iloc[FIRST + 1]:,.0f}, a BREACH" in text
    )
    assert len(data["books"][0]["outcomes"]) == 4 and len(desk.morning(5)[2]["books"][0]["outcomes"]) == 1


def test_a_frozen_feed_is_late_and_its_day_is_reported_again_once_it_is_fixed(desk):
    desk.morning(0)
    whole = desk.prices.copy()
    desk.prices.loc[DAYS[FIRST + 1], ["A", "B", "OLD"]] = whole.loc[DAYS[FIRST], ["A", "B", "OLD"]]
    status, text, _ = desk.morning(1)
    assert status == 3 and "Late: A, B and OLD." in text and "within its VaR" not in text
    desk.prices = whole
    status, text, _ = desk.morning(2)
    assert status == 0 and f"it lost {dollar_losses(desk).iloc[FIRST + 1]:,.0f}, a BREACH" in text


def test_the_day_of_a_mistyped_price_is_valued_again_once_it_is_fixed(desk):
    desk.morning(-2)
    whole = desk.prices.copy()
    desk.prices.loc[DAYS[FIRST - 1], "A"] /= 10
    assert desk.morning(-1)[0] == 3
    desk.prices = whole
    losses = [pnl["loss_money"] for pnl in desk.morning(0)[2]["books"][0]["outcomes"]]
    assert losses == pytest.approx(list(dollar_losses(desk)[FIRST - 1 : FIRST + 1]))


def test_every_day_since_the_last_issue_is_reported(desk):
    desk.morning(-2)
    _, _, data = desk.morning(2)
    outcomes = data["books"][0]["outcomes"]
    assert [pnl["loss_money"] for pnl in outcomes] == pytest.approx(list(dollar_losses(desk)[FIRST - 1 : FIRST + 3]))
    assert outcomes[2]["is_breach"]


def test_old_files_and_a_missing_row_without_a_calendar_are_never_success(desk):
    assert desk.morning(0)[0] == 0
    assert desk.update().exit_code == desk.update("--as-of", f"{DAYS[FIRST + 1]:%F}").exit_code == 3
    status, _, data = desk.morning(1, late=["EURUSD"])
    assert status == 3 and [row["cause"] for row in data["missing"]] == ["unknown"]
    # No book holds F.
    assert desk.morning(2, late=["F"])[0] == 0


def test_as_of_leaves_out_later_rows(desk):
    desk.morning(5)
    shutil.rmtree("results")
    replayed = json.loads(desk.update("--as-of", f"{DAYS[FIRST]:%F}", "--json").stdout)
    shutil.rmtree("results")
    assert replayed["books"][0]["forecast"] == pytest.approx(desk.morning(0)[2]["books"][0]["forecast"])


@pytest.mark.parametrize("factor", [0.7, -0.5])
def test_a_suspect_newest_row_gives_the_figures_with_and_without_it(desk, factor):
    desk.morning(-1)
    without = desk.morning(0, late=["A"])[2]["books"][0]["forecast"]["var_money"]
    desk.prices.loc[DAYS[FIRST] :, "A"] *= factor
    status, text, data = desk.morning(0)
    forecast = data["books"][0]["forecast"]
    assert status == 3 and forecast["provisional"] and f"Without it, the VaR is {without:,.0f}" in text
    assert [entry["symbol"] for entry in data["provisional"]] == ["A"]
    assert (forecast["var_money"] > 1.5 * without) if factor > 0 else (forecast["var_money"] == pytest.approx(without))


@pytest.mark.parametrize("mend", ["quantities", "setting"])
def test_a_split_that_the_vendor_adjusts_is_a_fault_until_it_is_fixed(desk, mend):
    desk.morning(0)
    dollars = desk.prices.assign(E=desk.prices["E"] * desk.prices["EURUSD"])
    capital = dollars[["A", "B", "E", "OLD"]] @ [1000, 500, 400, 200]
    desk.prices[["A", "E"]] /= 2
    for day in (1, 2):
        status, text, data = desk.morning(day)
        assert status == 3 and {split["symbol"]: round(split["ratio"], 6) for split in data["rescaled"]} == {
            "A": 2,
            "E": 2,
        }
        assert data["books"][0]["forecast"]["capital"] == pytest.approx(capital.iloc[FIRST + day])
    if mend == "quantities":
        desk.trades = [(day, name, size * (1 + (name in "AE")), currency) for day, name, size, currency in desk.trades]
    else:
        study = yaml.safe_load((desk.folder / "s.yaml").read_text())
        study["portfolios"][0] |= yaml.safe_load(text.split("`")[-2])
        (desk.folder / "s.yaml").write_text(yaml.safe_dump(study))
    status, _, data = desk.morning(4)
    assert status == 0 and (data["books"][0]["change"]["trades"] == 0) == (mend == "quantities")


def test_a_split_that_the_broker_books_a_day_before_the_vendor_is_not_counted_twice(desk):
    capital = desk.morning(0)[2]["books"][0]["forecast"]["capital"]
    desk.trades = [(day, name, size * (4 if name == "A" else 1), code) for day, name, size, code in desk.trades]
    desk.morning(1)
    desk.prices["A"] /= 4
    status, _, data = desk.morning(2)
    assert status == 0 and data["books"][0]["forecast"]["capital"] == pytest.approx(capital, rel=0.1)


def test_a_var_in_another_currency_has_no_change(desk):
    desk.morning(0)
    (desk.folder / "s.yaml").write_text((desk.folder / "s.yaml").read_text().replace("currency: USD", "currency: EUR"))
    assert set(desk.morning(1)[2]["books"][0]["change"].values()) == {None}
