"""Tests the report page in a real browser, as a reader meets it. The tests are skipped without chromium."""

import csv
import io
import re
import shutil
import subprocess
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from helpers import table, volgrid, write_panel, write_study
from page_helpers import Run, bars, panel
from volgrid.evaluation.tables import PAGE_TABLES, Table
from volgrid.report.figures.saved_figures import Picture
from volgrid.report.page.payloads import PageBudget
from volgrid.study.definition import load_study

# A user's text must stay text, even if HTML, plotly or a spreadsheet could read it as code.
MARKUP_LABEL = "</script><img src=x onerror=alert(1)>%{x}"[:40]
FORMULA_TEXT = '=HYPERLINK("x"), <b>y</b>'
FORECAST_CHART = "[data-source=forecasts]"
# This is an A4 sheet less the page's margins.
PAPER_WIDTH_PIXELS = 688
expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private_folder")


@pytest.fixture(scope="module")
def run(folder):
    """Run a study in which `b` has copied opens, `young` has too short a history to score, and `book` is a portfolio.

    Some tables are added afterwards: two newly declared that no view lists, and three that only a slow study makes.
    """
    prices = panel(a=900, b=900, young=205)
    is_copied = (prices["symbol"] == "b") & (np.arange(len(prices)) % 5 < 2) & (prices.index > 0)
    prices["open"] = np.where(is_copied, prices["close"].shift(), prices["open"])
    prices = prices.assign(high=prices[["open", "high"]].max(axis=1), low=prices[["open", "low"]].min(axis=1))
    prices.to_csv(folder / "prices.csv", index=False)
    study_run = Run(
        folder / "prices.csv",
        periods_per_year=252,
        estimators=["parkinson", "yang_zhang"],
        labels={"har": MARKUP_LABEL},
        groups={"first": ["a"], "both": ["a", "b"]},
        regimes=[{"name": "early", "end": f"{prices['time'].iloc[400]:%Y-%m-%d}"}],
        portfolios=[{"name": "book", "positions": {"a": 6000, "b": 4000}, "correlations": ["constant"]}],
        risk={"min_history": 100, "levels": [0.025, 0.05]},
    )
    study_run.tables["novelty"] = pd.DataFrame({"remark": [FORMULA_TEXT], "size": [-1.5]})
    sizes = [0.14484, 1.2e-6, 1234567.8, *range(147)]
    study_run.tables["long"] = pd.DataFrame({"entry": [f"entry_{i}" for i in range(150)], "coefficient_size": sizes})
    cell = {"asset": ["a"], "estimator": "parkinson", "horizon": 1}
    loss = {"model": "ewma", "metric": "qlike", "published": 2.0, "ours": 0.5, "ratio": 0.25}
    pair = {"model_a": "ewma", "model_b": "log_har", "published": 11.954, "ours": -2.164}
    seeds = {"model": "ewma", "seeds": 3, "qlike_of_mean": 0.5, "best_seed": 0.51, "worst_seed": 0.6, "sd": 0.04}
    for name, row in {"replication": loss, "replication_dm": pair, "seeds": seeds}.items():
        study_run.tables[name] = pd.DataFrame(cell | row)
    declarations = {
        "novelty": Table(text="remark", number="size"),
        "long": Table(text="entry", number="coefficient_size"),
    }
    with patch.dict(PAGE_TABLES, declarations):
        yield study_run


