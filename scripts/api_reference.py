"""The API reference as Markdown, from the docstring of each public name that is not an op."""

import inspect
import re
import textwrap
from importlib import import_module

from sciconfig._ops import op_table

MODULES = (
    "sciconfig",
    "sciconfig.random",
    "sciconfig.optim",
    "sciconfig.solvers",
    "sciconfig.parallel",
    "sciconfig.kernels",
    "sciconfig.backend",
    "sciconfig.integrations.deepxde",
    "sciconfig.extend",
    "sciconfig.testing",
)
INTRODUCTION = """\
<!-- Written by scripts/generate from the docstrings. -->
# API reference

This page has every public function and class, apart from the ops, which are in the
[op reference](reference.md). The settings' attributes, such as `sc.random_seed`, are under
[Configuration](configuration.md#settings). The examples assume `import sciconfig as sc` and
`from sciconfig import xp`."""


def paragraph(text):
    """A part of a Google-style docstring as Markdown."""
    title, _, rest = text.partition("\n")
    if title in ("Example:", "Examples:"):
        return paragraph(rest)
    if text.lstrip().startswith(">>>"):
        return f"```pycon\n{textwrap.dedent(text)}\n```"
    if re.fullmatch(r"\w+:", title):
        entries = re.split(r"\n(?=\S)", textwrap.dedent(rest))
        if title in ("Returns:", "Yields:"):
            return f"**{title}** {paragraph(' '.join(rest.split()))}"
        named = (re.sub(r"^([\w*., ]+):", r"``\1``:", " ".join(each.split())) for each in entries)
        return f"**{title}**\n\n" + "\n".join(f"- {paragraph(each)}" for each in named)
    return re.sub(r"::$", ":", text.replace("``", "`"))


def markdown(docstring):
    return [paragraph(part) for part in re.split(r"\n\n+", inspect.cleandoc(docstring or ""))]


def signature(name, value):
    if not inspect.isfunction(value):
        return f"class {name}" if inspect.isclass(value) else name
    parameters = inspect.signature(value).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return name + re.sub(r"<[^>]*>", "...", str(bare))


def entry(name, value):
    parts = [f"### `{name}`", f"```text\n{signature(name, value)}\n```", *markdown(value.__doc__)]
    members = vars(value).items() if inspect.isclass(value) else ()
    for key, member in members:
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        if inspect.isfunction(function) and function.__doc__ and not key.startswith("_"):
            parts += [f"#### `{name}.{key}`", *markdown(function.__doc__)]
    return parts


def api_reference():
    parts = [INTRODUCTION]
    for path in MODULES:
        module = import_module(path)
        parts += [f"## `{path}`", *markdown(module.__doc__)]
        for name in sorted(module.__all__, key=str.lower):
            if f"{path.partition('.')[2]}.{name}" in op_table.EXPORTS:
                continue
            # The dtypes and handles of sciconfig.backend would load a framework.
            value = vars(module).get(name) if path == "sciconfig.backend" else getattr(module, name)
            if inspect.isfunction(value) or inspect.isclass(value):
                parts += entry(name, value)
    return "\n\n".join(filter(None, parts)) + "\n"
