"""The paper's account of its data and methods, in LaTeX, from the study's own settings."""

from collections.abc import Iterator

from volgrid.core.wording import counted, level_name, sentences
from volgrid.evaluation import calibration, cosine, direction, explain, losses, mcs, multi_horizon, pair_tests, spa
from volgrid.evaluation.loss_choice import Chosen, Patton, loss_label, loss_of
from volgrid.evaluation.study_tables import COPPER_PAPER, EQUITY_PAPER
from volgrid.evaluation.verdict import Verdict
from volgrid.models import standard_errors
from volgrid.models.base import PRETRAINING
from volgrid.report import captions
from volgrid.report.findings import Findings, select
from volgrid.report.latex import latex_text
from volgrid.report.paper.bibliography import Bibliography
from volgrid.resources import VERSION
from volgrid.risk import backtests, dynamic_quantile, targeting

FORMULAS = {"qlike": r"y/f - \log(y/f) - 1", "mse": "(y - f)^2", "mae": "|y - f|"}
OUTSIDE = (
    "Some models are also given {}. A predictor's value counts only once it could have been published, which is on its "
    "own date if it closes with the asset, and a scheduled event counts once it is announced."
)
PRETRAINED = "{} starts each year from weights that were trained on the earlier years of a panel of assets."


def data_section(findings: Findings, cite: Bibliography) -> Iterator[str]:
    facts, labels = findings.assets.values(), list(map(findings.asset_label, findings.assets))
    which = latex_text(f": {captions.named(labels)}") * (len(labels) <= captions.MOST_NAMED)
    first, last = min(own.first for own in facts), max(own.last for own in facts)
    lengths = " to ".join(f"{n:,}" for n in sorted({extreme(own.periods for own in facts) for extreme in (min, max)}))
    given = Verdict.of(findings.tables["rankings"]).outside_inputs.values()
    outside = sorted({name for names in given for name in names} - {PRETRAINING})
    published = EQUITY_PAPER if findings.scoring.replicates == "equity" else COPPER_PAPER
    yield sentences(
        f"We study {counted(len(labels), 'asset')}{which}.",
        f"The data run from {first:%Y-%m-%d} to {last:%Y-%m-%d}, and hold {lengths} {findings.period}s"
        f"{' for each asset' * (len(labels) > 1)}.",
        f"The design follows {cite.of(published)}." if findings.scoring.replicates else "",
        "Variance is not observed, so the models forecast an estimator of it.",
        *(_estimator(findings, name, cite) for name in findings.groups),
        OUTSIDE.format(latex_text(captions.named(outside))) * bool(outside),
        "A rolling estimator is partly known in advance, so it is ranked on its own."
        * any(findings.estimators[name].overlaps for name in findings.groups),
    )


def _estimator(findings: Findings, name: str, cite: Bibliography) -> str:
    meaning = findings.estimators[name].meaning
    source = cite.see(*filter(None, [meaning.reference]))
    return rf"The estimator \emph{{{latex_text(findings.label(name))}}} is {latex_text(meaning.text)}{source}."


def methods_section(findings: Findings, cite: Bibliography) -> Iterator[str]:
    yield r"\subsection{Models}"
    benchmark = latex_text(findings.benchmark_label)
    yield rf"The benchmark is {benchmark}. Table~\ref{{tab:specifications}} gives each model's inputs and settings."
    yield "\n".join([r"\begin{modellist}", *_models(findings, cite), r"\end{modellist}"])
    yield from (r"\subsection{Forecasts}", _forecasts(findings))
    yield from (r"\subsection{Losses and tests}", _losses(findings, cite))
    if len(findings.models) > 1:
        yield from (_ranking(findings, cite), _sets(findings, cite))
    yield sentences(*_further_tests(findings, cite))
    if "risk" in findings.tables:
        yield _risk(findings, cite)


