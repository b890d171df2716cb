"""The paper's tables and figures show the same numbers as the result tables, and its LaTeX compiles.

Most tests share one simulated study of four assets and five models, in which the model `picky` fails on asset C.
"""

import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from simulation import garch_bars

import volgrid
from volgrid.core.errors import VolgridError, VolgridWarning
from volgrid.evaluation.pair_tests import fluctuation_test
from volgrid.evaluation.ranking import Ranking
from volgrid.evaluation.shap_analysis import shap_values
from volgrid.evaluation.slices import model_columns
from volgrid.models.baselines import Ewma
from volgrid.report.figures import gallery, loss_figures, ratios, timelines
from volgrid.report.figures.drawing import print_style
from volgrid.report.findings import select
from volgrid.report.paper import typesetting
from volgrid.report.paper.writing import write_paper
from volgrid.report.table_writing import to_latex
from volgrid.study.display import Display

# Labels with characters that LaTeX and matplotlib treat specially.
AWKWARD_LABELS = {"ewma": r"$\frac{ 5% & #_^~", "close": "_[x] σ² é --", "BRK.B": r'\input{x} "<$>"', "C": "Сбер ğ"}
SYMBOLS = ["A", "BRK.B", "C", "D"]
HORIZONS = [1, 5]
SETTINGS = {"horizons": HORIZONS, "min_train": 200, "max_horizon": 5, "refit_every": 200, "test_start": "2000-01-01"}


class FailsOnVolatileAssets(Ewma):
    """An EWMA that fails on asset C, whose returns are 8 times as large as the others'."""

    def forecast(self, fit, history, origins):
        if history.variance[:100].mean() > 1e-3:
            raise VolgridError("too wild for me")
        return super().forecast(fit, history, origins)


@pytest.fixture(scope="module")
def findings():
    bars = [garch_bars(750, seed)[["time", "close"]].assign(symbol=symbol) for seed, symbol in enumerate(SYMBOLS)]
    bars[2]["close"] = (bars[2]["close"] / 100) ** 8
    with pytest.warns(VolgridWarning, match="too wild for me"):
        return volgrid.backtest(
            pd.concat(bars),
            models={
                "leverage_har": "leverage_har",
                "ewma": "ewma",
                "no_change": "no_change",
                "picky": FailsOnVolatileAssets(decay=0.8),
            },
            test_losses=["qlike", "mse"],
            importance=["log_har"],
            risk={"levels": [0.05], "min_history": 100},
            variants=[{"name": "mean", "target": "mean"}],
            **SETTINGS,
        ).findings


def with_display(findings, **settings):
    return replace(findings, display=Display.parse(settings))


@pytest.fixture(scope="module")
def paper(findings, tmp_path_factory):
    """The folder of the paper's .tex files."""
    folder = tmp_path_factory.mktemp("paper")
    write_paper(findings, folder, figures=False)
    return folder / "tables/paper"


@pytest.fixture(scope="module")
def drawings(findings):
    return {drawing.name: drawing for drawing in gallery.draw_all_figures(findings)}


def table_rows(path, panel=None):
    """Parse the panel whose title starts with `panel`, or else the first, into rows of a label and its cells."""
    body = path.read_text().split(r"\endfoot")[-1].split(r"\midrule")[-1]
    part = next(part for part in body.split(r"\addlinespace") if panel is None or rf"\textit{{{panel}" in part)
    rows = [re.sub(r" \\\\\*?$", "", line).split(" & ") for line in part.splitlines() if " & " in line]
    assert rows
    return [[row[0].replace("\\_", "_"), *row[1:]] for row in rows]


def cells_by_label(path, panel=None):
    return {row[0]: row[1:] for row in table_rows(path, panel)}


def cell_value(cell):
    """The number in a cell of LaTeX, without its bold type, parentheses and stars."""
    digits, power = re.match(r"\$(?:\\mathbf\{)?\(?(-?[\d.]+)(?:\\times10\^\{(-?\d+)\})?", cell).groups()
    return float(f"{digits}e{power or 0}")


def cell_parenthetical(cell):
    """The count in small parentheses after a cell's number."""
    return int(re.search(r"scriptsize\((\d+)\)", cell)[1])


def star_count(p_value):
    return sum(p_value < level for level in (0.1, 0.05, 0.01))


