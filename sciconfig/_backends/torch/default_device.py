"""Where our tensors are created on PyTorch."""

from __future__ import annotations

from typing import NamedTuple

from sciconfig._util.messages import warn_once
from sciconfig.errors import UnsupportedError


class DeviceChoice(NamedTuple):
    name: str
    #: True if the CPU would do.
    is_optional: bool = False


chosen: DeviceChoice | None = None
#: None leaves it to torch's own default. After a choice it is worked out at its first use, since
#: only CUDA can say whether a GPU works, and asking ends the choice of GPUs.
device: str | None = None


def choose(choice: DeviceChoice | None) -> None:
    global chosen
    chosen = choice
    globals().pop("device", None)


def make_current() -> None:
    """So that a bare "cuda" in the program means the chosen GPU."""
    import torch

    if chosen is not None and chosen.name.startswith("cuda"):
        torch.cuda.set_device(chosen.name)


def _usable(choice: DeviceChoice) -> str | None:
    import torch

    if not choice.name.startswith("cuda") or torch.cuda.is_available():
        return choice.name
    problem = (
        f"The GPU {choice.name} was chosen, but PyTorch {torch.__version__} cannot start CUDA, as "
        "with a driver that is too old for it. Install a build that fits the driver, or set "
        "devices = 'cpu'."
    )
    if not choice.is_optional:
        raise UnsupportedError(problem)
    warn_once("unusable GPU", f"{problem} Carrying on with the CPU.")
    return None


def __getattr__(name: str) -> str | None:
    global device
    if name != "device":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    device = None if chosen is None else _usable(chosen)
    return device
