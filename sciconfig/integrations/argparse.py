"""A command-line flag for every setting, and options that depend on other options."""

from sciconfig._api.flags import ArgumentParser, add_arguments, configure_from_args, flag_entries

__all__ = ["ArgumentParser", "add_arguments", "configure_from_args", "flag_entries"]