@pytest.mark.parametrize(("name", "panel"), [("rankings", None), ("robustness", "mean")])
def test_ranking_tables_print_the_ratios_and_stars_of_the_verdict(findings, paper, name, panel):
    table = findings.tables[name].query("variant == 'mean'") if name == "robustness" else findings.tables[name]
    rows = cells_by_label(paper / f"{name.replace('rankings', 'ratios')}.tex", panel)
    assert len(table) == 10 and {"worse", "not separated"} <= set(table["versus_benchmark"])
    for row in table.itertuples():
        cell = rows[row.model][HORIZONS.index(row.horizon)]
        assert cell_value(cell) == pytest.approx(row.qlike_ratio, rel=6e-4)
        assert cell.count("*") == 2 * (row.versus_benchmark in ("better", "worse"))
        assert ("mathbf" in cell) == (row.qlike_ratio == select(table, horizon=row.horizon)["qlike_ratio"].min())


def test_the_main_table_gives_its_dates(findings, paper):
    times = findings.load_long_table("A", "scored_losses")["target_time"]
    assert f"from {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}." in next(paper.rglob("ratios.tex")).read_text()


def test_the_leaderboard_names_what_it_leaves_out(findings, paper):
    rows = cells_by_label(paper / "leaderboard.tex")
    leaderboard = findings.tables["leaderboard"]
    assert list(rows) == list(leaderboard["model"]) and len(rows) == 5
    assert [cells[2] for cells in rows.values()] == list(
        leaderboard["versus_benchmark"].replace("not separated", "not significant")
    )
    worst = leaderboard.iloc[-1]
    assert rows[worst["model"]][1] == f"{{[}}{worst['low']:.3f}, {worst['high']:.3f}]"
    assert (
        "Left out of the ranking: C, for bad or too few data, or a failed model."
        in (paper / "leaderboard.tex").read_text()
    )


def test_the_paper_states_the_whole_rule_for_being_worse_than_the_best(paper):
    # The leader (column 1) does not beat model 2, but the benchmark (column 0) does, which rules it out.
    beats = np.zeros((3, 3), dtype=bool)
    beats[0, 2] = True
    ranking = Ranking(0, np.array([0, -0.1, 0.1]), np.zeros(3), beats, "", "")
    assert list(ranking.separated_from_best) == [False, False, True]
    note = (paper / "leaderboard.tex").read_text()
    assert "the model with the lowest loss, or the benchmark, is significantly better" in note
    assert r"over all pairs at the 2.5\% level" in note
    assert "than the model with the lowest loss or than the benchmark" in (paper / "paper.tex").read_text()


def test_confidence_sets_are_counted_on_the_ranked_assets(findings, paper):
    sets = findings.tables["mcs"].query("loss == 'qlike' and asset != 'C' and horizon == 5")
    assets_in_set = sets.groupby("model")["included"].sum()
    counts, marks = cells_by_label(paper / "confidence_sets.tex"), cells_by_label(paper / "ratios.tex")
    assert {0, 3} <= set(assets_in_set)
    assert {model: cell_parenthetical(cells[1]) for model, cells in counts.items()} == assets_in_set.to_dict()
    median = sets.query("model == 'leverage_har'")["p_value"].median()
    assert cell_value(counts["leverage_har"][1]) == pytest.approx(median, abs=0.006)
    assert {model for model, cells in marks.items() if "dagger" in cells[1]} == set(
        assets_in_set[assets_in_set == 3].index
    )


@pytest.mark.parametrize("loss", ["qlike", "mse"])
def test_one_assets_stars_are_those_of_dm_csv_under_each_loss(findings, paper, loss):
    rows, matrix = (
        cells_by_label(paper / f"ratios_{loss}_A.tex"),
        table_rows(paper / f"dm_{loss}_A.tex", "close, h = 5"),
    )
    losses = select(findings.tables["losses"], asset="A", horizon=5).set_index("model")[loss]
    tests, sets = (select(findings.tables[name], asset="A", horizon=5, loss=loss) for name in ("dm", "mcs"))
    assert len(tests) == 10 and len({star_count(p) for p in tests["p_value"]}) > 1
    order = list(findings.models)
    for test in tests.itertuples():
        cell = matrix[order.index(test.model_b)][1 + order.index(test.model_a)]
        assert (cell_value(cell), cell.count("*")) == (
            pytest.approx(-test.statistic, abs=0.006),
            star_count(test.p_value),
        )
        assert (cell_value(cell) < 0) == (losses[test.model_b] < losses[test.model_a])
        if test.model_a == "log_har":
            cell = rows[test.model_b][1]
            assert cell_value(cell) == pytest.approx(losses[test.model_b] / losses["log_har"], rel=6e-4, abs=5e-4)
            assert cell.count("*") == star_count(test.p_value)
    assert {model for model, cells in rows.items() if "dagger" in cells[1]} == set(sets.query("included")["model"])


