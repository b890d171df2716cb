"""The model `foundation`: a pretrained forecaster of any time series, applied to the log variance.

It is never trained here. A fit only estimates the factors that turn exp(log forecast) into a mean. This module holds
the settings and prepares the inputs; `foundation_backends` loads and runs the PyTorch models.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from volgrid.core.arrays import Floats, Ints
from volgrid.models.base import Fit, History, Model, mean_correction, round_to_step
from volgrid.models.foundation_backends import load_forecaster
from volgrid.models.input_names import PRETRAINING, core_columns
from volgrid.models.setting_types import RefitEvery

# The correction to a mean uses at most this many of a window's last origins, since each runs the network.
MAX_CORRECTION_ORIGINS = 5000
# An origin needs this many earlier periods, about a quarter, as the network's context.
WARMUP_PERIODS = 63
# The network's inputs are rounded to this; `round_to_step` says why.
LOG_VARIANCE_ROUNDING = 2.0**-14
# A new version of one of these libraries reruns the model.
LIBRARIES = ("chronos-forecasting", "granite-tsfm", "torch", "transformers")


class Foundation(Model):
    """A pretrained Chronos or Tiny Time Mixer, corrected to a mean. Its training may have covered the test period.

        forecast[t+h] = correction[h] exp(m + network(y - m)[h])

    y are the last `lookback` log variances, and m is their mean. Subtracting it makes the variance's units irrelevant.
    """

    family = "foundation"
    cold_start_every = 1
    trains_network = True
    has_path = True

    refit_every: RefitEvery = 252
    repository: str = Field(
        default="ibm-granite/granite-timeseries-ttm-r2",
        pattern=r"^[\w.-]+/[\w.-]+$",
        description="Its name on Hugging Face.",
    )
    revision: str = Field(default="main", description="The branch or commit there. A commit keeps a study repeatable.")
    path: str | None = Field(default=None, description="A folder with the model, in place of `repository`.")
    lookback: int = Field(
        default=512, ge=16, le=8192, description="The most periods that it is shown, within its own limit."
    )

    @model_validator(mode="after")
    def _check_folder(self) -> Self:
        if self.path and not Path(self.path, "config.json").is_file():
            raise ValueError(f"{self.path} has no config.json; `path` is a model's folder, relative to the study file")
        return self

    @property
    def warmup(self) -> int:
        return WARMUP_PERIODS

    def columns(self, available: Sequence[str]) -> list[str]:
        return core_columns(available)

    def stated_inputs(self, columns: Iterable[str]) -> list[str]:
        return ["variance", PRETRAINING]

    def dependency_versions(self) -> list[str]:
        versions = [installed.version for name in LIBRARIES for installed in metadata.distributions(name=name)]
        # Weights can be too large to hash on every run, so a file is known by its size and time.
        files = sorted(Path(self.path).glob("*.*")) if self.path else []
        stamps = [f"{file.name} {file.stat().st_size} {file.stat().st_mtime_ns}" for file in files]
        return [*versions, *stamps, self.commit]

    @property
    def commit(self) -> str:
        """The commit that `revision` names at present, since a branch moves when the repository changes."""
        return self.revision if self.path else _resolve_commit(self.repository, self.revision)

    def fit(self, history: History, previous: Fit | None) -> Fit:
        """Estimate the correction of each step, which is the fit's whole state."""
        origins = np.arange(self.warmup, len(history))[-MAX_CORRECTION_ORIGINS:]
        uncorrected = self.forecast(Fit(state=1.0), history, origins)
        return Fit(mean_correction(history, origins, uncorrected))

    def forecast(self, fit: Fit, history: History, origins: Ints) -> Floats:
        forecaster = load_forecaster(self.path or self.repository, self.commit, *self.dependency_versions())
        contexts = [history.log_variance[max(origin + 1 - self.lookback, 0) : origin + 1] for origin in origins]
        centres = np.array([context.mean() for context in contexts])
        # A context that is shorter than the lookback is padded with NaN on the left.
        inputs = np.full((len(origins), self.lookback), np.nan)
        for row, context, centre in zip(inputs, contexts, centres, strict=True):
            row[-len(context) :] = round_to_step(context - centre, LOG_VARIANCE_ROUNDING)
        return np.exp(centres[:, None] + forecaster.forecast(inputs, history.max_horizon)) * fit.state


@cache
def _resolve_commit(repository: str, revision: str) -> str:
    """Return the commit that a revision names on Hugging Face or, offline, the last downloaded commit."""
    try:
        from huggingface_hub import hf_hub_download

        # The hub keeps each download in a folder that is named for its commit.
        return Path(hf_hub_download(repository, "config.json", revision=revision)).parent.name
    except (ImportError, OSError, ValueError):  # Loading the model then fails too, and says why.
        return revision
