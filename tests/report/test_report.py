"""Run a whole study from the built wheel, and check its tables, figures, LaTeX and report page."""

import os
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from helpers import ROOT, table, volgrid, write_prices, write_study
from volgrid.report.table_writing import to_latex, write_table

PUBLIC_COLUMNS = {
    "losses": "asset estimator horizon model n qlike mse rmse mae mape mae_log rmse_log",
    "dm": "asset estimator horizon model_a model_b statistic p_value",
    "regimes": "asset estimator horizon model regime n qlike",
    "mcs": "asset estimator horizon model p_value included",
    "risk": "asset estimator model level n violation_rate",
}
# A file name with characters that HTML and LaTeX treat specially.
AWKWARD_FILE_NAME = "<img src=x onerror=alert(1)> & 50% $x_1#.csv"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The folder in which the study `s` was run. Its model `twin` is a copy of the benchmark."""
    folder = tmp_path_factory.mktemp("report")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    zipfile.ZipFile(next(folder.glob("*.whl"))).extractall(folder / "site")
    write_prices(folder / "sp500.csv", 700)
    write_prices(folder / AWKWARD_FILE_NAME, 650, seed=1)
    network = {"name": "lstm", "lookback": 10, "epochs": 2, "seeds": 2}
    write_study(
        folder,
        assets=["sp500", {"name": "b_2", "path": AWKWARD_FILE_NAME}],
        horizons=[1, 5],
        models=[{"name": "garch", "refit_every": 200}, {"name": "twin", "kind": "log_har"}, network],
        regimes=[{"name": "never", "end": "1990-01-01"}],
        replicates="equity",
    )
    output = volgrid(folder, "run", "study.yaml", env=os.environ | {"PYTHONPATH": str(folder / "site")})
    assert "Recommended" in output
    assert str(folder / "site/volgrid/bundle/Snakefile") in (folder / "results/s/logs/snakemake.log").read_text()
    return folder


def test_tables_have_the_public_columns_and_explain_their_blanks(folder):
    for name, columns in PUBLIC_COLUMNS.items():
        assert list(table(folder, name))[: len(columns.split())] == columns.split()
    twins = table(folder, "dm").query("model_a == 'log_har' and model_b == 'twin'")
    assert len(twins) == 4
    assert twins["statistic"].isna().all()
    assert twins["note"].str.contains("identical").all()
    assert table(folder, "regimes").query("regime == 'never'")["note"].str.contains("no forecasts").sum() == 16


def test_dm_is_negative_when_the_first_model_has_the_lower_loss(folder):
    losses = table(folder, "losses").set_index(["asset", "horizon", "model"])["qlike"]
    tests = table(folder, "dm").dropna(subset="statistic")
    assert len(tests) == 20
    for row in tests.itertuples():
        assert (row.statistic < 0) == (
            losses[row.asset, row.horizon, row.model_a] < losses[row.asset, row.horizon, row.model_b]
        )


def test_a_networks_forecast_is_the_mean_of_its_seeds(folder):
    cell = pd.read_parquet(folder / "results/s/forecasts/sp500/parkinson/h5/lstm.parquet")
    files = folder.glob("results/s/store/forecasts/network/*/parkinson/*/sp500.parquet")
    seeds = [pd.read_parquet(file).loc[:, "h1":"h5"].mean(axis=1)[:-5] for file in files]
    assert len(seeds) == 2
    np.testing.assert_allclose(cell["forecast"], np.mean(seeds, axis=0))
    assert (table(folder, "seeds")["sd"] > 0).sum() == 4


def test_the_replication_table_pairs_published_losses_with_ours(folder):
    row = table(folder, "replication").query("horizon == 5 and model == 'lstm' and metric == 'qlike'").iloc[0]
    ours = table(folder, "losses").query("asset == 'sp500' and horizon == 5 and model == 'lstm'")["qlike"].item()
    assert (row["published"], row["ours"]) == (0.767843, ours)


def test_every_figure_comes_as_png_and_pdf(folder):
    png, pdf = ({path.stem for path in folder.glob(f"results/s/figures/*.{kind}")} for kind in ("png", "pdf"))
    assert png == pdf
    assert png >= {"leaderboard", "garch_parameters", "learning_curves", "shap_dm", "replication", "risk"}


def test_text_stays_text_in_csv_and_latex(tmp_path):
    awkward = pd.DataFrame({"a_b": ["=1+1", "50% & <x>"], "value": [-1.5e-7, np.nan]})
    write_table(awkward, tmp_path / "t")
    assert (tmp_path / "t.csv").read_text().splitlines()[1] == "'=1+1,-1.5e-07"
    assert r"50\% \& \textless{}x\textgreater{} &  \\" in to_latex(awkward)
    assert r"$-1.500\times10^{-7}$" in to_latex(awkward)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(folder):
    write_table(pd.DataFrame({"text": [r"[\input{x}] ~^_#$%&*"] * 60}), folder / "awkward")
    files = ["awkward.tex", *(str(path.relative_to(folder)) for path in folder.glob("results/s/tables/*.tex"))]
    body = "\n\n".join(rf"\input{{{file}}}" for file in files)
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    (folder / "all.tex").write_text(preamble + body + r"\end{document}")
    process = subprocess.run(
        ["pdflatex", "-halt-on-error", "all.tex"], cwd=folder, capture_output=True, stdin=subprocess.DEVNULL
    )
    assert process.returncode == 0, process.stdout[-800:]


def test_snakemakes_own_report_shows_the_results(folder):
    environment = os.environ | {"PYTHONPATH": str(folder / "site")}
    volgrid(folder, "run", "study.yaml", "--", "--report", "all.zip", env=environment)
    names = {name.rpartition("/")[2] for name in zipfile.ZipFile(folder / "all.zip").namelist()}
    assert names >= {"leaderboard.csv", "leaderboard.png", "outlook.csv"}


def test_the_page_shows_none_of_its_authors_folders(folder):
    assert str(folder) not in (folder / "results/s/report.html").read_text()
