"""Look up the installed version of a library without importing it, for cache keys and the record of provenance."""

from functools import cache
from importlib import metadata

# The distributions (the names given to pip) that can supply a module, where they differ from the module's name.
DISTRIBUTIONS = {"sklearn": ("scikit-learn",), "tensorflow": ("tensorflow", "tensorflow-cpu"), "yaml": ("pyyaml",)}


@cache
def library_version(module: str) -> str:
    """Return the version of the library that is imported as `module`, or "" if it is not installed."""
    for name in DISTRIBUTIONS.get(module, (module,)):
        for distribution in metadata.distributions(name=name):
            return distribution.version
    return ""