def _models(findings: Findings, cite: Bibliography) -> Iterator[str]:
    """Models of one kind share an entry."""
    alike: dict[str, list[str]] = {}
    for name, spec in findings.models.items():
        own = spec.description
        text = latex_text(own.summary.replace("`", "")) or "A model that the authors supplied."
        first, stop, rest = text.removesuffix(".").partition(". ")
        remarks = [
            f"{first}{cite.see(*own.references)}{stop}{rest}.",
            f"It is fitted {own.form}." * bool(own.form),
            "At each refit it takes the candidate with the lowest QLIKE so far." * spec.is_tuned,
        ]
        alike.setdefault(sentences(*remarks), []).append(findings.label(name))
    return (rf"\item[{{{latex_text(', '.join(labels))}}}] {text}" for text, labels in alike.items())


def _forecasts(findings: Findings) -> str:
    window_spec, period, starts = (
        findings.window_spec,
        findings.period,
        {own.test_start for own in findings.assets.values()},
    )
    window = (
        f"a rolling window of at most {window_spec.window:,} {period}s" if window_spec.window else "an expanding window"
    )
    target = (
        "the estimator at $t+h$" if findings.scoring.target == "point" else "the estimator's mean over $t+1$ to $t+h$"
    )
    pretrained = select(findings.tables["parameters"], parameter="vintage")["model"].unique()
    start = " and ".join(f"{day:%Y-%m-%d}" for day in sorted({min(starts), max(starts)}))
    return sentences(
        f"Every forecast is out of sample. The first is made after {window_spec.min_train:,} {period}s, and the models "
        f"are then refitted on {window}. Between refits a model still sees each new {period}. Scaling, tuning and "
        "corrections use only what was known at the origin $t$.",
        f"The target is {target}, for $h$ = {captions.named(findings.horizons)}.",
        f"Scoring begins {'on' if len(starts) == 1 else 'between'} {start}, and all the models in a comparison are "
        "scored on the same targets.",
        "Unless its settings say otherwise, a model of log variance is trained on QLIKE or corrected to a mean, a "
        r"model of returns is scaled to the estimator, and forecasts are floored at 10\% of the recent median.",
        PRETRAINED.format(latex_text(captions.named(map(findings.label, pretrained)))) * bool(len(pretrained)),
        f"All results were computed with volgrid {VERSION}.",
    )


def _definition(name: str, chosen: Chosen) -> str:
    label = latex_text(loss_label(name))
    if isinstance(chosen, Patton):
        return rf"The {label} loss is $\int_f^y (y - z)\,z^b\,dz$."
    if name in FORMULAS:
        return f"The {label} loss is ${FORMULAS[name]}$."
    return latex_text(f"The {loss_label(name)} loss is the authors' own. {loss_of(chosen).meaning}".strip())


def _losses(findings: Findings, cite: Bibliography) -> str:
    scoring = findings.scoring
    others = [loss_label(name) for name in scoring.tested if name != scoring.loss_name]
    robust = "That ranks forecasts as the true variance would, provided that the estimator is unbiased."
    return sentences(
        "Let $y$ be an outcome and $f$ its forecast.",
        *(_definition(*own) for own in ({scoring.loss_name: scoring.loss} | scoring.tested).items()),
        f"Models are ranked by the {latex_text(findings.loss_label)} loss.",
        f"{(latex_text(captions.loss_caveat(findings)) or robust).removesuffix('.')}{cite.see(losses.PATTON)}.",
        f"The tests are also made under {latex_text(captions.named(others))}." * bool(others),
        "Forecasts of overlapping targets have dependent errors. Unless a test of losses or calibration is said to "
        "have its textbook form, it "
        f"uses the equal-weighted cosine estimate of the long-run variance{cite.see(cosine.LAZARUS)}. With $n$ "
        "targets, and $m$ the horizon plus the estimator's window less one, that has at most "
        r"$\min(0.4\,n^{2/3},\, n/3m)$ terms, which are also its degrees of freedom.",
    )