@pytest.fixture(scope="module")
def report(run, folder):
    png = io.BytesIO()
    Image.new("RGB", (300, 200), "red").save(png, "PNG")
    (folder / "report.html").write_text(run.page([Picture("heat", MARKUP_LABEL, png.getvalue())]), encoding="utf-8")
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-background-networking"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """Open a page that fails the test on any script error, dialog or network request.

    Its time zone is west of Greenwich, where a date that is read as UTC midnight would show as the day before.
    """
    page = browser.new_page(viewport={"width": 1366, "height": 800}, timezone_id="America/Los_Angeles")
    problems = []
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    local = ("file:", "data:", "blob:")
    page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
    yield page
    page.close()
    assert problems == []


def visit(page, report, view, selection=""):
    """Open a view and wait until it is drawn. `selection` is the rest of the address, such as "asset=a"."""
    page.goto(f"{report.as_uri()}#view={view}&{selection}")
    expect(page.locator(f"#view-{view}")).to_be_visible()
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def view_names(page, report):
    visit(page, report, "summary")
    names = page.eval_on_selector_all("nav a", "links => links.map((link) => link.dataset.view)")
    assert len(names) >= 8
    return names


def column(page, source, name):
    """Locate the cells of one column, in the visible panel that has this source."""
    return page.locator(f".view:visible [data-source={source}] [data-column={name}]")


def download(page, source, button):
    with page.expect_download() as started:
        page.locator(f".view:visible [data-source={source}]").get_by_role("button", name=button).first.click()
    return started.value.path()


def expect_losses(page, run, asset, estimator, horizon):
    """Check that the menus show this selection, and that the table of accuracy shows its loss ratios."""
    rows = run.tables["losses"].query("asset == @asset and estimator == @estimator and horizon == @horizon")
    assert len(rows) == 3
    expect(column(page, "losses", "loss_ratio")).to_have_text([f"{r:.3f}" for r in sorted(rows["qlike_ratio"])])
    for axis, value in {"asset": asset, "estimator": estimator, "horizon": horizon}.items():
        expect(page.locator(f"#{axis}")).to_have_value(str(value))


def dates_in_sight(page):
    return page.locator(f"{FORECAST_CHART} .plot").evaluate("(plot) => plot.layout.xaxis.range")


def tile(page, name):
    return page.locator(f".view:visible .tiles [data-column={name}]")


def test_the_first_screen_draws_the_forecast_and_the_models(page, run, report):
    visit(page, report, "summary", "asset=a")
    recommended = run.tables["outlook"].query("recommended and estimator == 'parkinson' and level == 0.025")
    rows = recommended.query("horizon == 1").set_index("asset").loc[["book", "a", "b"]]
    assert column(page, "overview", "var").all_inner_texts()[1:4] == [f"{var:.2%}" for var in rows["var"]]
    expect(tile(page, "volatility")).to_have_text(f"{rows['volatility']['a']:.1%}")
    expect(page.locator("[data-source=advice] .card:visible").first).to_contain_text(
        run.findings.label(rows["model"]["a"])
    )
    for source in ("outlook", "rankings"):
        expect(page.locator(f"#view-summary [data-source={source}] .plot")).to_be_in_viewport(ratio=1)
    band, past, path = page.locator("#view-summary [data-source=outlook] .plot").evaluate("(plot) => plot.data")
    month = np.log(panel(a=900)["close"]).diff().tail(22).pow(2).mean()
    assert past["y"][past["x"].index(0)] == pytest.approx(100 * np.sqrt(252 * month), abs=0.05)
    drawn = [band["y"][0], path["y"][path["x"].index(1)], band["y"][-1]]
    assert drawn == pytest.approx(list(100 * rows.loc["a", ["low", "volatility", "high"]]), abs=0.05)
    expect(page.locator(".warnings:visible")).to_contain_text("could not be scored: young")
    page.set_viewport_size({"width": 375, "height": 667})
    for name in ("volatility", "var"):
        expect(tile(page, name)).to_be_in_viewport(ratio=1)


def test_a_warning_opens_the_asset_that_it_is_about(page, report):
    visit(page, report, "summary", "asset=a")
    page.locator(".warnings:visible li", has_text="opening prices of b (40%)").get_by_role("link").click()
    expect(page.locator("#asset")).to_have_value("b")
    expect(column(page, "own_problems", "cause").filter(has_text="Copied opening")).to_be_in_viewport()
    page.go_back()
    page.locator(".warnings:visible li", has_text="could not be scored").get_by_role("link").click()
    expect(column(page, "problems", "affected").first).to_be_in_viewport()
    assert set(column(page, "problems", "affected").all_inner_texts()) == {"young"}


def top_of(page, source):
    return page.locator(f".view:visible [data-source={source}]").first.bounding_box()["y"]


def test_scroll_position_zoom_and_sort_order_survive_a_selection_a_reload_and_back(page, report):
    visit(page, report, "forecasts")
    page.get_by_role("button", name="Zoom in").click()
    page.locator("[data-source=losses]").get_by_role("button", name="Model").click()
    page.evaluate("scrollBy(0, document.querySelector('[data-source=losses]').getBoundingClientRect().top - 70)")

    def zoom_and_order():
        return dates_in_sight(page), column(page, "losses", "model").all_inner_texts()

    before = zoom_and_order()
    top = top_of(page, "losses")
    assert page.evaluate("scrollY") > 400

    def select():
        page.focus("#asset")
        page.select_option("#asset", "b")
        expect(page.locator(f"{FORECAST_CHART} .scope")).to_contain_text("b · ")

    def leave_and_return():
        page.get_by_role("link", name="Terms").click()
        expect(page.locator("#view-terms")).to_be_visible()
        assert page.evaluate("scrollY") == 0
        page.go_back()

    for action in (select, page.reload, leave_and_return):
        action()
        expect(page.locator(f"{FORECAST_CHART} .main-svg").first).to_be_visible()
        assert top_of(page, "losses") == pytest.approx(top, abs=2)
        assert zoom_and_order() == before


def test_a_tap_reads_a_zoomed_chart_and_keeps_the_zoom(browser, report):
    page = browser.new_page(viewport={"width": 375, "height": 667}, has_touch=True, is_mobile=True)
    visit(page, report, "forecasts")
    page.get_by_role("button", name="Zoom in").tap()
    first, last = dates_in_sight(page)
    page.locator(f"{FORECAST_CHART} .plot").tap(position={"x": 150, "y": 150})
    page.wait_for_timeout(400)
    assert dates_in_sight(page) == [first, last]
    assert first < page.locator(f"{FORECAST_CHART} .readout").inner_text()[:10] < last
    page.close()


def test_a_long_tables_headings_stay_in_sight_and_are_on_every_printed_page(page, report, tmp_path):
    visit(page, report, "data")
    panel = page.locator("[data-source=long]").get_attribute("data-panel")
    visit(page, report, "data", f"at={panel}~900&{panel}.rows=500")
    expect(page.locator("[data-source=long] tbody tr")).to_have_count(150)
    expect(page.locator("[data-source=long] tbody tr").first).not_to_be_in_viewport()
    expect(page.locator("[data-source=long] thead")).to_be_in_viewport(ratio=1)
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on the PATH")
    page.pdf(path=tmp_path / "data.pdf")
    sheets = subprocess.check_output(["pdftotext", tmp_path / "data.pdf", "-"], text=True).split("\f")
    with_rows = [sheet for sheet in sheets if "entry_" in sheet]
    assert len(with_rows) >= 2 and all("Coefficient size" in sheet for sheet in with_rows)


def test_a_search_prefers_whole_cells_and_numbers_are_rounded_once(page, report):
    visit(page, report, "data")
    assert column(page, "long", "coefficient_size").all_inner_texts()[:3] == ["0.1448", "0.000001200", "1,234,568"]
    for text, rows in {"entry_1": 1, "ntry_10": 11}.items():
        page.locator("[data-source=long]").get_by_role("searchbox").fill(text)
        expect(column(page, "long", "entry")).to_have_count(rows)
    visit(page, report, "risk", "asset=a")
    page.locator("[data-source=risk]").get_by_role("searchbox").fill("5%")
    assert set(column(page, "risk", "level").all_inner_texts()) == {"5%"}


def type_dates(page, source, *dates):
    """Type the first and the last date into a chart's fields, key by key, as month, day and year."""
    for name, date in zip(("From", "to"), dates, strict=True):
        field = page.locator(f".view:visible [data-source={source}]").get_by_label(name, exact=True)
        field.click(position={"x": 12, "y": 10})
        page.keyboard.type(f"{pd.Timestamp(date):%m%d%Y}", delay=30)


