"""Tests that what the results say about a model (its pretraining, fallback and inputs) matches what really ran."""

import numpy as np
import pytest

from page_helpers import Run, panel
from volgrid.models.base import Model
from volgrid.report.paper.writing import write_paper
from volgrid.works import Work


class MeanVariance(Model):
    """A plug-in that reads only the estimated variance."""

    def forecast(self, fit, history, origins):
        means = np.cumsum(history.variance) / np.arange(1, len(history) + 1)
        return means[origins, None] * np.ones(history.max_horizon)


class MeanSquaredReturn(Model):
    """A plug-in that also reads the returns."""

    def forecast(self, fit, history, origins):
        means = np.nancumsum(history.column("return") ** 2) / np.arange(1, len(history) + 1)
        return means[origins, None] * np.ones(history.max_horizon)


def test_the_verdict_and_the_abstract_say_which_assets_a_model_was_pretrained_on(tmp_path):
    prices = panel(JPM=500, unseen=500)
    run = Run(prices.assign(time=prices["time"] + np.timedelta64(7 * 800, "D")), models=["pooled"])
    assert run.tables["rankings"].set_index("model")["pretrained_on"]["pooled"].tolist() == ["JPM", "JPM"]
    assert "pooled was pretrained" in run.results.verdict and "include JPM." in run.results.verdict
    write_paper(run.findings, tmp_path, figures=False)
    abstract = (tmp_path / "tables/paper/paper.tex").read_text().partition(r"\end{abstract}")[0]
    assert "pretrained" in abstract.partition(r"\begin{abstract}")[2]


def test_a_network_without_weights_is_reported_as_its_fallback_and_is_not_the_default():
    run = Run(panel(a=500), models=[{"name": "cold", "kind": "pooled", "pretrained": False}, "blend"])
    losses = run.tables["losses"].pivot(index="horizon", columns="model", values="qlike")
    assert list(losses["cold"]) == pytest.approx(list(losses["blend"]))
    assert "its forecasts are those of blend" in run.results.verdict and "was pretrained" not in run.results.verdict
    assert run.findings.default_model == "blend"


def test_a_plugins_inputs_are_those_that_it_reads():
    models = [{"name": "levels", "kind": MeanVariance}, {"name": "squares", "kind": MeanSquaredReturn}]
    inputs = Run(panel(a=300), models=models).tables["specifications"].set_index("model")["inputs"]
    assert (inputs["levels"], inputs["squares"]) == ("variance", "variance, returns")


def test_a_model_that_lacks_a_measure_is_reported_once_with_that_measure():
    verdict = Run(panel(a=300, b=300), models=["harq"]).results.verdict
    assert verdict.count("harq") == 1 and "quarticity" in verdict


@pytest.mark.parametrize(
    "authors",
    ["Zhang, C., Pu, X. and Dong, X.", "Zhang, C. and Pu, X. and Dong, X.", "Zhang, C., Pu, X., & Dong, X."],
)
def test_a_cited_work_keeps_all_its_authors(authors):
    work = Work(authors, 2024, "A title", "A journal")
    assert work.author_list == ["Zhang, C.", "Pu, X.", "Dong, X."]
    assert work.citation == "Zhang, Pu and Dong (2024)"