def _ranking(findings: Findings, cite: Bibliography) -> str:
    is_classic = findings.scoring.dm_test == "classic"
    classic = f", in its textbook form with the correction of {cite.of(pair_tests.HARVEY)}" if is_classic else ""
    return (
        "A model's score is the geometric mean, over assets, estimators and horizons, of its loss relative to the "
        "benchmark's. Each pair of models gets one $t$ test of its log ratio, in which the errors of all series are "
        "added date by date, since assets share their bad days. Under any loss but QLIKE, a pair must also pass the "
        "same test of its difference in loss. The comparisons with the benchmark are decided by the "
        rf"procedure of {cite.of(pair_tests.HOLM)} at 5\%, and the others by the same over all pairs at 2.5\%. A model "
        "is called best only if it is significantly better than every other. On a single series, two models are "
        f"compared by the test of {cite.of(pair_tests.DIEBOLD_MARIANO)}{classic}."
    )


def _sets(findings: Findings, cite: Bibliography) -> str:
    scoring = findings.scoring
    horizons = ""
    if "multi_horizon" in findings.tables:
        horizons = (
            f"The tests of {cite.of(multi_horizon.QUAEDVLIEG)} compare a model with the benchmark over all horizons."
        )
    return sentences(
        f"For each series and horizon we form the {latex_text(level_name(1 - scoring.mcs_size))} model confidence "
        f"set of {cite.of(mcs.CONFIDENCE_SET)} ({captions.confidence_set_form(findings)}; seed {scoring.mcs_seed}). "
        f"The same resamples give the test of superior predictive ability{cite.see(spa.SUPERIOR_ABILITY)} and the "
        f"reality check{cite.see(spa.REALITY_CHECK)}.",
        horizons and f"{horizons} {captions.horizons_form(findings)}",
    )


def _form(setting: str) -> str:
    return " in its textbook form" * (setting == "classic")


def _further_tests(findings: Findings, cite: Bibliography) -> Iterator[str]:
    scoring, tables = findings.scoring, findings.tables
    yield f"Calibration is judged by the regression of {cite.of(calibration.MINCER_ZARNOWITZ)}."
    if scoring.calibration_test == "classic":
        yield f"It has its textbook form, with Wald's test on the variance of {cite.of(standard_errors.NEWEY_WEST)}."
    else:
        yield f"Both sides are divided by the forecast{cite.see(calibration.WEIGHTED_REGRESSION)}."
        yield r"For the coefficients, but not the test, the $2m$ largest outcomes are winsorised, up to 5\% of them."
    source = cite.of(direction.PESARAN_TIMMERMANN)
    yield f"The appendix adds the test of directional accuracy of {source}{_form(scoring.direction_test)}."
    if len(findings.models) > 1:
        yield (
            f"It also tests conditional predictive ability{cite.see(pair_tests.GIACOMINI_WHITE)}"
            f"{_form(scoring.conditional_test)}, and whether a lead "
            f"held for only part of the time{cite.see(pair_tests.GIACOMINI_ROSSI)}."
        )
    if len(tables["nested"]):
        yield f"Nested models are compared by the test of {cite.of(pair_tests.CLARK_WEST)}."
    if len(tables["coefficients"]):
        is_har = tables["coefficients"]["model"].map(lambda m: "har" in findings.models[m].description.ancestors)
        errors = dict.fromkeys(standard_errors.NEWEY_WEST if own else standard_errors.SANDWICH for own in is_har)
        yield f"Coefficients have robust standard errors{cite.see(*errors)}."


def _risk(findings: Findings, cite: Bibliography) -> str:
    levels = latex_text(captions.named(map(level_name, findings.scoring.risk.levels)))
    tests = [backtests.KUPIEC, backtests.CHRISTOFFERSEN, dynamic_quantile.ENGLE_MANGANELLI, backtests.DU_ESCANCIANO]
    return (
        f"Each forecast also gives a value at risk and an expected shortfall at {levels}, from the model's own earlier "
        f"standardised returns. The appendix backtests them{cite.see(*tests)} and scores them together"
        f"{cite.see(backtests.FZ_LOSS)}. It values each model by the fee that an investor who targets volatility would "
        f"pay for it{cite.see(targeting.PERFORMANCE_FEE)}."
    )


def shap_sentence(cite: Bibliography) -> str:
    return f"The last figures explain the scores by SHAP values{cite.see(explain.SHAP)}."
