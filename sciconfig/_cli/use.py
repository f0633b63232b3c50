"""``sciconfig use``: save a default backend."""

from __future__ import annotations

import argparse
import os
import sys

from sciconfig._backends import registry
from sciconfig._cli import output
from sciconfig._runtime.state import runtime
from sciconfig._settings import files, saving
from sciconfig._settings.entries import Entry, Level
from sciconfig._util.imports import is_installed
from sciconfig.errors import ConfigError


def _project_path() -> str:
    """The file that the project reads, since a new one beside it would hide its settings."""
    found = files.project_file()
    return os.path.abspath(files.PROJECT_FILE) if found is None else found.path


def command(args: argparse.Namespace) -> int:
    name = Entry("backend", args.name, Level.FLAG, "NAME", "the command line").parsed().value
    path = _project_path() if args.project else files.user_path()
    if path is None:
        raise ConfigError(
            f"backend = {name!r} cannot be saved: this account has no home folder. "
            "Set HOME, or save it with --project."
        )
    saving.save_backend(path, name)
    output.Printer(sys.stdout).line(f"Saved backend = {name} in {path}")

    spec = registry.find(name)
    if not is_installed(spec.framework):
        output.warning(f"{name} is not installed, so runs will fail until `{spec.install}`.")
    try:
        with output.plain_warnings():
            winner = runtime.chosen_backend()
    except ConfigError as error:
        output.warning(f"Runs here will fail all the same: {error}")
        return 0
    if winner.value != name:
        output.warning(
            f"Runs here still use {winner.value} (from {winner.where}), which ranks higher. "
            "Change or remove that."
        )
    return 0