def test_a_download_holds_the_typed_dates_and_reversed_dates_get_a_message(page, report):
    visit(page, report, "forecasts", "asset=a")
    type_dates(page, "forecasts", "2003-01-01", "2003-12-31")
    expect(page.locator("#view-forecasts .dates")).to_have_text("From 2003-01-01 to 2003-12-31.")
    times = pd.read_csv(download(page, "forecasts", "Download CSV"))["time"]
    assert list(times) == list(pd.bdate_range("2003-01-01", "2003-12-31").strftime("%F"))
    type_dates(page, "forecasts", "2003-12-31", "2003-01-01")
    expect(page.locator("#view-forecasts [data-source=span] .warning")).to_be_visible()
    expect(column(page, "span", "loss_ratio")).to_have_count(0)


def test_the_ranking_between_two_dates_agrees_with_the_forecasts(page, run, report):
    forecasts = run.results.forecasts.query("estimator == 'parkinson' and horizon == 5")
    first, last = (f"{time:%F}" for time in forecasts["target_time"].iloc[[100, 300]])
    chosen = forecasts[forecasts["target_time"].between(first, last)]
    outcome_ratio = chosen["realized"] / chosen["forecast"]
    qlike = outcome_ratio - np.log(outcome_ratio) - 1
    losses = qlike.groupby([chosen["asset"], chosen["model"]]).mean().unstack()
    ratios = losses.div(losses["log_har"], axis=0)
    visit(page, report, "ranking", "horizon=5")
    type_dates(page, "lead", first, last)
    expect(page.locator("#view-ranking .dates")).to_have_text(f"From {first} to {last}.")
    expect(column(page, "span", "loss_ratio")).to_have_text([f"{r:.3f}" for r in sorted(ratios.prod() ** 0.5)])
    page.get_by_role("link", name="Forecasts").click()
    expect(column(page, "span", "loss_ratio")).to_have_text([f"{r:.3f}" for r in sorted(ratios.loc["a"])])
    assert dates_in_sight(page) == [first, last]


