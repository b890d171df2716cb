"""Tiny models with random weights, which let the tests of the model `foundation` run offline.

Each has the architecture of a real pretrained forecaster, and is saved to a folder in Hugging Face's format.
"""

import tempfile
from functools import cache

import pytest

# The sizes of the T5 Transformer inside every Chronos model.
T5_SIZES = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2, "pad_token_id": 0}
# The settings of Chronos-Bolt and Chronos-2, which read patches and forecast quantiles.
PATCH_CONFIG = {
    "context_length": 64,
    "input_patch_size": 8,
    "input_patch_stride": 8,
    "use_reg_token": True,
    "quantiles": [level / 10 for level in range(1, 10)],
}
# The settings of the first Chronos, which samples paths of tokens.
SAMPLING_CONFIG = {
    "tokenizer_class": "MeanScaleUniformBins",
    "tokenizer_kwargs": {"low_limit": -2.0, "high_limit": 2.0},
    "context_length": 64,
    "prediction_length": 8,
    "n_tokens": 16,
    "n_special_tokens": 2,
    "model_type": "seq2seq",
    "pad_token_id": 0,
    "eos_token_id": 1,
    "use_eos_token": True,
    "num_samples": 4,
    "temperature": 1.0,
    "top_k": 10,
    "top_p": 1.0,
}


@cache
def _saved_model(kind):
    """Return the temporary folder itself, so that the cache keeps it from being deleted."""
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    folder = tempfile.TemporaryDirectory()
    model = _build_model(kind)
    if kind == "mixer":  # Its random forecasts would otherwise vary as much as the series does.
        for weights in model.head.parameters():
            weights.data *= 0.1
    model.save_pretrained(folder.name)
    return folder


def tiny_pretrained(kind):
    """Return the path of a model of the kind "mixer", "bolt", "chronos2" or "t5". Without PyTorch, skip the test."""
    return _saved_model(kind).name


def _build_model(kind):
    if kind == "mixer":
        from tsfm_public.models.tinytimemixer import TinyTimeMixerConfig, TinyTimeMixerForPrediction

        sizes = {"context_length": 64, "prediction_length": 24, "patch_length": 8, "patch_stride": 8}
        return TinyTimeMixerForPrediction(TinyTimeMixerConfig(**sizes, d_model=4, num_layers=1, decoder_num_layers=1))
    from chronos.chronos2 import Chronos2CoreConfig, Chronos2Model
    from chronos.chronos_bolt import ChronosBoltModelForForecasting
    from transformers import T5Config, T5ForConditionalGeneration

    if kind == "t5":
        return T5ForConditionalGeneration(
            T5Config(**T5_SIZES, vocab_size=16, decoder_start_token_id=0, chronos_config=SAMPLING_CONFIG)
        )
    if kind == "bolt":
        chronos = {
            "chronos_config": PATCH_CONFIG | {"prediction_length": 8},
            "chronos_pipeline_class": "ChronosBoltPipeline",
        }
        return ChronosBoltModelForForecasting(T5Config(**T5_SIZES, **chronos, decoder_start_token_id=0))
    chronos = {"chronos_config": PATCH_CONFIG | {"output_patch_size": 8}, "chronos_pipeline_class": "Chronos2Pipeline"}
    return Chronos2Model(Chronos2CoreConfig(**T5_SIZES, **chronos))
