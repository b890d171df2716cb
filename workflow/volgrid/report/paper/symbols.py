"""The LaTeX symbol of each model parameter, for the rows and notes of the paper's table of coefficients.

The symbols agree with the models' equations in `equations`. A symbol that no equation defines has a meaning too.
"""

from typing import NamedTuple

from volgrid.data.series import PREDICTOR_PREFIX
from volgrid.report.latex import Markup, latex_text

# Each parameter's symbol and its meaning. The meaning is empty where the model's equation shows it.
SYMBOLS = {
    **{name: (f"\\{name}", "") for name in ("omega", "alpha", "beta", "gamma", "delta", "phi", "xi")},
    # These belong to the HEAVY model's equation for the realized measure.
    **{f"{name}_rm": (f"\\{name}_m", "") for name in ("omega", "alpha", "beta")},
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
    "constant": (r"\beta_0", "a HAR regression's constant"),
    "quarticity": (r"\beta_Q", "the slope on the quarticity term"),
    "jump": (r"\beta_J", "the slope on the last jump"),
    "upside": (r"\beta^+", "the slope on the variance of rises"),
    "downside": (r"\beta^-", "the slope on the variance of falls"),
}
# Some names are a prefix and then a number of periods or a predictor, which becomes the subscript. Each prefix has a
# template for the symbol, the letter that stands for the subscript in the notes, and a meaning.
SUBSCRIPTED_SYMBOLS = {
    "mean_": (r"\beta_{%s}", "k", "the slope on the mean variance of $k$ periods, in logarithms in a log model"),
    "bipower_": (r"\beta^C_{%s}", "k", "the slope on the mean bipower variation of $k$ periods"),
    "fall_": (r"\gamma_{%s}", "k", "the slope on the negative part of the mean return of $k$ periods"),
    PREDICTOR_PREFIX: (r"\theta_{%s}", "i", "the slope on the predictor $i$"),
    "log_w_": (r"\log w_{%s}", "i", r"the shape of its lags' weights $\varphi_k$"),
    "squared_returns": (r"\theta%s", "", "the slope on past squared returns"),
}


class Notation(NamedTuple):
    symbol: Markup
    # A clause in LaTeX for the table's notes, such as "$\mu$ is the mean return". It may be empty.
    definition: str


def parameter_notation(parameter: str) -> Notation:
    """The symbol and definition of a parameter. An unlisted parameter, as of a user's model, keeps its name."""
    if parameter in SYMBOLS:
        symbol, meaning = SYMBOLS[parameter]
        return Notation(Markup(f"${symbol}$"), f"${symbol}$ is {meaning}" if meaning else "")
    for prefix, (template, letter, meaning) in SUBSCRIPTED_SYMBOLS.items():
        if parameter.startswith(prefix):
            subscript = parameter.removeprefix(prefix)
            # After `log_w_` comes a predictor's column name, whose own prefix is dropped too.
            if prefix != PREDICTOR_PREFIX:
                subscript = subscript.removeprefix(PREDICTOR_PREFIX)
            if subscript and not subscript.isdecimal():
                subscript = rf"\mathrm{{{latex_text(subscript)}}}"
            return Notation(Markup(f"${template % subscript}$"), f"${template % letter}$ is {meaning}")
    return Notation(Markup(latex_text(parameter)), "")
