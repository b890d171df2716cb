"""The choice between CPU and GPU for this process's networks.

The choice must be made before `runtime` imports TensorFlow, and cannot change afterwards.
"""

import os
import sys

from volgrid.core.errors import VolgridError

# The choice is kept in this environment variable, so that a plug-in can read it too. "1" means the GPU.
GPU_VARIABLE = "VOLGRID_GPU"


def wants_gpu() -> bool:
    return os.environ.get(GPU_VARIABLE) == "1"


def choose_device(gpu: bool) -> None:
    """Record the choice, or raise an error if TensorFlow has already started on the other device."""
    if "volgrid.models.networks.runtime" in sys.modules and gpu != wants_gpu():
        raise VolgridError(
            f"TensorFlow has started {'without' if gpu else 'on'} a GPU in this process, and cannot change; "
            f"start Python again for `gpu={gpu}`"
        )
    os.environ[GPU_VARIABLE] = str(int(gpu))