def test_the_terminal_the_page_and_the_paper_show_the_same_ratios(page, tmp_path):
    write_panel(tmp_path / "prices.csv", ["a", "b"], 600)
    grid = {"estimators": ["close", "parkinson", "yang_zhang"], "horizons": [1, 5, 22], "max_horizon": 22}
    study = write_study(tmp_path, assets=[{"path": "prices.csv", "symbols": "all"}], models=["blend", "har"], **grid)
    output = volgrid(tmp_path, "run", study)
    root = tmp_path / "results/s"
    assert len(output.split()) < 200

    selection = "estimator == 'parkinson' and horizon == 22"
    ranking, losses = (table(tmp_path, name).query(selection) for name in ("rankings", "losses"))
    overall = ranking.set_index("model")["loss_ratio"].map("{:.3f}".format)
    of_a = losses.query("asset == 'a'").set_index("model")["loss_ratio"].map("{:.3f}".format)
    model, printed = re.search(r"parkinson +22 days +(\w+) +(\S+)", output).groups()
    assert printed == overall[model]

    def shown(view, source, name="loss_ratio"):
        visit(page, root / "report.html", view, "asset=a&estimator=parkinson&horizon=22")
        expect(column(page, source, name).first).to_be_visible()
        return column(page, source, name).all_inner_texts()

    assert shown("ranking", "rankings") == list(overall)
    assert sorted(shown("forecasts", "losses")) == sorted(of_a)
    assert of_a[model] in shown("assets", "overview")
    assert shown("assets", "groups") == [overall[model]]
    for view in ("summary", "ranking"):
        visit(page, root / "report.html", view, "asset=a&estimator=parkinson&horizon=22")
        panels = ".view:visible :is(.tiles, [data-source=ranking]), .card:visible:has-text('22 days ahead')"
        stated = re.findall(r"(\d\.\d{3}) times that of", " ".join(page.locator(panels).all_inner_texts()))
        assert stated and set(stated) <= {overall[model], overall.iloc[0]}
        traces = page.locator(".view:visible [data-kind=intervals] .plot").evaluate("(plot) => plot.data")
        assert sorted({f"{x:.3f}" for trace in traces for x in trace["x"]} & set(overall)) == sorted(overall)

    for file, expected in {"ratios": overall, "ratios_qlike_a": of_a}.items():
        rows = dict(re.findall(r"(?m)^(blend|har) & (.*)", (root / f"tables/paper/{file}.tex").read_text()))
        # The sixth column is parkinson at 22 days.
        assert [re.findall(r"\d\.\d+", row)[5] for row in rows.values()] == list(expected[["blend", "har"]])


