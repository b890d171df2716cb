"""Whether the networks of this process train on a GPU, which must be settled before TensorFlow starts."""

import os
import sys

from volgrid.core.errors import VolgridError

# It is in the environment, so that a plug-in can read it too.
GPU_VARIABLE = "VOLGRID_GPU"


def wants_gpu() -> bool:
    return os.environ.get(GPU_VARIABLE) == "1"


def choose_device(gpu: bool) -> None:
    if "volgrid.models.networks.runtime" in sys.modules and gpu != wants_gpu():
        raise VolgridError(
            f"TensorFlow has started {'without' if gpu else 'on'} a GPU in this process, and cannot change; "
            f"start Python again for `gpu={gpu}`"
        )
    os.environ[GPU_VARIABLE] = str(int(gpu))
