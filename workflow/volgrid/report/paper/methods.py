"""The text of the paper's sections "Data" and "Methods", written from the study's own settings.

`document` puts the two sections into paper.tex. Every function here returns LaTeX, so a name or label from the user
passes through `latex_text`. Works are cited through the `Bibliography`, which collects them for the references.
"""

from collections.abc import Iterator

from volgrid.core.wording import format_count, format_level, join_sentences
from volgrid.evaluation import calibration, direction, long_run_variance, losses, mcs, multi_horizon, pair_tests, spa
from volgrid.evaluation.loss_choice import LossSpec, Patton, loss_label, resolve_loss
from volgrid.evaluation.replication import COPPER_PAPER, EQUITY_PAPER
from volgrid.evaluation.verdict import Verdict
from volgrid.models import standard_errors
from volgrid.models.input_names import PRETRAINING
from volgrid.report.captions import MAX_NAMED_ASSETS, list_all, loss_caveat
from volgrid.report.findings import Findings, select
from volgrid.report.latex import latex_text
from volgrid.report.paper.bibliography import Bibliography
from volgrid.report.paper.table_notes import confidence_set_details, multi_horizon_test_note
from volgrid.resources import VERSION
from volgrid.risk import backtests, dynamic_quantile, targeting

# The built-in losses of an outcome y and its forecast f.
LOSS_FORMULAS = {"qlike": r"y/f - \log(y/f) - 1", "mse": "(y - f)^2", "mae": "|y - f|"}


def data_section(findings: Findings, bib: Bibliography) -> str:
    """One paragraph on the assets, their dates, the variance estimators, and any inputs from other series."""
    replicated_paper = EQUITY_PAPER if findings.scoring.replicates == "equity" else COPPER_PAPER
    has_rolling_estimator = any(findings.estimators[name].overlaps for name in findings.group_by_estimator)
    return join_sentences(
        _assets_sentences(findings),
        f"The design follows {bib.citet(replicated_paper)}." if findings.scoring.replicates else "",
        "Variance is not observed, so the models forecast an estimator of it.",
        *(_estimator_sentence(findings, name, bib) for name in findings.group_by_estimator),
        _outside_inputs_sentences(findings),
        "A rolling estimator is partly known in advance, so it is ranked on its own." if has_rolling_estimator else "",
    )


def _assets_sentences(findings: Findings) -> str:
    labels = list(map(findings.asset_label, findings.assets))
    names = latex_text(f": {list_all(labels)}") if len(labels) <= MAX_NAMED_ASSETS else ""
    assets = findings.assets.values()
    period_counts = [asset.periods for asset in assets]
    length_range = " to ".join(f"{count:,}" for count in sorted({min(period_counts), max(period_counts)}))
    return (
        f"We study {format_count(len(labels), 'asset')}{names}. The data run from "
        f"{min(asset.first for asset in assets):%Y-%m-%d} to {max(asset.last for asset in assets):%Y-%m-%d}, and hold "
        f"{length_range} {findings.period_word}s{' for each asset' if len(labels) > 1 else ''}."
    )


def _estimator_sentence(findings: Findings, name: str, bib: Bibliography) -> str:
    summary = findings.estimators[name].description
    citation = bib.citep(summary.reference) if summary.reference else ""
    return rf"The estimator \emph{{{latex_text(findings.label(name))}}} is {latex_text(summary.text)}{citation}."


def _outside_inputs_sentences(findings: Findings) -> str:
    """Name the predictors and event calendars that any model uses."""
    inputs_by_model = Verdict.from_ranking(findings.tables["rankings"]).outside_inputs
    inputs = sorted({name for names in inputs_by_model.values() for name in names} - {PRETRAINING})
    if not inputs:
        return ""
    return (
        f"Some models are also given {latex_text(list_all(inputs))}. A predictor's value counts only once it could "
        "have been published, which is on its own date if it closes with the asset, and a scheduled event counts once "
        "it is announced."
    )


def methods_section(findings: Findings, bib: Bibliography) -> list[str]:
    """The headings and paragraphs on the models, the forecasts and the tests. An inapplicable paragraph is empty."""
    has_several_models = len(findings.models) > 1
    return [
        r"\subsection{Models}",
        f"The benchmark is {latex_text(findings.benchmark_label)}. "
        r"Table~\ref{tab:specifications} gives each model's inputs and settings.",
        _model_list(findings, bib),
        r"\subsection{Forecasts}",
        _forecasts_paragraph(findings),
        r"\subsection{Losses and tests}",
        _losses_paragraph(findings, bib),
        _ranking_paragraph(findings, bib) if has_several_models else "",
        _confidence_set_paragraph(findings, bib) if has_several_models else "",
        join_sentences(*_further_tests_sentences(findings, bib)),
        _risk_paragraph(findings, bib) if "risk" in findings.tables else "",
    ]


