"""Lists the panels of the report page's Data tab, with their titles and captions.

The panels show what went into the study: the data and their problems, the models' fits, and the settings.
A panel's arguments begin with its kind, the name of its table, chart or text, the parts of the reader's selection
that filter it, and its title. `PagePanel` explains the rest.
"""

from volgrid.report.findings import Findings
from volgrid.report.page.panels import (
    PER_ASSET,
    PER_ASSET_ESTIMATOR,
    PER_ASSET_ESTIMATOR_HORIZON,
    WHOLE_STUDY,
    PagePanel,
)


def data_tab(findings: Findings) -> list[PagePanel]:
    return [
        # `own_problems` has the problems of the selected asset, or of the selected portfolio and its holdings.
        PagePanel(
            "table", "own_problems", PER_ASSET, "Problems", initial_rows=10, empty_message="No problem was found."
        ),
        PagePanel(
            "table",
            "audit",
            PER_ASSET,
            "The data check",
            caption="All that the data check noticed. Much is harmless, but copied opens distort an estimator that "
            "uses them.",
            empty_message="The check found nothing.",
        ),
        PagePanel("table", "failures", WHOLE_STUDY, "What failed", initial_rows=10),
        PagePanel(
            "table",
            "descriptive",
            PER_ASSET,
            "Descriptive statistics",
            caption=f"Of each {findings.period_word}'s values, over all of the data.",
            columns=(
                *("series", "estimator", "n", "mean", "sd", "skewness", "excess_kurtosis", "acf_1", "acf_22"),
                *("jarque_bera_p", "ljung_box_p", "adf_p", "arch_lm_p"),
            ),
        ),
        PagePanel(
            "table",
            "specifications",
            WHOLE_STUDY,
            "Each model's inputs",
            caption="Settings that are not shown are the defaults.",
        ),
        PagePanel(
            "table",
            "importance",
            PER_ASSET_ESTIMATOR_HORIZON,
            "What each input adds",
            caption="How much an input lowers the error, compared with the same model fitted without it.",
        ),
        PagePanel(
            "table",
            "fits",
            PER_ASSET_ESTIMATOR,
            "Refits",
            caption="A refit estimates a model again on the data known so far. If it fails, the last good fit is kept.",
        ),
        PagePanel(
            "table",
            "coefficients",
            PER_ASSET_ESTIMATOR,
            "Coefficients",
            caption="From one fit to all of the data.",
            initial_rows=12,
        ),
        PagePanel(
            "table",
            "choices",
            PER_ASSET_ESTIMATOR,
            "Tuning",
            caption="The candidate that a tuned model chose at each date.",
            initial_rows=12,
        ),
        PagePanel(
            "table",
            "train_test",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Training and out-of-sample errors",
            caption="The error on the data that a model was fitted to, beside its error in the later, scored period.",
        ),
        PagePanel(
            "table",
            "seeds",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Variation between a network's runs",
            caption="A network averages several runs from random starting points. A gap smaller than their spread may "
            "be luck.",
        ),
        PagePanel(
            "table",
            "replication",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Published errors",
            caption="The published values beside volgrid's, in the paper's definitions.",
        ),
        PagePanel(
            "table",
            "replication_dm",
            PER_ASSET_ESTIMATOR_HORIZON,
            "Published tests",
            caption="Diebold-Mariano statistics. Negative means that model A has the lower error.",
        ),
        PagePanel(
            "table",
            "assets",
            WHOLE_STUDY,
            "The assets",
            columns=("asset", "market", "periods", "first", "last", "test_start", "periods_per_year"),
            initial_rows=10,
        ),
        PagePanel("table", "files", PER_ASSET, "The files that were read"),
        PagePanel("text", "settings", WHOLE_STUDY, "Running the study again"),
    ]
