"""The symbols of coefficients, as the models' equations have them."""

from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.report.latex import Markup, latex_text

GREEK = ("mu", "omega", "alpha", "beta", "gamma", "delta", "nu", "eta", "lambda", "phi", "xi")
# Each with what it means, unless its model's equation says so.
SYMBOLS = {name: (f"\\{name}", "") for name in GREEK} | {
    "mu": (r"\mu", "the mean return"),
    "nu": (r"\nu", "the shape of the shocks' distribution"),
    "eta": (r"\eta", "the skewed t's degrees of freedom"),
    "lambda": (r"\lambda", "its skew"),
    "d": ("d", ""),
    "ar": (r"\phi", ""),
    "ma": (r"\theta", ""),
    "tau1": (r"\tau_1", ""),
    "tau2": (r"\tau_2", ""),
    "sigma_u": (r"\sigma_u", "the standard deviation of $u_t$"),
    **{f"{name}_rm": (f"\\{name}_m", "") for name in ("omega", "alpha", "beta")},
    "constant": (r"\beta_0", "a HAR regression's constant"),
    "quarticity": (r"\beta_Q", "the slope on the quarticity term"),
    "jump": (r"\beta_J", "the slope on the last jump"),
    "upside": (r"\beta^+", "the slope on the variance of rises"),
    "downside": (r"\beta^-", "the slope on the variance of falls"),
}
# Names that go on with a number of periods or a predictor, which becomes the subscript.
INDEXED = {
    "mean_": (r"\beta_{%s}", "k", "the slope on the mean variance of $k$ periods, in logarithms in a log model"),
    "bipower_": (r"\beta^C_{%s}", "k", "the slope on the mean bipower variation of $k$ periods"),
    "fall_": (r"\gamma_{%s}", "k", "the slope on the negative part of the mean return of $k$ periods"),
    PREDICTOR_PREFIX: (r"\theta_{%s}", "i", "the slope on the predictor $i$"),
    "log_w_": (r"\log w_{%s}", "i", r"the shape of its lags' weights $\varphi_k$"),
    "squared_returns": (r"\theta%s", "", "the slope on past squared returns"),
}


def symbol(parameter: str) -> tuple[Markup, str]:
    """A coefficient's symbol, and in LaTeX a clause that explains it, or nothing."""
    if parameter in SYMBOLS:
        sign, meaning = SYMBOLS[parameter]
        return Markup(f"${sign}$"), f"${sign}$ is {meaning}" * bool(meaning)
    for start, (form, index, meaning) in INDEXED.items():
        if parameter.startswith(start):
            rest = parameter.removeprefix(start)
            rest = rest if start == PREDICTOR_PREFIX else rest.removeprefix(PREDICTOR_PREFIX)
            subscript = rest if rest.isdecimal() or not rest else rf"\mathrm{{{latex_text(rest)}}}"
            return Markup(f"${form % subscript}$"), f"${form % index}$ is {meaning}"
    return Markup(latex_text(parameter)), ""
