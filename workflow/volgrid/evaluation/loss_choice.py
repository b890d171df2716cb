"""The loss that a study chooses: one of ours, a member of Patton's family, or a user's function."""

from collections.abc import Callable
from functools import partial
from inspect import isfunction, signature
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError, described
from volgrid.core.settings import Settings, unknown, usable_name
from volgrid.engine.plugins import plugin_file, plugin_object
from volgrid.evaluation.losses import LOSS_NAMES, LOSSES, RANKING_LOSSES, ROBUST_LOSSES, Loss, patton

OwnLoss = Callable[[Floats, Floats], Floats]
PATTON_PREFIX, OWN_PREFIX = "patton_", "own_"
OTHER_FORMS = "Patton's family is written as {patton: -1}, and your own function as file.py:function"


class Patton(Settings):
    patton: float = Field(ge=-5, le=2)


Chosen = str | Patton | OwnLoss


def _chosen(value: Any) -> Chosen:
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
    raise ValueError(f"{unknown('loss', value, RANKING_LOSSES)} ({OTHER_FORMS})")


def _robust(value: Any) -> Chosen:
    if not isinstance(value, dict | Patton) and value not in ROBUST_LOSSES:
        if value in LOSSES:
            raise ValueError(
                f"unknown test loss '{value}': the tests need a robust one, such as {' or '.join(ROBUST_LOSSES)}"
            )
        raise ValueError(unknown("test loss", value, ROBUST_LOSSES))
    return _chosen(value)


def _written(chosen: Chosen) -> object:
    return chosen.model_dump() if isinstance(chosen, Patton) else chosen if isinstance(chosen, str) else name_of(chosen)


LossChoice = Annotated[Chosen, PlainValidator(_chosen), PlainSerializer(_written)]
RobustChoice = Annotated[Chosen, PlainValidator(_robust), PlainSerializer(_written)]


def name_of(chosen: Chosen) -> str:
    """What the tables call it."""
    if isinstance(chosen, Patton):
        return f"{PATTON_PREFIX}{chosen.patton:zg}"
    if isinstance(chosen, str) and chosen in LOSSES:
        return chosen
    name = chosen.rpartition(":")[2] if isinstance(chosen, str) else getattr(chosen, "__name__", "loss")
    return OWN_PREFIX + usable_name(name)


def loss_label(name: str) -> str:
    """What a sentence calls the loss of this name. It reads well before "loss" and "ratio"."""
    if name.startswith(PATTON_PREFIX):
        return f"Patton (b = {name.removeprefix(PATTON_PREFIX).replace('-', '−')})"
    return LOSS_NAMES.get(name, name)


def loss_of(chosen: Chosen) -> Loss:
    label = loss_label(name_of(chosen))
    if isinstance(chosen, Patton):
        return Loss(label, "", partial(patton, chosen.patton), is_robust=True)
    if isinstance(chosen, str) and chosen in LOSSES:
        return LOSSES[chosen]
    function = plugin_object(chosen) if isinstance(chosen, str) else chosen
    if not callable(function):
        file, _, name = str(chosen).rpartition(":")
        raise VolgridError(f"loss: {file} has no function {name}")
    meaning = ((function.__doc__ or "") if isfunction(function) else "").strip().partition("\n")[0]
    if isfunction(function) and list(signature(function).parameters) == ["forecast", "realized"]:
        function = partial(_in_order, function)
    return Loss(label, meaning, partial(_checked, function), is_robust=_is_robust(function))


def _in_order(function: OwnLoss, realized: Floats, forecast: Floats) -> Floats:
    return function(forecast, realized)


def _called(function: OwnLoss, realized: Floats, forecast: Floats) -> Floats:
    try:
        with np.errstate(all="ignore"):
            losses = np.asarray(function(realized.copy(), forecast.copy()), dtype=float)
    except Exception as error:
        raise VolgridError(
            f"loss: it gets two arrays, realized and forecast, and failed: {described(error)}"
        ) from error
    if losses.shape != realized.shape:
        raise VolgridError("loss: it must return an array with a loss for each period, and not their mean")
    return losses


def _checked(function: OwnLoss, realized: Floats, forecast: Floats, stand_in: Floats) -> Floats:
    """A period without a forecast has no loss."""
    made, losses = np.isfinite(forecast), np.full(len(forecast), np.nan)
    losses[made] = own = _called(function, realized[made], forecast[made])
    is_bad = ~np.isfinite(own) | (own < -1e-9 * np.abs(own).max(initial=0))
    if is_bad.any():
        at = np.flatnonzero(made)[is_bad.argmax()]
        advice = "add a case for a variance of zero" if realized[at] == 0 else "make it zero for a perfect forecast"
        raise VolgridError(
            f"loss: it gives {losses[at]:.3g} for the realized value {realized[at]:.3g} and the forecast "
            f"{forecast[at]:.3g}. Models are ranked by ratios, so a loss must be finite and not negative; {advice}"
        )
    return losses


def _is_robust(function: OwnLoss) -> bool:
    """Noise in the outcome cancels between two forecasts exactly if their losses differ by a line in the outcome."""
    for unit in (1e-6, 1e-4, 1e-2):
        outcomes = unit * np.linspace(0.1, 10, 100)
        gaps = np.subtract(
            *(_checked(function, outcomes, np.full(len(outcomes), unit * size), outcomes) for size in (0.7, 3.0))
        )
        if not np.abs(np.diff(gaps, 2)).max() <= 1e-8 * np.abs(gaps).max():
            return False
    return True
