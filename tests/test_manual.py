"""The manual's examples run, and print what the manual shows."""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import volgrid
from helpers import ROOT, write_panel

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


def test_the_panel_plugin_runs(tmp_path):
    names = {"__name__": "manual"}
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs/own-models.md").read_text(), re.S)[1], names)
    prices = write_panel(tmp_path / "p.csv", ["A", "B"])
    results = volgrid.backtest(prices, models=[names["Contagion"]()], min_train=200, estimators="parkinson")
    assert set(results.tables["leaderboard"]["model"]) == {"contagion", "log_har"}
