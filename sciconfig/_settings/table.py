"""The one table. Keywords, variables, file keys, flags and the docs all derive from it."""

from __future__ import annotations

from typing import Any, NamedTuple

from sciconfig._settings import parsers
from sciconfig._settings.backend_names import parse_backend
from sciconfig._settings.device_grammar import parse_devices
from sciconfig._settings.memory_grammar import parse_memory
from sciconfig._settings.parsers import boolean, choice, integer, optional
from sciconfig._util.messages import show, suggest
from sciconfig.errors import InvalidValueError


class Setting(NamedTuple):
    name: str
    #: Gives a plain value that survives JSON, and a trip through ``str`` and the parser.
    parse: parsers.Parser
    help: str
    values: str
    #: What holds when nothing sets it, in words.
    unset: str
    default: Any = None
    #: The moment after which it cannot change, in words.
    deadline: str | None = None
    #: Whether it is refused on a backend that has no control for it.
    controlled: bool = True
    #: A value that holds on any backend that has no control for it.
    neutral: Any = None
    #: Whether a trace freezes it, so that it belongs in the key of a jit cache.
    traced: bool = False
    #: Whether it is a path. In a file, a relative one counts from that file's folder.
    is_path: bool = False
    #: Other variables for it, strongest first. All rank below ``SCICONFIG_<NAME>``.
    other_variables: tuple[str, ...] = ()

    @property
    def variable(self) -> str:
        return f"SCICONFIG_{self.name.upper()}"

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"


_threads = optional(integer("a thread count", 0, 65536, "a count up to 65536, or 0 for automatic"))

# In the order in which they are applied: hardware first, since later rows may start a device.
_ROWS = (
    Setting(
        "backend",
        parse_backend,
        "the framework that computes",
        "numpy, pytorch, jax, tensorflow, tensorflow.compat.v1, paddle",
        "detected",
        deadline="first use of the backend or its name",
        controlled=False,
        other_variables=("DDE_BACKEND", "DDEBACKEND"),
    ),
    Setting(
        "parallel_engine",
        choice("an engine", "auto", "mpi", "horovod", "torch", "none", mpi4py="mpi", hvd="horovod"),
        "what carries data between ranks",
        "auto, mpi, horovod, torch, none",
        "auto",
        default="auto",
        deadline="first collective",
        controlled=False,
    ),
    Setting(
        "devices",
        parse_devices,
        "the GPUs that the process may use",
        "cpu, none, auto, auto:N, all, gpu, mps, or GPU ids",
        "as inherited",
        deadline="first device use",
    ),
    Setting(
        "gpu_memory",
        optional(parse_memory),
        "a cap on the memory of each GPU",
        "a fraction, a size, or id:size pairs",
        "no limit",
        deadline="first device use",
    ),
    Setting(
        "gpu_preallocate",
        optional(boolean),
        "take GPU memory at the start, not as it is needed",
        "true, false",
        "the framework's",
        deadline="first device use",
        neutral=False,
    ),
    Setting(
        "intra_op_threads",
        _threads,
        "CPU threads within one op, BLAS included",
        "a count; 0 is automatic",
        "the framework's",
        deadline="by framework",
        neutral=0,
    ),
    Setting(
        "inter_op_threads",
        _threads,
        "CPU threads that run separate ops side by side",
        "a count; 0 is automatic",
        "the framework's",
        deadline="by framework",
        neutral=0,
    ),
    Setting(
        "default_float",
        parsers.float_type,
        "the type of new tensors and layers",
        ", ".join(parsers.FLOATS),
        "float32, unless the program changed the framework's",
        default="float32",
        neutral="float32",
        traced=True,
    ),
    Setting(
        "tf32",
        optional(boolean),
        "let a GPU multiply float32 with ten mantissa bits",
        "true, false",
        "false, unless the program changed the framework's",
        default=False,
        neutral=False,
        traced=True,
    ),
    Setting(
        "xla_jit",
        optional(boolean),
        "compile jit functions with XLA",
        "true, false",
        "on for JAX, and for TensorFlow with a GPU and no Horovod",
        neutral=False,
        traced=True,
    ),
    Setting(
        "torch_compile",
        boolean,
        "compile jit functions with torch.compile",
        "true, false",
        "false",
        default=False,
        neutral=False,
        traced=True,
    ),
    Setting(
        "compile_cache",
        optional(parsers.folder),
        "a folder that keeps compiled steps for later runs",
        "a path",
        "the framework's",
        is_path=True,
    ),
    Setting(
        "check_nans",
        boolean,
        "raise at the first op that makes a NaN or an infinity",
        "true, false",
        "false",
        default=False,
        neutral=False,
        traced=True,
    ),
    Setting(
        "deterministic",
        parsers.determinism,
        "use the framework's deterministic ops",
        "true, false, auto",
        "auto: on once seeded",
        default="auto",
        neutral="off",
        traced=True,
    ),
    Setting(
        "random_seed",
        optional(integer("a seed", 0, 2**32 - 1, "an integer from 0 to 2**32 - 1, or None")),
        "the seed of every random generator",
        "0 to 2**32 - 1",
        "fresh entropy",
        controlled=False,
    ),
    Setting(
        "autodiff",
        choice("a differentiation mode", "reverse", "forward"),
        "the mode of jacobian, hessian and laplacian",
        "reverse, forward",
        "reverse",
        default="reverse",
        controlled=False,
        traced=True,
    ),
    Setting(
        "parallel_scaling",
        optional(choice("a scaling mode", "weak", "strong")),
        "whether each rank samples n points, or all ranks share n",
        "weak, strong",
        "weak with several ranks",
        controlled=False,
    ),
    Setting(
        "kernels",
        parsers.kernel_mode,
        "run generated kernels, registered ones too, or check them first",
        "auto, off, on, verify",
        "auto",
        default="auto",
        controlled=False,
        traced=True,
        other_variables=("ENABLE_DI_HPC",),
    ),
    Setting(
        "kernel_cache_size",
        integer("a cache size", 1, 2**31, "a count of 1 or more"),
        "kernels kept for each function",
        "a count",
        "3",
        default=3,
        controlled=False,
    ),
    Setting(
        "deepxde_one_pass",
        boolean,
        "serve DeepXDE's derivatives from one pass where that is faster",
        "true, false",
        "true",
        default=True,
        controlled=False,
    ),
)

SETTINGS = {row.name: row for row in _ROWS}
WITH_DEADLINE = tuple(row.name for row in _ROWS if row.deadline)


def lookup(name: str, where: str) -> Setting:
    """The row for a keyword or a file's key."""
    if name not in SETTINGS:
        raise InvalidValueError(
            f"{show(name)} (from {where}) is not a setting. {suggest(name, SETTINGS)}"
            f"Choices: {', '.join(SETTINGS)}."
        )
    return SETTINGS[name]
