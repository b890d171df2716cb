"""Import TensorFlow on one thread, so that results do not depend on the core count."""

import os

from volgrid.errors import VolgridError

USE_GPU = os.environ.get("VOLGRID_GPU") == "1"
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

__all__ = ["USE_XLA", "keras", "tf"]