def test_groups_show_where_the_recommended_model_wins(page, run, report):
    visit(page, report, "assets")
    expect(column(page, "groups", "group")).to_have_text(["All assets", "first", "both"])
    model, against = (column(page, "groups", name).first.inner_text() for name in ("model", "against"))
    losses = run.tables["losses"].query("asset == 'a' and estimator == 'parkinson' and horizon == 1")
    losses = losses.set_index(losses["model"].map(run.findings.label))["qlike"]
    expect(column(page, "groups", "loss_ratio").nth(1)).to_have_text(f"{losses[model] / losses[against]:.3f}")


def test_every_models_violations_can_be_seen(page, report):
    visit(page, report, "risk", "asset=a&models=log_har,har,ewma")
    traces = page.locator("#view-risk [data-source=var] .plot").evaluate("(plot) => plot.data")
    assert sorted(trace["marker"]["size"] for trace in traces if "marker" in trace) == [7, 12, 17]


@pytest.fixture(scope="module")
def portfolio_report(tmp_path_factory):
    """Return a study of three portfolios, and the path of its report.

    The prices of `old` end long ago, `bad` cannot be read, the portfolio `broken` holds `bad`, and the calendar of
    events has run out.
    """
    folder = tmp_path_factory.mktemp("portfolios")
    prices = panel(a=700, b=700, old=500, bad=700).reset_index(drop=True)
    prices.loc[prices.index[-9], ["open", "high", "low", "close"]] *= -1
    pd.DataFrame({"date": prices["time"][:600:30]}).to_csv(folder / "meetings.csv", index=False)
    portfolios = [
        {
            "name": "long",
            "positions": {"a": 6e6, "b": 4e6},
            "currency": "USD",
            "stress": [{"name": "fall", "shocks": {"a": -0.2}}],
        },
        {"name": "short", "positions": {"b": -2e6}},
        {"name": "broken", "positions": {"bad": 1e6}},
    ]
    events = [{"name": "meetings", "path": folder / "meetings.csv"}]
    study_run = Run(
        prices, models=["blend"], portfolios=portfolios, events=events, risk={"min_history": 100, "levels": [0.05]}
    )
    return study_run, study_run.results.write_report(folder / "report.html")


def test_a_portfolio_is_shown_in_money_with_its_own_rows(page, portfolio_report):
    run, report = portfolio_report
    recommended = run.tables["outlook"].query("recommended and horizon == 1").set_index("asset")
    visit(page, report, "summary")
    expect(tile(page, "var")).to_have_text(f"{recommended['var_money']['long']:,.0f} USD")
    for part in ("[data-source=var] .plot", "[data-source=contributions] .bars", "[data-source=stress] .bars"):
        expect(page.locator(f"#view-summary {part}").first).to_be_in_viewport()
    loss = run.tables["stress"].query("scenario == 'fall'")["loss_money"].item()
    assert f"{loss:,.0f}" in column(page, "stress", "loss_money").all_inner_texts()
    history = run.results.risk_history.query("asset == 'long' and horizon == 1")
    history = history[history["model"] == recommended["model"]["long"]].dropna(subset=["var", "return"])
    marks = page.locator("#view-summary [data-source=var] .plot").evaluate("(plot) => plot.data.at(-1).x")
    assert len(marks) == (history["return"] < -history["var"]).sum() > 0
    visit(page, report, "portfolios", "asset=short")
    expect(column(page, "contributions", "position")).to_have_text(["-2,000,000"])
    visit(page, report, "risk", "asset=short")
    expect(column(page, "portfolio_risk", "violations").first).to_be_visible()
    expect(page.locator("#view-risk").get_by_text("no backtest")).to_be_hidden()


def test_a_portfolio_stays_selected_in_every_view(page, portfolio_report):
    _, report = portfolio_report
    names = view_names(page, report)
    page.select_option("#asset", "short")
    for view in [*names, "risk"]:
        page.locator(f"nav a[data-view={view}]").click()
        expect(page.locator(f"#view-{view}")).to_be_visible()
        expect(page.locator("#asset")).to_have_value("short")
    expect(page.locator("#view-risk [data-source=backtests] .scope")).to_contain_text("short")
    expect(column(page, "backtests", "var_result").first).to_be_in_viewport()


