"""The files that ship beside the library: the workflow, the bundled studies and the papers' figures."""

from pathlib import Path

VERSION = "0.5.0"
PACKAGE = Path(__file__).parent


def bundled(relative: str) -> Path:
    """A wheel keeps these under `bundle/`, in the layout of the checkout."""
    root = PACKAGE / "bundle"
    return (root if root.is_dir() else PACKAGE.parents[1]) / relative
