"""A command-line flag for every setting, and options that depend on other options."""

from __future__ import annotations

import argparse
import functools
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from sciconfig._api.argv import normalize_flags
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Entry, Level, from_code
from sciconfig._settings.parsers import fold
from sciconfig._settings.table import SETTINGS, Setting
from sciconfig.errors import ConfigError

Predicate = Callable[[Any], object]


def _entry(setting: Setting, value: Any) -> Entry:
    return Entry(setting.name, value, Level.FLAG, setting.flag, setting.flag).parsed()


def _is_switch(setting: Setting) -> bool:
    return setting.values.startswith("true, false")


def _converter(setting: Setting) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            value = _entry(setting, text).value
        except ConfigError as error:
            hint = f" Before a positional argument, write {setting.flag}=true." * _is_switch(
                setting
            )
            raise argparse.ArgumentTypeError(f"{error}{hint}") from None
        return "none" if value is None else value  # None stands for a flag that was not given.

    return convert


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Give a parser a flag for each setting. ``configure_from_args`` applies them.

    Args:
        parser: Any parser from ``argparse``.

    Raises:
        argparse.ArgumentError: If the parser already has one of these flags.

    Example:
        >>> import argparse
        >>> parser = argparse.ArgumentParser()
        >>> sc.add_arguments(parser)
        >>> sc.configure_from_args(parser.parse_args(["--default-float", "float64"]))
        >>> sc.default_float()
        'float64'
    """
    normalize_flags(parser)
    group = parser.add_argument_group(
        "runtime settings", "A BOOL flag alone means true, and --no-NAME means false."
    )
    for row in SETTINGS.values():
        # With a default, a subcommand's parser would erase what the main parser found.
        common: dict[str, Any] = {"dest": row.name, "default": argparse.SUPPRESS}
        shape: dict[str, Any] = {"metavar": row.name.rpartition("_")[2].upper()}
        if _is_switch(row):
            shape = {"metavar": "BOOL", "nargs": "?", "const": True}
            negation = row.flag.replace("--", "--no-")
            group.add_argument(negation, action="store_false", help=argparse.SUPPRESS, **common)
        text = f"{row.help} ({row.values})"
        group.add_argument(row.flag, type=_converter(row), help=text, **common, **shape)


def flag_entries(args: argparse.Namespace | Mapping[Any, Any]) -> list[Entry]:
    """Parse the settings that were given as flags.

    Args:
        args: As for ``configure_from_args``.

    Returns:
        An entry for each, with its ``name`` and ``value``.
    """
    if isinstance(args, Mapping):
        keys = {fold(key): key for key in args if isinstance(key, str)}
        given = {name: args[keys[name]] for name in SETTINGS if name in keys}
    else:
        given = {name: getattr(args, name, None) for name in SETTINGS}
    return [_entry(SETTINGS[name], value) for name, value in given.items() if value is not None]


def configure_from_args(args: argparse.Namespace | Mapping[Any, Any]) -> None:
    """Apply settings that were given on a command line, all or none.

    Args:
        args: What a parser with ``add_arguments`` gave, or a mapping, such as click's keywords or
            Hydra's configuration. None means "not given". Other names are left alone.

    Raises:
        ConfigError: As ``configure`` does.

    Example:
        >>> sc.configure_from_args({"random_seed": 7, "epochs": 100})
        >>> sc.random_seed
        7
    """
    runtime.write(flag_entries(args))


class _Conditional(NamedTuple):
    action: argparse.Action
    when: Predicate
    is_required: bool


class _Watched:
    """A view of the namespace that notes what a predicate reads, to say why it was false."""

    def __init__(self, args: argparse.Namespace) -> None:
        self._args = args
        self._read: dict[str, Any] = {}

    def __getattr__(self, name: str) -> Any:
        return self._read.setdefault(name, getattr(self._args, name))


class _Parse:
    """One parse of a command line, across the parsers of its subcommands."""

    def __init__(self) -> None:
        self.parsers: dict[ArgumentParser, None] = {}
        self.given: set[argparse.Action] = set()


_parse: ContextVar[_Parse | None] = ContextVar("parse", default=None)


def _note_when_given(action: argparse.Action) -> None:
    """The namespace cannot tell: an option may be given with its default value."""
    kind = type(action)

    def call(action: argparse.Action, *args: Any, **kwargs: Any) -> None:
        parse = _parse.get()
        if parse is not None:
            parse.given.add(action)
        kind.__call__(action, *args, **kwargs)

    action.__class__ = type(kind.__name__, (kind,), {"__call__": call})


def _applying(method: Callable[..., Any]) -> Any:
    """The parse methods call one another, so only the outermost call applies the flags."""

    @functools.wraps(method)
    def parse_and_apply(parser: ArgumentParser, *args: Any, **kwargs: Any) -> Any:
        outer = _parse.get()
        parse = outer or _Parse()
        parse.parsers[parser] = None
        token = _parse.set(parse)
        try:
            result = method(parser, *args, **kwargs)
        finally:
            _parse.reset(token)
        if outer is None:
            parser._finish(parse, result[0] if isinstance(result, tuple) else result)
        return result

    return parse_and_apply


class ArgumentParser(argparse.ArgumentParser):
    """A parser with a flag for each setting, which applies them as it parses.

    Args:
        *args: As for ``argparse.ArgumentParser``.
        devices: The script's default for the ``devices`` setting. None leaves them as inherited.
        gpu_pre_allocate: The script's default for the ``gpu_memory`` fraction.
        **kwargs: As for ``argparse.ArgumentParser``.
    """

    def __init__(
        self, *args: Any, devices: Any = None, gpu_pre_allocate: float | None = None, **kwargs: Any
    ) -> None:
        defaults = {"devices": devices, "gpu_memory": gpu_pre_allocate}
        given = {name: value for name, value in defaults.items() if value is not None}
        self._default_entries = from_code(given, "ArgumentParser", Level.DEFAULT)
        self._conditionals: list[_Conditional] = []
        self._flags: list[argparse.Action] = []
        super().__init__(*args, **kwargs)
        for parent in kwargs.get("parents", ()):
            self._conditionals += getattr(parent, "_conditionals", ())
            self._default_entries[:0] = getattr(parent, "_default_entries", ())
            self._flags += getattr(parent, "_flags", ())
        normalize_flags(self)
        if not self._flags:
            known = len(self._actions)
            add_arguments(self)
            self._flags = self._actions[known:]
            for action in self._flags:
                _note_when_given(action)

    def add_argument(self, *args: Any, when: Predicate | None = None, **kwargs: Any) -> Any:
        """Add an argument, which may depend on the others.

        Args:
            *args: As in ``argparse``.
            when: The option applies only if ``when(args)`` is true. Where it does not, its value
                is None, and giving it is an error.
            **kwargs: As in ``argparse``.

        Returns:
            The ``argparse.Action``.
        """
        return self._add(super().add_argument, *args, when=when, **kwargs)

    def add_argument_group(self, *args: Any, **kwargs: Any) -> Any:
        return self._with_when(super().add_argument_group(*args, **kwargs))

    def add_mutually_exclusive_group(self, **kwargs: Any) -> Any:
        return self._with_when(super().add_mutually_exclusive_group(**kwargs))

    def _with_when(self, group: Any) -> Any:
        group.add_argument = functools.partial(self._add, group.add_argument)
        return group

    def _add(
        self, add: Callable[..., Any], *args: Any, when: Predicate | None = None, **kwargs: Any
    ) -> Any:
        action = add(*args, **kwargs)
        if when is not None:
            if not action.option_strings:
                raise TypeError(f"when= needs an option, and {action.dest!r} is positional.")
            self._conditionals.append(_Conditional(action, when, action.required))
            action.required = False
            _note_when_given(action)
        return action

    parse_args = _applying(argparse.ArgumentParser.parse_args)
    parse_known_args = _applying(argparse.ArgumentParser.parse_known_args)
    parse_intermixed_args = _applying(argparse.ArgumentParser.parse_intermixed_args)
    parse_known_intermixed_args = _applying(argparse.ArgumentParser.parse_known_intermixed_args)

    def _finish(self, parse: _Parse, args: argparse.Namespace) -> None:
        flags = {action for parser in parse.parsers for action in parser._flags}
        theirs = {a.dest for parser in parse.parsers for a in parser._actions if a not in flags}
        given = {action.dest for action in flags & parse.given}
        values = {name: getattr(args, name, None) for name in SETTINGS}
        # What set_defaults() put there is the script's wish, which the user's sources beat.
        wishes = {k: v for k, v in values.items() if v is not None and k not in given | theirs}
        vars(args).update(values)
        applying: dict[str, bool] = {}
        for parser in parse.parsers:
            for option in parser._conditionals:
                applies = parser._applies(option, option.action in parse.given, args)
                applying[option.action.dest] = applies or applying.get(option.action.dest, False)
                if not applying[option.action.dest] and parser._is_last_for_its_dest(option):
                    setattr(args, option.action.dest, None)
        try:
            entries = [entry for parser in parse.parsers for entry in parser._default_entries]
            entries += from_code(wishes, "parse_args", Level.DEFAULT)
            chosen = [_entry(SETTINGS[name], values[name]) for name in given]
            runtime.write([*entries, *chosen])
        except ConfigError as error:
            self.error(str(error))
        vars(args).update({entry.name: entry.value for entry in chosen})

    def _is_last_for_its_dest(self, option: _Conditional) -> bool:
        """Several options may fill one name, and it is blanked only if none of them applies."""
        sharing = [action for action in self._actions if action.dest == option.action.dest]
        conditional = [each.action for each in self._conditionals]
        return sharing[-1] is option.action and all(action in conditional for action in sharing)

    def _applies(self, conditional: _Conditional, is_given: bool, args: argparse.Namespace) -> bool:
        watched = _Watched(args)
        applies = bool(conditional.when(watched))
        flags = {a.dest: a.option_strings[-1] for a in self._actions if a.option_strings}
        facts = [f"{flags.get(name, name)} is {value!r}" for name, value in watched._read.items()]
        option, why = conditional.action.option_strings[-1], " and ".join(facts) or "as given"
        if is_given and not applies:
            self.error(f"{option} does not apply when {why}. Leave it out, or change that.")
        if conditional.is_required and applies and not is_given:
            self.error(f"{option} is required when {why}.")
        return applies