def test_failures_old_forecasts_and_an_expired_calendar_are_named(page, portfolio_report):
    _, report = portfolio_report
    visit(page, report, "portfolios", "asset=broken")
    expect(page.locator(".asset-note:visible")).to_contain_text("it needs bad, which failed")
    assert page.locator("#view-portfolios :is(td, .card):visible").count() == 0
    visit(page, report, "data", "asset=bad")
    expect(page.locator("[data-source=audit]")).to_contain_text("negative")
    visit(page, report, "summary", "asset=a")
    expect(page.locator(".tiles + .warning:visible")).to_contain_text("meetings")
    visit(page, report, "assets")
    overviews = page.locator("#view-assets [data-source=overview]").all()
    current, old = (overview.locator("tbody a").all_inner_texts() for overview in overviews)
    assert "old" not in current and old == ["old"]
    causes, affected = (column(page, "problems", name).all_inner_texts() for name in ("cause", "affected"))
    assert list(dict.fromkeys(causes)) == ["Failed", "Prices out of date", "Event dates have ended"]
    assert len(causes) == 4 and affected[2] == "old"


def test_copied_opens_and_the_risk_summary_follow_the_estimator(page, report):
    summaries = set()
    for estimator, warnings in {"parkinson": 0, "yang_zhang": 1}.items():
        visit(page, report, "ranking", f"estimator={estimator}")
        expect(page.locator("[data-source=ranking] .warning:visible")).to_have_count(warnings)
        visit(page, report, "risk", f"estimator={estimator}")
        summaries.add(page.locator("[data-kind=text][data-source=risk] .text").inner_text())
    assert len(summaries) == 2


def test_back_a_reload_and_a_link_restore_the_selection(page, run, report):
    visit(page, report, "forecasts")
    page.select_option("#asset", "b")
    page.select_option("#horizon", "5")
    expect_losses(page, run, "b", "parkinson", 5)
    page.goto("about:blank")
    page.go_back()
    expect_losses(page, run, "b", "parkinson", 5)
    page.go_back()
    expect_losses(page, run, "b", "parkinson", 1)
    visit(page, report, "forecasts", "asset=b&estimator=yang_zhang&horizon=5&models=ewma")
    page.reload()
    expect_losses(page, run, "b", "yang_zhang", 5)
    expect(page.locator(f"{FORECAST_CHART} [aria-pressed=true]")).to_have_text(["ewma"])
    visit(page, report, "summary", "asset=gone")
    expect(page.locator("#problem")).to_contain_text("no asset “gone”")