def test_losses_and_moments_are_in_the_units_that_they_state(findings, paper):
    power = int(re.search(r"RMSE, in units of \$10\^\{(-\d+)", (paper / "losses_A.tex").read_text())[1])
    rmse = select(findings.tables["losses"], asset="A", horizon=1, model="ewma")["rmse"].item()
    assert cell_value(cells_by_label(paper / "losses_A.tex", "RMSE,")["ewma"][0]) * 10**power == pytest.approx(
        rmse, rel=1e-3
    )
    moments = select(findings.tables["descriptive"], asset="A").set_index("series")
    rows = cells_by_label(paper / "descriptive.tex", "A, ")
    assert cell_value(rows["Return"][2]) == pytest.approx(100 * moments.at["return", "sd"], abs=6e-4)
    assert cell_value(rows["close"][1]) == pytest.approx(1e4 * moments.at["variance", "mean"], abs=6e-4)
    assert rows["close"][-3] == "${<}0.001$"


def test_risk_targeting_and_coefficient_tables_match_the_results(findings, paper):
    risk, trading = (select(findings.tables[n], asset="A", model="ewma").iloc[0] for n in ("risk", "targeting"))
    expected = [100 * risk["violation_rate"], *risk[["kupiec_p", "christoffersen_p", "dq_p", "es_p", "fz_loss"]]]
    assert list(map(cell_value, cells_by_label(paper / "risk_A.tex")["ewma"])) == pytest.approx(expected, abs=0.006)
    cells = cells_by_label(paper / "targeting_A.tex")["ewma"]
    assert cell_value(cells[2]) == pytest.approx(trading["sharpe"], abs=0.006)
    assert cell_value(cells[5]) == round(1e4 * trading["performance_fee"])
    rate = findings.tables["risk"].query("model == 'ewma' and asset != 'C' and horizon == 1")["violation_rate"].mean()
    assert cell_value(cells_by_label(paper / "risk.tex")["ewma"][0]) == pytest.approx(100 * rate, abs=0.006)
    first = select(findings.tables["coefficients"], asset="A", model="log_har").iloc[0]
    estimate, error = (row[1] for row in table_rows(paper / "coefficients_A.tex")[:2])
    assert [cell_value(estimate), cell_value(error)] == pytest.approx(
        list(first[["estimate", "standard_error"]]), rel=5e-3
    )
    assert estimate.count("*") == star_count(first["p_value"]) and error.startswith("$(")


def test_further_tests_and_rejection_rates_match_the_results(findings, paper):
    for name in ("conditional", "fluctuation"):
        test = select(findings.tables[name], asset="A", horizon=1, model="no_change").iloc[0]
        cell = cells_by_label(paper / f"{name}_A.tex")["no_change"][0]
        assert (cell_value(cell), cell.count("*")) == (
            pytest.approx(test["statistic"], abs=0.006),
            star_count(test["p_value"]),
        )
    test = select(findings.tables["nested"], asset="A", horizon=1, loss="mse").iloc[0]
    cell = cells_by_label(paper / "nested_A.tex", "MSE")["leverage_har over log_har"][0]
    assert cell_value(cell) == pytest.approx(test["statistic"], abs=0.006)
    test = select(findings.tables["regimes"], asset="A", horizon=1, model="no_change", regime="calm").iloc[0]
    cell = cells_by_label(paper / "regimes_A.tex")["no_change"][0]
    assert (cell_value(cell), cell.count("*")) == (
        pytest.approx(test["qlike_ratio"], rel=6e-4),
        star_count(test["p_value"]),
    )
    tests = select(findings.tables["dm"], loss="qlike", model_a="log_har", model_b="ewma").query("asset != 'C'")
    sides = [100 * ((tests["p_value"] < 0.05) & (sign * tests["statistic"] > 0)).mean() for sign in (1, -1)]
    assert list(map(cell_value, cells_by_label(paper / "rejections.tex")["ewma"][:2])) == pytest.approx(sides, abs=0.5)
    assert list(map(cell_value, cells_by_label(paper / "rejections.tex")["no_change"][:2])) == [0, 100]


