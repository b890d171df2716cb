"""The manual's examples run, and print what the manual shows."""

import contextlib
import doctest
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from simulation import garch_bars

import volgrid
from helpers import ROOT, run_jobs, table, write_panel, write_study

BLOCK = re.compile(r"(?:Save this as `(\S+)`[^`]*?(?:`[^`\n]+`[^`]*?)*)?```(\w+)\n(.*?)```", re.S)


def shows(output, shown):
    """Each shown line is in the output, whatever its spacing. `...` stands for anything."""
    text = " ".join(output.split())
    for part in filter(str.strip, re.split(r"\.\.\.|\n", shown)):
        assert " ".join(part.split()) in text, output


@pytest.mark.parametrize("page", ["docs/python.md", "docs/example-risk.md", "docs/example-paper.md", "README.md"])
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    names, printed, checked = {}, io.StringIO(), 0
    for file, language, text in BLOCK.findall((ROOT / page).read_text()):
        if file:
            Path(file).write_text(text)
        elif language == "python":
            with contextlib.redirect_stdout(printed):
                exec(text, names)
        elif language == "text":
            shows(printed.getvalue(), text)
            checked += 1
        elif language == "console":
            for command, _, shown in (step.partition("\n") for step in re.split(r"(?m)^\$ ", text)[1:]):
                shows(subprocess.run(command, shell=True, capture_output=True, text=True, check=True).stdout, shown)
                checked += 1
    assert checked >= 2


@pytest.mark.parametrize(
    "name", ["read", "backtest", "forecast", "covariance", "load", "Results", "Model", "History", "Fit"]
)
def test_the_docstrings_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for examples in doctest.DocTestFinder().find(getattr(volgrid, name), globs={}):
        runner.run(examples)
    assert runner.tries > 0 and runner.failures == 0


def test_the_notebook_runs_and_shows_its_charts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, shown = {}, []
    for cell in json.loads((ROOT / "docs/example.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            *steps, last = cell["source"]
            exec("".join(steps), names)
            with mock.patch("sys.displayhook", shown.append):
                exec(compile(last, "cell", "single"), names)
    table, fan, _, *figures, report = shown
    assert [figure._repr_png_()[1:4] for figure in (fan, *figures)] == [b"PNG"] * 3
    assert "NASDAQ" in figures[1]._repr_html_() or "SP500" in figures[1]._repr_html_()
    past, path = fan.axes[0].lines
    plotted = table[table["symbol"] == fan.axes[0].get_title().partition(":")[0]]
    assert list(path.get_ydata()) == pytest.approx(list(100 * plotted["volatility"])) and past.get_xdata()[-1] == 0
    assert 'data-source="rankings"' in report.read_text() and "data:image/png" in report.read_text()


def test_the_panel_plugin_runs(tmp_path):
    names = {"__name__": "manual"}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)[1], names)
    prices = write_panel(tmp_path / "p.csv", ["A", "B"])
    results = volgrid.backtest(prices, models=[names["Contagion"]()], min_train=200, estimators="parkinson")
    assert set(results.tables["leaderboard"]["model"]) == {"contagion", "log_har"}


def example(containing):
    [code] = [
        c
        for c in re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)
        if containing in c
    ]
    return code


def test_the_scikit_learn_example_runs():
    exec(example("BayesianRidge"), names := {})
    assert names["results"].tables["losses"]["qlike_ratio"].to_numpy() == pytest.approx(1, abs=0.03)


def test_the_keras_example_is_compiled_once_and_resumes_with_its_own_state(tmp_path):
    from volgrid.models.networks import trainer

    code = example("Dilated").replace("sequences[:, -1]", "keras.layers.BatchNormalization()(sequences[:, -1])")
    (tmp_path / "my_models.py").write_text(code)
    prices = write_panel(tmp_path / "p.csv", ["A", "B"])
    model = {"name": "dilated", "kind": "my_models.py:Dilated", "filters": 4, "lookback": 22, "epochs": 3}
    study = write_study(tmp_path, assets=[{"path": "p.csv", "symbols": "all"}], models=[model])
    prices[prices["time"] < prices["time"].max()].to_csv(tmp_path / "p.csv", index=False)
    with mock.patch.object(trainer, "build", wraps=trainer.build) as built:
        run_jobs(study)
        prices.to_csv(tmp_path / "p.csv", index=False)
        with mock.patch.object(trainer.Trainer, "train", side_effect=AssertionError):
            run_jobs(study)
    assert built.call_count == 1 and table(tmp_path, "failures").empty
    assert table(tmp_path, "losses")["qlike_ratio"].to_numpy() == pytest.approx(1, abs=0.2)


def test_a_failing_plugin_names_its_line(tmp_path):
    code = example("RecentMedian").replace("medians.to_numpy()", "medians.to_nump()")
    (tmp_path / "my_models.py").write_text(code)
    line = next(i for i, text in enumerate(code.splitlines(), 1) if "to_nump(" in text)
    with pytest.raises(volgrid.VolgridError, match=rf"to_nump.*in my_models.py, line {line}: return np.maximum"):
        volgrid.forecast(garch_bars(400), f"{tmp_path}/my_models.py:RecentMedian")
