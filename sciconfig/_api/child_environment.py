"""The environment for a child process that is to match this one."""

from __future__ import annotations

import os

from sciconfig._hardware import launcher
from sciconfig._runtime.plan import Plan
from sciconfig._runtime.state import runtime
from sciconfig._settings.entries import Level
from sciconfig._settings.memory_grammar import pairs_text
from sciconfig._settings.sources import FILE_VARIABLE, read_variables
from sciconfig._settings.table import SETTINGS


def to_environ() -> dict[str, str]:
    """The variables to add to a child's environment. An empty one unsets what it would inherit.

    The child is one process, on the GPUs that this one sees. This loads no framework. Workers of
    multiprocessing and joblib get the settings without it.

    Returns:
        The variables by name, for ``env={**os.environ, **to_environ()}``.

    Raises:
        ConfigError: If a variable or a file holds a value that makes no sense.

    Example:
        >>> sc.set_random_seed(7)
        >>> sc.to_environ()["SCICONFIG_RANDOM_SEED"]
        '7'
    """
    # A program may put the result in its own environment, which must not change its settings.
    sources = runtime.pin()
    spec, plan = runtime.backend(), runtime.preview()
    lower = {
        e.name for e in (*sources.entries(spec), *runtime.stated.values()) if e.level <= Level.FILE
    }
    variables = {variable: "" for variable, _ in read_variables().values()}
    for name, entry in plan.entries.items():
        if entry.value is not None or (name in lower and name != "devices"):
            variables[SETTINGS[name].variable] = entry.text
    for name in ("DDE_BACKEND", "DDEBACKEND"):
        variables[name] = spec.name
    if FILE_VARIABLE in sources.variables:  # The child may start in another folder.
        variables[FILE_VARIABLE] = sources.files[-1].path
    if "intra_op_threads" in plan.implied:
        variables[SETTINGS["intra_op_threads"].variable] = str(plan.targets["intra_op_threads"])
    if "random_seed" in plan.targets and "deterministic" not in plan.targets:
        variables[SETTINGS["deterministic"].variable] = "false"  # The seed was only drawn.
    if runtime.loaded and "default_float" not in plan.entries and runtime.float_name() != "float32":
        variables[SETTINGS["default_float"].variable] = runtime.float_name()
    variables.update(_hardware(plan, must_override="devices" in lower))
    variables.update({name: "" for name in launcher.VARIABLES if name in os.environ})
    return variables


def within_our_mask(plan: Plan) -> dict[str, str | None]:
    """A child counts ids within the mask that it gets from us, so ours would be wrong there."""
    # "all" keeps the whole of that mask, and has PyTorch put tensors on it as it does here.
    gpus, without_ids = plan.targets["devices"], "mps" if plan.value("devices") == "mps" else "cpu"
    request = "auto" if gpus.is_optional else "all" if gpus.ids else without_ids
    values: dict[str, str | None] = {"devices": request}
    if ":" in str(plan.value("gpu_memory")):
        sizes = {i: size for i, size in enumerate(plan.targets["gpu_memory"].given) if size}
        values["gpu_memory"] = pairs_text(sizes) or None
    return values


def _hardware(plan: Plan, must_override: bool) -> dict[str, str]:
    gpus = plan.targets.get("devices")
    if gpus is None:
        return {}
    texts = {name: value or "none" for name, value in within_our_mask(plan).items()}
    if texts["devices"] == "cpu" and not must_override:
        texts["devices"] = ""
    return {**dict(gpus.variables), **{SETTINGS[name].variable: t for name, t in texts.items()}}