def test_the_tables_over_assets_hold_the_ranked_assets_values(findings, paper):
    ratios = select(findings.tables["losses"], model="ewma").query("asset != 'C'").set_index(["asset", "horizon"])
    by_asset = np.sqrt(ratios["qlike_ratio"].groupby("asset").prod())
    assert list(map(cell_value, cells_by_label(paper / "by_asset.tex")["ewma"])) == pytest.approx(
        list(by_asset), abs=6e-4
    )
    base = select(findings.tables["losses"], model="log_har").set_index(["asset", "horizon"])
    mse = (ratios["mse"] / base["mse"]).xs(5, level="horizon").prod() ** (1 / 3)
    assert cell_value(cells_by_label(paper / "ratios_mse.tex")["ewma"][1]) == pytest.approx(mse, abs=6e-4)
    shares = select(findings.tables["importance"], input="mean_5", horizon=1)["importance"]
    cell = cells_by_label(paper / "importance.tex", "5-period mean")["log_har"][0]
    assert (cell_value(cell), cell_parenthetical(cell)) == (
        pytest.approx(100 * shares.mean(), abs=0.06),
        (shares > 0).sum(),
    )
    for name, column, scale in [("calibration", "slope", 1), ("direction", "hit_rate", 100)]:
        results = select(findings.tables[name], model="ewma", horizon=5).query("asset != 'C'")
        cell = cells_by_label(paper / f"{name}.tex")["ewma"][1]
        assert cell_value(cell) == pytest.approx(scale * results[column].median(), rel=0.01)
        assert cell_parenthetical(cell) == (results["p_value"] < 0.05).sum()


def test_the_bibliography_holds_exactly_what_is_cited(paper):
    text, bib = (paper / "paper.tex").read_text(), (paper / "references.bib").read_text()
    cited = {key for keys in re.findall(r"\\cite[pt]\{(.*?)\}", text) for key in keys.split(",")}
    assert cited == set(re.findall(r"@\w+\{(.*),", bib))
    assert {"corsi-2009", "corsi-and-reno-2012", "hansen-lunde-and-nason-2011"} <= cited
    assert not {"bollerslev-1986", "parkinson-1980", "harvey-leybourne-and-newbold-1997"} & cited


def test_the_methods_follow_the_settings(findings, paper, tmp_path):
    text = (paper / "paper.tex").read_text()
    assert "after 200 days" in text and "textbook form;" not in text
    scoring = findings.scoring.model_copy(update={"dm_test": "classic", "mcs_test": "classic", "mcs_block": 17})
    write_paper(replace(findings, scoring=scoring), tmp_path, figures=False)
    for name in ("paper", "confidence_sets"):
        text = (tmp_path / f"tables/paper/{name}.tex").read_text()
        assert "textbook form; range statistic; 1,000 circular resamples in blocks of 17 periods" in text
    assert "@article{harvey-leybourne-and-newbold-1997," in (tmp_path / "tables/paper/references.bib").read_text()


def test_notes_and_captions_use_no_file_names_raw_names_or_shortened_lists(paper, drawings):
    texts = [*(path.read_text() for path in paper.glob("*.tex")), *(drawing.caption for drawing in drawings.values())]
    assert not [match for text in texts for match in re.findall(r"(?i)csv|and \d+ (?:more|others)|mean\\_1", text)]
    assert [row[0] for row in table_rows(paper / "coefficients_A.tex")[:4:2]] == [r"$\beta_0$", r"$\beta_{1}$"]


def test_figures_show_every_horizon_and_a_users_model_beside_its_parent():
    horizons = list(range(1, 8))
    models = {"har": "har", "leverage_har": "leverage_har", "slow": FailsOnVolatileAssets(decay=0.5)}
    settings = SETTINGS | {"horizons": horizons, "max_horizon": 7, "estimators": ["close", "parkinson"]}
    bars = garch_bars(500)[["time", "open", "high", "low", "close"]]
    findings = volgrid.backtest(bars, models=models | {"ewma": "ewma"}, **settings).findings
    with print_style():
        parts = [part.figure for part in timelines.draw(findings) if part.name.startswith("forecasts_classical")]
    titles = [axes.get_title() for figure in parts for axes in figure.axes]
    assert sorted(titles) == [f"{estimator}, horizon {h}" for estimator in settings["estimators"] for h in horizons]
    assert {axes.get_yscale() for figure in parts for axes in figure.axes} == {"log"}
    assert [text.get_text() for text in parts[0].legends[0].texts] == ["Realized", "log_har", "slow", "ewma"]


