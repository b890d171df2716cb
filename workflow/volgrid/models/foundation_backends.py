"""Load and run the pretrained networks behind the model `foundation`: the Chronos family and the Tiny Time Mixer.

Their libraries are optional and slow to load, so each is imported only inside the function that needs it.
"""

import importlib.util
import logging
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from volgrid.core.arrays import Floats
from volgrid.core.errors import VolgridError

# The number of contexts (runs of past values) that go through the network at a time. It trades memory for speed.
BATCH_SIZE = 32
# The number of cached forecasts. It exceeds the origins of one fit, so that the next refit can reuse those it shares.
CACHED_FORECASTS = 6000
# Takes contexts of shape (origins, lookback), padded with NaN on the left, and a number of steps. Returns forecasts of
# shape (origins, steps).
Predict = Callable[[Floats, int], Floats]


class CachedForecaster:
    """A network that caches its latest forecasts, since each refit asks for most of them again."""

    def __init__(self, predict: Predict) -> None:
        self.predict = predict
        self.cache: dict[tuple[bytes, int], Floats] = {}

    def forecast(self, contexts: Floats, steps: int) -> Floats:
        """Return what `predict` gives. It runs on one thread, so that the result does not depend on the core count."""
        import torch

        keys = [(context.astype(np.float32).tobytes(), steps) for context in contexts]
        uncached = [row for row, key in enumerate(keys) if key not in self.cache]
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                for first in range(0, len(uncached), BATCH_SIZE):
                    batch = uncached[first : first + BATCH_SIZE]
                    self.cache |= zip([keys[row] for row in batch], self.predict(contexts[batch], steps), strict=True)
        finally:
            torch.set_num_threads(threads)
        forecasts = np.array([self.cache[key] for key in keys], dtype=float)
        self.cache = dict(list(self.cache.items())[-CACHED_FORECASTS:])
        return forecasts


@lru_cache(maxsize=2)
def load_forecaster(source: str, revision: str, *versions: str) -> CachedForecaster:
    """Load a model from a folder or a Hugging Face repository.

    `versions` are only part of the cache's key, so that changed files are loaded again.
    """
    if not all(map(importlib.util.find_spec, ("chronos", "tsfm_public"))):
        raise VolgridError('it needs further libraries; in volgrid\'s folder, run `pip install ".[foundation]"`')
    from transformers import PretrainedConfig

    try:
        config, _ = PretrainedConfig.get_config_dict(source, revision=revision)
    except OSError as error:
        raise VolgridError(f"{source} cannot be loaded: {str(error).splitlines()[0]}") from error
    if "chronos_config" in config:
        return CachedForecaster(_load_chronos(source, revision))
    if config.get("model_type") == "tinytimemixer":
        return CachedForecaster(_load_tiny_time_mixer(source, revision))
    raise VolgridError(f"{Path(source).name} is neither a Chronos model nor a Tiny Time Mixer")


def _load_chronos(source: str, revision: str) -> Predict:
    """Chronos forecasts a distribution, and the mean of its deciles is taken as the point forecast."""
    import torch
    from chronos import BaseChronosPipeline, ForecastType

    pipeline = BaseChronosPipeline.from_pretrained(source, revision=revision, dtype=torch.float32)

    def predict(contexts: Floats, steps: int) -> Floats:
        deciles_by_origin, _ = pipeline.predict_quantiles(list(torch.from_numpy(contexts).float()), steps)
        return np.array([deciles.mean(-1).ravel().numpy() for deciles in deciles_by_origin])

    def predict_seeded(context: Floats, steps: int) -> Floats:
        with torch.random.fork_rng([]):
            torch.manual_seed(0)
            return predict(context[None], steps)[0]

    if pipeline.forecast_type == ForecastType.SAMPLES:
        # The first Chronos models draw random paths. Each origin is run alone from the same seed, so that its forecast
        # does not depend on the others in its batch.
        return lambda contexts, steps: np.array([predict_seeded(context, steps) for context in contexts])
    return predict


def _load_tiny_time_mixer(source: str, revision: str) -> Predict:
    import torch

    # If the root logger has no handler, this import adds one, and the user's whole program then logs every request.
    null_handler = logging.NullHandler()
    logging.root.addHandler(null_handler)
    from tsfm_public.models.tinytimemixer import TinyTimeMixerForPrediction

    logging.root.removeHandler(null_handler)
    model: Any = TinyTimeMixerForPrediction.from_pretrained(source, revision=revision)
    context_length, max_steps = model.config.context_length, model.config.prediction_length

    def predict(contexts: Floats, steps: int) -> Floats:
        if steps > max_steps:
            raise VolgridError(f"it forecasts at most {max_steps} periods; lower max_horizon")
        # The model takes contexts of exactly its own length, with a last axis for the channels.
        padded = np.pad(contexts, ((0, 0), (context_length, 0)), constant_values=np.nan)
        inputs = torch.from_numpy(padded[:, -context_length:, None]).float()
        # Some models take a token for the series' frequency, and 0 stands for an unknown one.
        token = torch.zeros(len(inputs), dtype=torch.long) if model.config.resolution_prefix_tuning else None
        outputs = model(past_values=inputs.nan_to_num(), past_observed_mask=inputs.isfinite(), freq_token=token)
        return np.asarray(outputs.prediction_outputs[:, :steps, 0])

    return predict
