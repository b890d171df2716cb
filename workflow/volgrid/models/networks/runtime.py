"""Import TensorFlow on one thread, so that results do not depend on the core count."""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager

from volgrid.core.errors import VolgridError
from volgrid.models.networks.device import wants_gpu

USE_GPU = wants_gpu()
# A GPU needs op determinism for repeatable results, and Keras does not use XLA under it (`model_supports_jit`).
USE_XLA = not USE_GPU

os.environ.update(KERAS_BACKEND="tensorflow", TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# Without this a job claims all of a GPU's memory, and a second job on the same card fails.
os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"

import keras  # noqa: E402
import tensorflow as tf  # noqa: E402

if not USE_GPU:
    tf.config.set_visible_devices([], "GPU")
elif not tf.config.list_physical_devices("GPU"):
    raise VolgridError("the study sets `gpu: true`, but TensorFlow sees no GPU; see docs/cluster.md")
else:
    tf.config.experimental.enable_op_determinism()

__all__ = ["USE_XLA", "keras", "seeded", "tf"]


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws each layer's seed from Python's generator, which is given back to the caller as it was."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
