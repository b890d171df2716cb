"""The command line. `app` declares the commands and their arguments, and each has a module that does its work."""

from volgrid.cli.app import main

__all__ = ["main"]
