"""The values of a study's settings `loss` and `test_losses`, and the `Loss` that each one selects.

A value is the name of a built-in loss, a member of Patton's family, or a user's function of the realized variances and
the forecasts. `Scoring` validates the settings with the types here. A user's function is checked on every call.
"""

from collections.abc import Callable
from functools import partial
from inspect import isfunction, signature
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError, describe_exception
from volgrid.core.settings import Settings, to_valid_name, unknown_name_message
from volgrid.engine.plugins import plugin_file, plugin_object
from volgrid.evaluation.losses import LOSS_LABELS, LOSSES, RANKING_LOSSES, ROBUST_LOSSES, Loss, patton

# A user's function takes the realized variances and the forecasts, and returns each period's loss.
UserLoss = Callable[[Floats, Floats], Floats]
# The tables call a member of Patton's family by this prefix and its b, as in `patton_-1`.
PATTON_PREFIX = "patton_"
# A user's loss may fall below zero by this share of its largest value, which allows for rounding.
NEGATIVE_TOLERANCE = 1e-9
# A user's loss is probed for robustness around these variances per period: volatilities of 0.1%, 1% and 10%.
PROBED_VARIANCES = (1e-6, 1e-4, 1e-2)
# A probed difference of losses counts as linear if its second differences stay below this share of its largest value.
LINEARITY_TOLERANCE = 1e-8


class Patton(Settings):
    # The parameter b of the family, which a study writes as `loss: {patton: -1}`.
    patton: float = Field(ge=-5, le=2)


# A string is a key of LOSSES, or names a user's function as "file.py:function".
LossSpec = str | Patton | UserLoss


def _parse_ranking_loss(value: Any) -> LossSpec:
    if isinstance(value, dict | Patton):
        return Patton.model_validate(value)
    if callable(value) or (isinstance(value, str) and plugin_file(value)):
        return value
    if str(value).startswith(PATTON_PREFIX):
        return Patton.model_validate({"patton": value.removeprefix(PATTON_PREFIX)})
    if str(value).lower() in RANKING_LOSSES:
        return str(value).lower()
    if str(value).lower() in LOSSES:
        raise ValueError(f"{value} is reported but cannot rank; choose from {', '.join(RANKING_LOSSES)}")
    raise ValueError(
        f"{unknown_name_message('loss', value, RANKING_LOSSES)} "
        "(Patton's family is written as {patton: -1}, and your own function as file.py:function)"
    )


def _parse_test_loss(value: Any) -> LossSpec:
    if isinstance(value, dict | Patton) or value in ROBUST_LOSSES:
        return _parse_ranking_loss(value)
    if value in LOSSES:
        raise ValueError(
            f"unknown test loss '{value}': the tests need a robust one, such as {' or '.join(ROBUST_LOSSES)}"
        )
    raise ValueError(unknown_name_message("test loss", value, ROBUST_LOSSES))


def _serialise(spec: LossSpec) -> object:
    """Return the value as a study file writes it. A function object cannot be written, so its name is returned."""
    if isinstance(spec, Patton):
        return spec.model_dump()
    return spec if isinstance(spec, str) else name_in_tables(spec)


RankingLossSetting = Annotated[LossSpec, PlainValidator(_parse_ranking_loss), PlainSerializer(_serialise)]
RobustLossSetting = Annotated[LossSpec, PlainValidator(_parse_test_loss), PlainSerializer(_serialise)]


def name_in_tables(spec: LossSpec) -> str:
    """Return the name that tables use for a loss, such as `qlike`, `patton_-1` or, for a user's function, `own_f`."""
    if isinstance(spec, Patton):
        return f"{PATTON_PREFIX}{spec.patton:zg}"
    if isinstance(spec, str) and spec in LOSSES:
        return spec
    function_name = spec.rpartition(":")[2] if isinstance(spec, str) else getattr(spec, "__name__", "loss")
    return f"own_{to_valid_name(function_name)}"


def loss_label(name: str) -> str:
    """Turn a loss's name in the tables into the label that sentences put before "loss" or "ratio"."""
    if name.startswith(PATTON_PREFIX):
        return f"Patton (b = {name.removeprefix(PATTON_PREFIX).replace('-', '−')})"
    return LOSS_LABELS.get(name, name)


def resolve_loss(spec: LossSpec) -> Loss:
    """Return the `Loss` that a setting selects. A user's function is loaded, and probed for robustness."""
    label = loss_label(name_in_tables(spec))
    if isinstance(spec, Patton):
        return Loss(label, "", partial(patton, spec.patton), is_robust=True)
    if isinstance(spec, str) and spec in LOSSES:
        return LOSSES[spec]
    function = plugin_object(spec) if isinstance(spec, str) else spec
    if not callable(function):
        file, _, name = str(spec).rpartition(":")
        raise VolgridError(f"loss: {file} has no function {name}")
    docstring = function.__doc__ if isfunction(function) else None
    if isfunction(function) and list(signature(function).parameters) == ["forecast", "realized"]:
        function = partial(_call_with_forecast_first, function)
    meaning = (docstring or "").strip().partition("\n")[0]
    return Loss(label, meaning, partial(_checked_losses, function), is_robust=_is_robust(function))


def _call_with_forecast_first(function: UserLoss, realized: Floats, forecast: Floats) -> Floats:
    return function(forecast, realized)


def _checked_losses(function: UserLoss, realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """Call a user's function on the periods that have a forecast, and return NaN for the others.

    Raises VolgridError unless it gives each of those periods a finite loss that is not negative. `stand_in`, the
    variances that replace zeros in QLIKE, is unused, and only completes the signature that `Loss` expects.
    """
    rows = np.flatnonzero(np.isfinite(forecast))
    try:
        with np.errstate(all="ignore"):
            # Indexing by `rows` copies the arrays, so the function cannot change the originals.
            values = np.asarray(function(realized[rows], forecast[rows]), dtype=float)
    except Exception as error:
        raise VolgridError(
            f"loss: it gets two arrays, realized and forecast, and failed: {describe_exception(error)}"
        ) from error
    if values.shape != rows.shape:
        raise VolgridError("loss: it must return an array with a loss for each period, and not their mean")
    losses = np.full(len(forecast), np.nan)
    losses[rows] = values
    is_invalid = ~np.isfinite(values) | (values < -NEGATIVE_TOLERANCE * np.abs(values).max(initial=0))
    if is_invalid.any():
        row = rows[is_invalid.argmax()]
        advice = "add a case for a variance of zero" if realized[row] == 0 else "make it zero for a perfect forecast"
        raise VolgridError(
            f"loss: it gives {losses[row]:.3g} for the realized value {realized[row]:.3g} and the forecast "
            f"{forecast[row]:.3g}. Models are ranked by ratios, so a loss must be finite and not negative; {advice}"
        )
    return losses


def _is_robust(function: UserLoss) -> bool:
    """Probe whether a user's loss is robust to noise in the realized variance.

    Unbiased noise cancels out of a comparison exactly if the difference between two forecasts' losses is linear in the
    outcome. The probe compares one low and one high forecast on an even grid of outcomes around them.
    """
    for variance in PROBED_VARIANCES:
        outcomes = variance * np.linspace(0.1, 10, 100)
        low_losses, high_losses = (
            _checked_losses(function, outcomes, np.full(len(outcomes), variance * multiple), outcomes)
            for multiple in (0.7, 3.0)
        )
        differences = low_losses - high_losses
        if not np.abs(np.diff(differences, 2)).max() <= LINEARITY_TOLERANCE * np.abs(differences).max():
            return False
    return True
