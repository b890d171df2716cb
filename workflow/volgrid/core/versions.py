"""The installed versions of libraries."""

from functools import cache
from importlib import metadata

# The names under which a module may be installed, where they differ from its own.
DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "tensorflow": ("tensorflow", "tensorflow-cpu"), "yaml": ("pyyaml",)}


@cache
def library_version(module: str) -> str:
    for name in DISTRIBUTIONS.get(module, (module,)):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return ""