def test_a_failed_model_is_named_and_not_averaged_with_the_rest(findings, paper, drawings):
    assert "picky" not in cells_by_label(paper / "losses_C.tex")
    assert "results of picky are missing" in (paper / "losses_C.tex").read_text()
    mean = findings.tables["losses"].query("model == 'log_har' and asset != 'C'")["qlike"].mean()
    assert drawings["mean_losses"].figure.axes[2].texts[0].get_text() == f"{mean:.3f}"
    assert "Left out of the ranking: C, for bad or too few data, or a failed model." in drawings["mean_losses"].caption


def test_figures_keep_their_names_and_a_journals_widths(drawings):
    released = "leaderboard mean_losses loss_heatmaps loss_by_horizon regimes dm_statistics_overall dm_p_values_overall"
    released += " forecasts_classical_A cumulative_loss risk train_test train_test_ratio shap_qlike shap_dm"
    assert set(drawings) >= {*released.split(), "fluctuation", "ratio_distribution"}
    assert {drawing.figure.get_figwidth() for drawing in drawings.values()} == {3.3, 6.5}
    for name in ("leaderboard", "ratio_distribution", "train_test_ratio"):
        assert all(1 in axes.get_xticks() for axes in drawings[name].figure.axes)
    assert "the asset D" in drawings["forecasts_classical_A"].caption


def test_the_dm_figure_has_the_sign_of_dm_csv(findings, drawings):
    tests = select(findings.tables["dm"], horizon=1, loss="qlike", model_a="log_har", model_b="no_change")
    values = drawings["dm_statistics_overall"].figure.axes[0].collections[0].get_array()
    order = list(findings.models)
    mean = tests.query("asset != 'C'")["statistic"].mean()
    assert mean < -2 and values[order.index("log_har"), order.index("no_change")] == pytest.approx(mean)


def test_the_fluctuation_figure_draws_the_tests_path(findings, drawings):
    losses = model_columns(select(findings.load_long_table("A", "scored_losses"), horizon=5))
    test = fluctuation_test(losses["leverage_har"].to_numpy(), losses["log_har"].to_numpy(), 5)
    _, path, *_, lower, upper = drawings["fluctuation"].figure.axes[1].lines
    np.testing.assert_allclose(path.get_ydata(), test.path[test.window - 1 :], atol=1e-9)
    assert -lower.get_ydata()[0] == upper.get_ydata()[0] == test.critical_value


def test_the_selection_decides_what_is_drawn_and_the_caption_says_so(findings):
    chosen = with_display(
        findings, labels={"ewma": "RiskMetrics"}, figures={"models": "ewma", "assets": ["D", "BRK.B"]}
    )
    with print_style():
        drawing = next(loss_figures.draw(chosen))
    assert {label.get_text() for label in drawing.figure.axes[0].get_yticklabels()} == {"log_har", "RiskMetrics"}
    assert "Not shown: the models leverage_har, no_change and picky." in drawing.caption
    assert [chosen.asset_label(asset) for asset in chosen.featured_assets] == ["D", "BRK.B"]


def test_unknown_names_are_noted_and_bad_labels_refused(findings, tmp_path):
    misspelt = with_display(findings, labels={"ewmaa": "E"}, figures={"assets": ["d"]})
    with pytest.warns(VolgridWarning) as caught:
        write_paper(misspelt, tmp_path, figures=False)
    assert [str(warning.message).split("; ")[1] for warning in caught] == ["did you mean 'ewma'?", "did you mean 'D'?"]
    assert "unknown name 'ewmaa'" in (tmp_path / "tables/paper/paper.tex").read_text()
    assert "unknown name 'ewmaa'" in ratios.draw_leaderboard(misspelt).caption
    for labels in ({"a": "same", "b": "same"}, {"a": "two\nlines"}, {"a": "x" * 41}):
        with pytest.raises(VolgridError, match="labels"):
            Display.parse({"labels": labels})


