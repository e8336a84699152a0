"""The `truefit` command."""

from truefit.cli.app import main

__all__ = ["main"]