def _model_list(findings: Findings, bib: Bibliography) -> str:
    """A list that describes each model. Models with the same description share an item."""
    labels_by_text: dict[str, list[str]] = {}
    for name, spec in findings.models.items():
        summary = latex_text(spec.description.summary.replace("`", "")) or "A model that the authors supplied."
        # The citation goes at the end of the summary's first sentence.
        first_sentence, full_stop, rest = summary.removesuffix(".").partition(". ")
        text = join_sentences(
            f"{first_sentence}{bib.citep(*spec.description.references)}{full_stop}{rest}.",
            f"It is fitted {spec.description.equation_form}." if spec.description.equation_form else "",
            "At each refit it takes the candidate with the lowest QLIKE so far." if spec.is_tuned else "",
        )
        labels_by_text.setdefault(text, []).append(findings.label(name))
    items = [rf"\item[{{{latex_text(', '.join(labels))}}}] {text}" for text, labels in labels_by_text.items()]
    return "\n".join([r"\begin{modellist}", *items, r"\end{modellist}"])


def _forecasts_paragraph(findings: Findings) -> str:
    period = findings.period_word
    window_length = findings.window_spec.window
    window = f"a rolling window of at most {window_length:,} {period}s" if window_length else "an expanding window"
    is_point_target = findings.scoring.target == "point"
    target = "the estimator at $t+h$" if is_point_target else "the estimator's mean over $t+1$ to $t+h$"
    starts = sorted({asset.test_start for asset in findings.assets.values()})
    start = (
        f"on {starts[0]:%Y-%m-%d}" if len(starts) == 1 else f"between {starts[0]:%Y-%m-%d} and {starts[-1]:%Y-%m-%d}"
    )
    # A model that starts from pretrained weights records their year as its parameter `vintage`.
    pretrained = select(findings.tables["parameters"], parameter="vintage")["model"].unique()
    pretraining_sentence = (
        f"{latex_text(list_all(map(findings.label, pretrained)))} starts each year from weights that were trained on "
        "the earlier years of a panel of assets."
    )
    return join_sentences(
        f"Every forecast is out of sample. The first is made after {findings.window_spec.min_train:,} {period}s, and "
        f"the models are then refitted on {window}. Between refits a model still sees each new {period}. Scaling, "
        "tuning and corrections use only what was known at the origin $t$.",
        f"The target is {target}, for $h$ = {list_all(findings.horizons)}.",
        f"Scoring begins {start}, and all the models in a comparison are scored on the same targets.",
        "Unless its settings say otherwise, a model of log variance is trained on QLIKE or corrected to a mean, a "
        r"model of returns is scaled to the estimator, and forecasts are floored at 10\% of the recent median.",
        pretraining_sentence if len(pretrained) else "",
        f"All results were computed with volgrid {VERSION}.",
    )


def _losses_paragraph(findings: Findings, bib: Bibliography) -> str:
    scoring = findings.scoring
    used_losses = {scoring.loss_name: scoring.loss} | scoring.tested_losses
    other_labels = [loss_label(name) for name in scoring.tested_losses if name != scoring.loss_name]
    robustness_sentence = (
        latex_text(loss_caveat(findings))
        or "That ranks forecasts as the true variance would, provided that the estimator is unbiased."
    )
    return join_sentences(
        "Let $y$ be an outcome and $f$ its forecast.",
        *(_loss_definition(name, loss) for name, loss in used_losses.items()),
        f"Models are ranked by the {latex_text(findings.loss_label)} loss.",
        f"{robustness_sentence.removesuffix('.')}{bib.citep(losses.PATTON)}.",
        f"The tests are also made under {latex_text(list_all(other_labels))}." if other_labels else "",
        "Forecasts of overlapping targets have dependent errors. Unless a test of losses or calibration is said to "
        "have its textbook form, it uses the equal-weighted cosine estimate of the long-run variance"
        f"{bib.citep(long_run_variance.LAZARUS)}. With $n$ targets, and $m$ the horizon plus the estimator's window "
        "less one, "
        r"that has at most $\min(0.4\,n^{2/3},\, n/3m)$ terms, which are also its degrees of freedom.",
    )


def _loss_definition(name: str, loss: LossSpec) -> str:
    """The formula of a loss from Patton's family or of a built-in loss, or else the description of a user's loss."""
    label = latex_text(loss_label(name))
    if isinstance(loss, Patton):
        return rf"The {label} loss is $\int_f^y (y - z)\,z^b\,dz$."
    if name in LOSS_FORMULAS:
        return f"The {label} loss is ${LOSS_FORMULAS[name]}$."
    return latex_text(f"The {loss_label(name)} loss is the authors' own. {resolve_loss(loss).meaning}".strip())


