"""Lists the panels of the report page's Data tab, with their titles and captions.

They show what went into the study: the data and their problems, the models' fits, and the settings. `PagePanel`
explains the arguments.
"""

from volgrid.report.findings import Findings
from volgrid.report.page.panels import PER_ASSET, PER_SERIES, PER_SLICE, WHOLE_STUDY, PagePanel


def data_tab(findings: Findings) -> list[PagePanel]:
    return [
        PagePanel("table", "own_problems", PER_ASSET, "Problems", rows=10, empty="No problem was found."),
        PagePanel(
            "table",
            "audit",
            PER_ASSET,
            "The data check",
            caption="All that the data check noticed. Much is harmless, but copied opens distort an estimator that "
            "uses them.",
            empty="The check found nothing.",
        ),
        PagePanel("table", "failures", WHOLE_STUDY, "What failed", rows=10),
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
            PER_SLICE,
            "What each input adds",
            caption="How much an input lowers the error, compared with the same model fitted without it.",
        ),
        PagePanel(
            "table",
            "fits",
            PER_SERIES,
            "Refits",
            caption="A refit estimates a model again on the data known so far. If it fails, the last good fit is kept.",
        ),
        PagePanel(
            "table", "coefficients", PER_SERIES, "Coefficients", caption="From one fit to all of the data.", rows=12
        ),
        PagePanel(
            "table",
            "choices",
            PER_SERIES,
            "Tuning",
            caption="The candidate that a tuned model chose at each date.",
            rows=12,
        ),
        PagePanel(
            "table",
            "train_test",
            PER_SLICE,
            "Training and out-of-sample errors",
            caption="The error on the data that a model was fitted to, beside its error in the later, scored period.",
        ),
        PagePanel(
            "table",
            "seeds",
            PER_SLICE,
            "Variation between a network's runs",
            caption="A network averages several runs from random starting points. A gap smaller than their spread may "
            "be luck.",
        ),
        PagePanel(
            "table",
            "replication",
            PER_SLICE,
            "Published errors",
            caption="The published values beside volgrid's, in the paper's definitions.",
        ),
        PagePanel(
            "table",
            "replication_dm",
            PER_SLICE,
            "Published tests",
            caption="Diebold-Mariano statistics. Negative means that model A has the lower error.",
        ),
        PagePanel(
            "table",
            "assets",
            WHOLE_STUDY,
            "The assets",
            columns=("asset", "market", "periods", "first", "last", "test_start", "periods_per_year"),
            rows=10,
        ),
        PagePanel("table", "files", PER_ASSET, "The files that were read"),
        PagePanel("text", "settings", WHOLE_STUDY, "Running the study again"),
    ]
