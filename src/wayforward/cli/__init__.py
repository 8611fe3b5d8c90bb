"""The `wayforward` command. Each command imports what is heavy only when it runs, so that help is instant."""

from wayforward.cli.app import main

__all__ = ["main"]