def compile_latex(folder, name, engine="pdflatex"):
    command = [engine, "-interaction=nonstopmode", "-halt-on-error", name]
    process = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout[-2000:]
    return process.stdout


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_a_table_compiles_by_itself_in_any_script(tmp_path):
    symbols = ["沪深300", "Сбербанк", "ΑΤΕ", "İş Bankası", "أرامكو", "Việt", "e\u0301", "ðþ«»", "😀\x07\u200f", "a\tb"]
    (tmp_path / "assets.tex").write_text(to_latex(pd.DataFrame({"symbol": symbols})), encoding="utf-8")
    start = r"\documentclass{article}\usepackage{array,booktabs,longtable}\begin{document}"
    (tmp_path / "mine.tex").write_text(start + r"\input{assets.tex}\end{document}")
    assert "Missing character" not in compile_latex(tmp_path, "mine") + (tmp_path / "mine.log").read_text(
        errors="replace"
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_paper_compiles_with_awkward_labels(findings, tmp_path, monkeypatch):
    monkeypatch.setattr(typesetting, "LINES_IN_A_FLOAT", 20)
    monkeypatch.setattr(typesetting, "LINE_WIDTH_POINTS", 300)
    saved = write_paper(with_display(findings, labels=AWKWARD_LABELS, figures={"assets": ["C", "BRK.B"]}), tmp_path)
    assert len(saved) == len(list(tmp_path.glob("figures/*.png"))) == len(list(tmp_path.glob("figures/*.pdf"))) == 21
    folder = tmp_path / "tables/paper"
    assert "Overfull" not in compile_latex(folder, "paper")
    assert "undefined" not in compile_latex(folder, "paper")
    assert "Warning" not in subprocess.check_output(["bibtex", "paper"], cwd=folder, text=True)
    compile_latex(folder, "paper")
    log = compile_latex(folder, "paper")
    assert "undefined" not in log and "multiply" not in log
    assert "(continued)" in (folder / "descriptive.tex").read_text()
    assert "longtable" in (folder / "losses_C.tex").read_text()
    assert r"\$\textbackslash{}frac\{ 5\% \& \#\_\textasciicircum{}" in (folder / "ratios.tex").read_text()


def test_one_model_on_a_realized_measure_has_no_tables_of_returns(tmp_path):
    bars = garch_bars(400, 0)
    measure = pd.DataFrame({"date": bars["time"], "rv": np.log(bars["high"] / bars["low"]) ** 2})
    results = volgrid.backtest(
        measure, columns={"realized": "rv"}, estimators=["realized"], models=["log_har"], **SETTINGS | {"horizons": [1]}
    )
    write_paper(results.findings, tmp_path, figures=False)
    topics = {path.stem.split("_")[0] for path in tmp_path.glob("tables/paper/*.tex")}
    assert topics == {
        "paper",
        "descriptive",
        "specifications",
        "leaderboard",
        "ratios",
        "regimes",
        "losses",
        "coefficients",
        "calibration",
        "direction",
    }
    names = {drawing.name for drawing in gallery.draw_all_figures(results.findings)}
    assert "leaderboard" in names and not names & {"risk", "fluctuation", "dm_statistics_overall"}


def test_shap_values_equal_those_of_the_shap_library():
    shap, ensemble = pytest.importorskip("shap"), pytest.importorskip("sklearn.ensemble")
    names = ["asset", "estimator", "model"]
    random = np.random.default_rng(0)
    table = pd.DataFrame(product("abcde", "fghij", "klmno", [1, 5, 10, 22]), columns=[*names, "horizon"])
    table["score"] = random.normal(size=len(table)) + (table["model"] == "k") * np.sqrt(table["horizon"])
    features = pd.get_dummies(table[names], prefix_sep=": ", dtype=float).assign(horizon=table["horizon"])
    trees = ensemble.GradientBoostingRegressor(n_estimators=200, max_depth=3, random_state=0).fit(
        features, table["score"]
    )
    ours = shap_values(table, "score")
    expected = shap.TreeExplainer(trees).shap_values(features)
    np.testing.assert_allclose(
        ours.pivot(index="row", columns="feature", values="shap")[features.columns], expected, atol=1e-9
    )
    assert ours["r_squared"].iloc[0] == pytest.approx(trees.score(features, table["score"]))


def test_values_of_every_type_are_shown():
    table = pd.DataFrame({"x": [np.inf, np.nan, 1 / 3], "n": pd.array([1, None, 1]), "mixed": [True, 1, None]})
    assert to_latex(table).splitlines()[4:7] == [r"$\infty$ & $1$ & yes \\", r" &  & 1 \\", r"$0.3333$ & $1$ &  \\"]


def test_a_long_table_repeats_its_header_on_every_page():
    lines = to_latex(pd.DataFrame({"n": range(100)})).splitlines()
    assert lines[:4] == [r"\begin{longtable}{r}", r"\toprule", r"n \\", r"\midrule \endhead"]
    assert lines[-3:] == [r"$99$ \\", r"\bottomrule", r"\end{longtable}"]
