"""The commands. `app` declares their arguments."""

from volgrid.cli.app import main

__all__ = ["main"]
