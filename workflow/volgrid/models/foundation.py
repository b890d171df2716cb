"""`foundation`: a pretrained forecaster of any series, which is given the log variance and is never trained."""

import importlib.util
import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from volgrid.core.arrays import Floats, Ints
from volgrid.core.errors import VolgridError
from volgrid.models.base import PRETRAINING, Fit, History, Model, RefitEvery, core_columns, mean_correction, steady

# The correction rests on at most this many of a window's last origins.
CORRECTED_ORIGINS = 5000
BATCH, REMEMBERED, WARMUP = 32, 6000, 63
LIBRARIES = ("chronos-forecasting", "granite-tsfm", "torch", "transformers")
# From contexts of one length, the forecasts of so many steps.
Predict = Callable[[Floats, int], Floats]


class Foundation(Model):
    """A pretrained Chronos or Tiny Time Mixer, corrected to a mean. Its training may have covered the test period."""

    family = "foundation"
    fresh_every = 1
    trains_network = True
    has_path = True

    refit_every: RefitEvery = 252
    repository: str = Field(
        "ibm-granite/granite-timeseries-ttm-r2", pattern=r"^[\w.-]+/[\w.-]+$", description="Its name on Hugging Face."
    )
    revision: str = Field("main", description="The branch or commit there. A commit keeps a study repeatable.")
    path: str | None = Field(None, description="A folder with the model, in place of `repository`.")
    lookback: int = Field(512, ge=16, le=8192, description="The most periods that it is shown, within its own limit.")

    @model_validator(mode="after")
    def _can_be_loaded(self) -> Self:
        if self.path and not Path(self.path, "config.json").is_file():
            raise ValueError(f"{self.path} has no config.json; `path` is a model's folder, relative to the study file")
        return self

    @property
    def warmup(self) -> int:
        return WARMUP

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        return ["variance", PRETRAINING]

    def dependency_versions(self) -> list[str]:
        files = sorted(Path(self.path).glob("*.*")) if self.path else []
        libraries = [found.version for name in LIBRARIES for found in metadata.distributions(name=name)]
        stamps = [f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files]
        return [*libraries, *stamps, self.commit]

    @property
    def commit(self) -> str:
        """The commit that `revision` names now, since a branch moves when the repository changes."""
        return self.revision if self.path else _resolved(self.repository, self.revision)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        origins = np.arange(self.warmup, len(history))[-CORRECTED_ORIGINS:]
        return Fit(mean_correction(history, origins, self.forecast(Fit(1.0), history, origins)))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        forecaster = _loaded(self.path or self.repository, self.commit, *self.dependency_versions())
        contexts = [history.log_variance[max(origin + 1 - self.lookback, 0) : origin + 1] for origin in origins]
        # Centred, so that the variance's units cannot matter.
        centres = np.array([context.mean() for context in contexts])
        given = np.full((len(origins), self.lookback), np.nan)
        for row, context, centre in zip(given, contexts, centres, strict=True):
            row[-len(context) :] = steady(context - centre, 2.0**-14)
        return np.exp(centres[:, None] + forecaster.forecasts(given, history.max_horizon)) * fit.state


class Forecaster:
    """It remembers its last forecasts, since each is wanted again for the next corrections."""

    def __init__(self, predict: Predict) -> None:
        self.predict, self.made = predict, dict[tuple[bytes, int], Floats]()

    def forecasts(self, contexts: Floats, steps: int) -> Floats:
        import torch

        keys = [(context.astype(np.float32).tobytes(), steps) for context in contexts]
        new, threads = [i for i, key in enumerate(keys) if key not in self.made], torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                for rows in (new[first : first + BATCH] for first in range(0, len(new), BATCH)):
                    self.made |= zip((keys[i] for i in rows), self.predict(contexts[rows], steps), strict=True)
        finally:
            torch.set_num_threads(threads)
        found = np.array([self.made[key] for key in keys], dtype=float)
        self.made = dict(list(self.made.items())[-REMEMBERED:])
        return found


@cache
def _resolved(repository: str, revision: str) -> str:
    """The hub keeps each download in a folder named for its commit. Offline, it gives the last one downloaded."""
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, "config.json", revision=revision)).parent.name
    except (ImportError, OSError, ValueError):  # Loading the model then fails, and says why.
        return revision


@lru_cache(maxsize=2)
def _loaded(source: str, revision: str, *versions: str) -> Forecaster:
    if not all(map(importlib.util.find_spec, ("chronos", "tsfm_public"))):
        raise VolgridError('it needs further libraries; in volgrid\'s folder, run `pip install ".[foundation]"`')
    from transformers import PretrainedConfig

    try:
        config, _ = PretrainedConfig.get_config_dict(source, revision=revision)
    except OSError as error:
        raise VolgridError(f"{source} cannot be loaded: {str(error).splitlines()[0]}") from error
    if "chronos_config" in config:
        return Forecaster(_chronos(source, revision))
    if config.get("model_type") == "tinytimemixer":
        return Forecaster(_tiny_time_mixer(source, revision))
    raise VolgridError(f"{Path(source).name} is neither a Chronos model nor a Tiny Time Mixer")


def _chronos(source: str, revision: str) -> Predict:
    """Its forecast is the mean of the deciles."""
    import torch
    from chronos import BaseChronosPipeline, ForecastType

    pipeline = BaseChronosPipeline.from_pretrained(source, revision=revision, dtype=torch.float32)

    def together(contexts: Floats, steps: int) -> Floats:
        deciles, _ = pipeline.predict_quantiles(list(torch.from_numpy(contexts).float()), steps)
        return np.array([own.mean(-1).ravel().numpy() for own in deciles])

    def sampled(context: Floats, steps: int) -> Floats:
        """The first Chronos models draw paths at random, so each origin gets the same seed."""
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            return together(context[None], steps)[0]

    if pipeline.forecast_type == ForecastType.SAMPLES:
        return lambda contexts, steps: np.array([sampled(context, steps) for context in contexts])
    return together


def _tiny_time_mixer(source: str, revision: str) -> Predict:
    import torch

    # Its import would make the user's whole program log every request.
    logging.root.addHandler(silent := logging.NullHandler())
    from tsfm_public.models.tinytimemixer import TinyTimeMixerForPrediction

    logging.root.removeHandler(silent)
    model: Any = TinyTimeMixerForPrediction.from_pretrained(source, revision=revision)
    length, longest = model.config.context_length, model.config.prediction_length

    def predict(contexts: Floats, steps: int) -> Floats:
        if steps > longest:
            raise VolgridError(f"it forecasts at most {longest} periods; lower max_horizon")
        given = torch.from_numpy(
            np.pad(contexts, ((0, 0), (length, 0)), constant_values=np.nan)[:, -length:, None]
        ).float()
        # The token of an unknown frequency, for the models that take one.
        token = torch.zeros(len(given), dtype=torch.long) if model.config.resolution_prefix_tuning else None
        outputs = model(past_values=given.nan_to_num(), past_observed_mask=given.isfinite(), freq_token=token)
        return np.asarray(outputs.prediction_outputs[:, :steps, 0])

    return predict
