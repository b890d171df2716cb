"""The equations of the built-in models in LaTeX, which the paper prints beneath a table of their coefficients.

In them, y is the variance estimator, r the return, h its conditional variance, e = r - mu, z = e / sqrt(h), x a
predictor and L the lag operator. The coefficients have the symbols that `symbols` gives their rows in the table.
"""

import json

from volgrid.engine.model_spec import ModelSpec

# The equation of each kind of model. HAR regressions have none, since the notes explain each of their slopes.
EQUATIONS = {
    "arfima": r"(1 - \phi L)(1 - L)^d (\log y_t - m) = (1 + \theta L) u_t",
    "garch": r"h_{t+1} = \omega + \alpha e_t^2 + \beta h_t",
    "gjr_garch": r"h_{t+1} = \omega + (\alpha + \gamma 1_{e_t < 0}) e_t^2 + \beta h_t",
    "egarch": r"\log h_{t+1} = \omega + \alpha (|z_t| - \sqrt{2/\pi}) + \gamma z_t + \beta \log h_t",
    "figarch": r"(1 - \beta L) h_t = \omega + [1 - \beta L - (1 - \phi L)(1 - L)^d] e_t^2",
    "aparch": r"h_{t+1}^{\delta/2} = \omega + \alpha (|e_t| - \gamma e_t)^\delta + \beta h_t^{\delta/2}",
    "garch_x": r"h_{t+1} = \omega \exp(\sum_i \theta_i (x_{it} - \bar{x}_i)) + \alpha e_t^2 + \beta h_t",
    "garch_midas": (
        r"h_t = \tau_t g_t, \; g_{t+1} = \omega + (\alpha + \gamma 1_{e_t < 0}) e_t^2 / \tau_t + \beta g_t, \; "
        r"\log \tau_t = \sum_i \theta_i \sum_k \varphi_k(w_i) x_{i,t-k}"
    ),
    "heavy": r"h_{t+1} = \omega + \alpha y_t + \beta h_t, \; m_{t+1} = \omega_m + \alpha_m y_t + \beta_m m_t",
    "realized_garch": (
        r"\log h_{t+1} = \omega + \beta \log h_t + \gamma \log y_t, \; "
        r"\log y_t = \xi + \phi \log h_t + \tau_1 z_t + \tau_2 (z_t^2 - 1) + u_t"
    ),
}
LINEAR_REALIZED_GARCH = r"h_{t+1} = \omega + \alpha r_t^2 + \beta h_t + \gamma y_t, \; y_t = \xi + \phi h_t + u_t"


def model_equation(spec: ModelSpec) -> str:
    """The equation of the model's kind or of the nearest built-in kind that it extends, or "" if there is none."""
    kind = next((kind for kind in spec.description.builtin_kinds if kind in EQUATIONS), "")
    if kind == "realized_garch" and json.loads(spec.settings)["form"] == "linear":
        return LINEAR_REALIZED_GARCH
    return EQUATIONS.get(kind, "")
