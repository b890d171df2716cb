"""Import and configure TensorFlow and Keras. The other modules take `tf` and `keras` from here.

TensorFlow reads its environment variables when it is imported, so they are set first. It runs on one thread, so that
results do not depend on the core count, and on the CPU or GPU as `choose_device` decided before this import.
"""

import os
import random
from collections.abc import Iterator
from contextlib import contextmanager

from volgrid.core.errors import VolgridError
from volgrid.models.networks.device import wants_gpu

USE_GPU = wants_gpu()
# A GPU gives repeatable results only with TensorFlow's op determinism, under which Keras does not use the XLA compiler.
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
    """Seed Python's random generator, from which Keras draws each layer's seed, and restore its state afterwards."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)