def test_a_chart_has_every_date_and_zooms_and_reads_by_mouse_and_keyboard(page, run, report):
    visit(page, report, "forecasts", "models=ewma")
    cell = run.cells["a", "parkinson", 1, "ewma"]
    plot = page.locator(f"{FORECAST_CHART} .plot")
    dates = list(pd.DatetimeIndex(cell["target_time"]).strftime("%Y-%m-%d"))
    volatility = dict(zip(dates, run.findings.annualised_percent("a", cell["forecast"]), strict=True))
    saved = pd.read_csv(download(page, "forecasts", "Download CSV"))
    assert list(saved["time"]) == dates
    np.testing.assert_allclose(saved["ewma"], list(volatility.values()), atol=0.05)
    assert dates_in_sight(page) == [dates[0], dates[-1]]

    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 400, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + 600, box["y"] + 150, steps=3)
    page.mouse.up()
    page.wait_for_function(
        "(first) => document.querySelector('.view:not([hidden]) .plot').layout.xaxis.range[0] > first", arg=dates[0]
    )
    first, last = dates_in_sight(page)
    assert dates[0] < first < last < dates[-1]
    page.mouse.move(box["x"] + 500, box["y"] + 140, steps=2)
    expect(plot.locator(".hoverlayer")).to_contain_text("ewma")
    readout = page.locator(f"{FORECAST_CHART} .readout")
    text = readout.inner_text()
    date, value = text[:10], float(text.split()[-1].rstrip("%"))
    assert first < date < last
    assert value == pytest.approx(volatility[date], abs=0.05)

    page.mouse.move(0, 0)
    page.get_by_role("button", name="All dates").click()
    plot.press("End")
    plot.press("ArrowLeft")
    expect(readout).to_contain_text(dates[-2])
    plot.press("+")
    assert dates_in_sight(page)[0] > dates[len(dates) // 3]


def test_the_keyboard_keeps_its_focus(page, report):
    visit(page, report, "forecasts", "models=log_har")
    button = page.locator(FORECAST_CHART).get_by_role("button", name="ewma")
    button.press("Enter")
    expect(button).to_have_attribute("aria-pressed", "true")
    expect(button).to_be_focused()
    expect(page.locator(f"{FORECAST_CHART} .scatterlayer .trace")).to_have_count(3)
    assert "ewma" in page.url
    heading = page.locator("[data-source=losses]").get_by_role("button", name="Error ratio")
    before = column(page, "losses", "loss_ratio").all_inner_texts()
    heading.press("Enter")
    expect(column(page, "losses", "loss_ratio")).to_have_text(before[::-1])
    expect(heading).to_be_focused()


def test_the_overview_is_searched_and_opens_an_asset(page, report):
    visit(page, report, "assets")
    expect(column(page, "overview", "asset")).to_have_count(4)
    page.get_by_role("searchbox").first.fill("A")
    expect(page.locator("[data-panel=assets-0] tbody th")).to_have_text(["a"])
    page.get_by_role("link", name="young").first.click()
    expect(page.locator("#asset")).to_have_value("young")
    expect(page.locator(".asset-note:visible")).to_contain_text("Missing for")
    page.get_by_role("link", name="Forecasts").click()
    expect(page.locator(FORECAST_CHART)).to_contain_text("no scored forecasts")


def test_pairs_show_their_p_values_and_regimes_their_winner_and_dates(page, run, report):
    visit(page, report, "tests")
    test = run.tables["dm"].query("asset == 'a' and estimator == 'parkinson' and horizon == 1").iloc[0]
    rows = page.locator("[data-source=dm] tbody tr")
    assert (test["model_a"], test["model_b"]) == ("log_har", "har")
    expect(rows.nth(0).locator("td").nth(1)).to_contain_text(f"{test['statistic']:.2f}p {test['p_value']:.3f}Holm ")
    expect(rows.nth(1).locator("td").nth(0)).to_contain_text(f"{-test['statistic']:.2f}p ")
    visit(page, report, "forecasts")
    regimes = run.tables["regimes"].query("asset == 'a' and estimator == 'parkinson' and horizon == 1")
    lowest = regimes.groupby("regime")["qlike_ratio"].min().dropna()
    starred = page.locator("[data-source=regimes] .good").all_inner_texts()
    assert len(lowest) >= 2
    assert sorted(text.split()[1] for text in starred) == sorted(f"{ratio:.3f}" for ratio in lowest)
    end = run.study.settings.regimes[0].end
    expect(page.locator("[data-source=regimes] thead")).to_contain_text(f"first forecast to {end:%Y-%m-%d}")


def test_downloads_hold_the_numbers_and_users_text_stays_text(page, run, report, folder):
    visit(page, report, "forecasts", "models=har")
    saved = pd.read_csv(download(page, "losses", "Download CSV")).set_index("model")
    rows = run.tables["losses"].query("asset == 'a' and estimator == 'parkinson' and horizon == 1").set_index("model")
    np.testing.assert_allclose(saved.loc[rows.index, ["qlike", "mse"]], rows[["qlike", "mse"]], rtol=1e-5)
    assert Image.open(download(page, "forecasts", "Download PNG")).width == 2200
    page.locator(f"{FORECAST_CHART} .plot").press("ArrowLeft")
    expect(page.locator(f"{FORECAST_CHART} .hoverlayer")).to_contain_text(MARKUP_LABEL)
    visit(page, report, "figures")
    expect(page.locator("figcaption")).to_have_text(MARKUP_LABEL)
    assert Image.open(download(page, "figures", "Download PNG")).size == (300, 200)
    assert page.locator("img").count() == 1

    visit(page, report, "data")
    expect(column(page, "novelty", "remark")).to_have_text([FORMULA_TEXT])
    lines = download(page, "novelty", "Download CSV").read_text().splitlines()
    assert list(csv.reader(lines))[1] == [f"'{FORMULA_TEXT}", "-1.5"]
    shutil.copy(download(page, "settings", "Download study.yaml"), folder / "again.yaml")
    assert load_study(folder / "again.yaml").models == run.study.models
    assert folder.name not in report.read_text() + page.content()


def test_a_portfolios_parts_add_up_to_its_forecast(page, report):
    visit(page, report, "portfolios")
    parts, totals = (
        [float(text.rstrip("%")) for text in column(page, source, "var").all_inner_texts()]
        for source in ("contributions", "portfolio_outlook")
    )
    assert len(parts) == 2
    assert sum(parts) == pytest.approx(totals[0], abs=0.02)


def test_every_view_fits_a_phone_and_a_sheet_of_paper(page, report):
    for view in view_names(page, report):
        page.set_viewport_size({"width": 375, "height": 800})
        page.emulate_media(media="screen", color_scheme="dark")
        visit(page, report, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, view
        assert page.locator(".view:visible .panel:visible .content:empty").count() == 0, view
        if view == "risk":
            frame = page.locator("[data-kind=table][data-source=risk] .scroll")
            assert frame.evaluate("(frame) => { frame.scrollLeft = 300; return frame.scrollLeft }") == 300
            assert frame.locator("tbody th").first.bounding_box()["x"] >= 0

        page.set_viewport_size({"width": PAPER_WIDTH_PIXELS, "height": 800})
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        page.emulate_media(media="print")
        edges = page.locator(".view:visible :is(h2, table, .main-svg, img):visible").evaluate_all(
            "(parts) => parts.map((part) => part.getBoundingClientRect().right)"
        )
        assert PAPER_WIDTH_PIXELS / 2 < max(edges) <= PAPER_WIDTH_PIXELS, view
        if view == "forecasts":
            expect(page.locator(f"{FORECAST_CHART} [aria-pressed=true] .dot").first).to_have_css(
                "print-color-adjust", "exact"
            )
            expect(page.locator(f"{FORECAST_CHART} [aria-pressed=true]").first).to_be_visible()
            assert page.locator(f"{FORECAST_CHART} .plot").evaluate("(plot) => plot.layout.paper_bgcolor") == "#ffffff"
        page.evaluate("dispatchEvent(new Event('afterprint'))")


def test_a_measure_without_prices_has_no_risk_and_every_view_opens(page, tmp_path):
    prices = bars("rv", 400, 0)
    measure = pd.DataFrame({"time": prices["time"], "rv": np.log(prices["high"] / prices["low"]) ** 2 / 3})
    report = tmp_path / "report.html"
    report.write_text(
        Run(measure, columns={"realized": "rv"}, estimators=["realized"], models=["log_har"]).page(), encoding="utf-8"
    )
    for view in view_names(page, report):
        visit(page, report, view)
    assert "Only log_har was run" in report.read_text()
    visit(page, report, "risk")
    expect(page.locator("#view-risk")).to_contain_text("There are no prices")
    visit(page, report, "forecasts")
    expect(column(page, "outlook", "volatility")).to_have_count(2)
    expect(column(page, "outlook", "level")).to_have_count(0)
    expect(page.locator("#view-forecasts")).not_to_contain_text("with the range that should hold it")


def test_a_page_over_its_budget_says_what_it_leaves_out(page, tmp_path):
    run = Run(panel(a=600, b=600), figures={"assets": ["a"]})
    report = tmp_path / "report.html"
    report.write_text(run.page(budget=PageBudget(data=20_000, tables=1)), encoding="utf-8")
    visit(page, report, "forecasts", "asset=b")
    expect(page.locator(FORECAST_CHART)).to_contain_text("dates: the latest ones, and the extremes")
    expect(page.locator("[data-source=regimes]")).to_contain_text("They are in tables/regimes.csv")
    expect_losses(page, run, "b", "close", 1)


def test_static_figures_take_only_the_room_that_is_left(run, report):
    png = io.BytesIO()
    Image.effect_noise((200, 200), 100).save(png, "PNG")
    limit = report.stat().st_size + 60_000
    html = run.page([Picture(f"noise_{i}", "", png.getvalue()) for i in range(3)], budget=PageBudget(page=limit))
    assert len(html.encode()) <= limit
    assert 'alt="noise 0"' in html
    assert "noise_1, noise_2." in html


def test_published_values_and_seeds_are_shown(page, report):
    visit(page, report, "data", "asset=a&estimator=parkinson&horizon=1")
    expect(column(page, "replication", "ratio")).to_have_text(["0.250"])
    expect(column(page, "replication_dm", "ours")).to_have_text(["-2.16"])
    expect(page.locator("[data-source=seeds]")).to_contain_text("Worst single run")