def _ranking_paragraph(findings: Findings, bib: Bibliography) -> str:
    is_classic = findings.scoring.dm_test == "classic"
    dm_form = f", in its textbook form with the correction of {bib.citet(pair_tests.HARVEY)}" if is_classic else ""
    return (
        "A model's score is the geometric mean, over assets, estimators and horizons, of its loss relative to the "
        "benchmark's. Each pair of models gets one $t$ test of its log ratio, in which the errors of all series are "
        "added date by date, since assets share their bad days. Under any loss but QLIKE, a pair must also pass the "
        "same test of its difference in loss. The comparisons with the benchmark are decided by the "
        rf"procedure of {bib.citet(pair_tests.HOLM)} at 5\%, and the others by the same over all pairs at 2.5\%. A "
        "model is called best only if it has the lowest loss and every other is ruled out: the benchmark by any model "
        "that is significantly better, and the rest by being significantly worse than the model with the lowest loss "
        "or than the benchmark. On a single series, two models are "
        f"compared by the test of {bib.citet(pair_tests.DIEBOLD_MARIANO)}{dm_form}."
    )


def _confidence_set_paragraph(findings: Findings, bib: Bibliography) -> str:
    """Describe the tests of many models at once: the confidence set, SPA, and any tests over all horizons."""
    return join_sentences(
        f"For each series and horizon we form the {latex_text(format_level(1 - findings.scoring.mcs_size))} model "
        f"confidence set of {bib.citet(mcs.CONFIDENCE_SET)} ({confidence_set_details(findings)}; seed "
        f"{findings.scoring.mcs_seed}). The same resamples give the test of superior predictive ability"
        f"{bib.citep(spa.SUPERIOR_ABILITY)} and the reality check{bib.citep(spa.REALITY_CHECK)}.",
        f"The tests of {bib.citet(multi_horizon.QUAEDVLIEG)} compare a model with the benchmark over all "
        f"horizons. {multi_horizon_test_note(findings)}"
        if "multi_horizon" in findings.tables
        else "",
    )


def _further_tests_sentences(findings: Findings, bib: Bibliography) -> Iterator[str]:
    scoring = findings.scoring
    yield f"Calibration is judged by the regression of {bib.citet(calibration.MINCER_ZARNOWITZ)}."
    if scoring.calibration_test == "classic":
        yield f"It has its textbook form, with Wald's test on the variance of {bib.citet(standard_errors.NEWEY_WEST)}."
    else:
        yield (
            f"Both sides are divided by the forecast{bib.citep(calibration.WEIGHTED_REGRESSION)}. "
            r"For the coefficients, but not the test, the $2m$ largest outcomes are winsorised, up to 5\% of them."
        )
    yield (
        f"The appendix adds the test of directional accuracy of {bib.citet(direction.PESARAN_TIMMERMANN)}"
        f"{_textbook_remark(scoring.direction_test)}."
    )
    if len(findings.models) > 1:
        yield (
            f"It also tests conditional predictive ability{bib.citep(pair_tests.GIACOMINI_WHITE)}"
            f"{_textbook_remark(scoring.conditional_test)}, and whether a lead held for only part of the time"
            f"{bib.citep(pair_tests.GIACOMINI_ROSSI)}."
        )
    if len(findings.tables["nested"]):
        yield f"Nested models are compared by the test of {bib.citet(pair_tests.CLARK_WEST)}."
    if len(findings.tables["coefficients"]):
        error_references = dict.fromkeys(
            standard_errors.NEWEY_WEST
            if "har" in findings.models[model].description.builtin_kinds
            else standard_errors.SANDWICH
            for model in findings.tables["coefficients"]["model"].unique()
        )
        yield f"Coefficients have robust standard errors{bib.citep(*error_references)}."


def _textbook_remark(test_form: str) -> str:
    return " in its textbook form" if test_form == "classic" else ""


def _risk_paragraph(findings: Findings, bib: Bibliography) -> str:
    levels = latex_text(list_all(map(format_level, findings.scoring.risk.levels)))
    tests = [backtests.KUPIEC, backtests.CHRISTOFFERSEN, dynamic_quantile.ENGLE_MANGANELLI, backtests.DU_ESCANCIANO]
    return (
        f"Each forecast also gives a value at risk and an expected shortfall at {levels}, from the model's own earlier "
        f"standardised returns. The appendix backtests them{bib.citep(*tests)} and scores them together"
        f"{bib.citep(backtests.FZ_LOSS)}. It values each model by the fee that an investor who targets volatility "
        f"would pay for it{bib.citep(targeting.PERFORMANCE_FEE)}."
    )
