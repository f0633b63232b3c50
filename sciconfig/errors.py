"""The exceptions and the warning that sciconfig raises."""

import sys

__all__ = [
    "BackendUnavailableError",
    "ConfigError",
    "ConfigWarning",
    "InvalidValueError",
    "KernelMismatchError",
    "TooLateError",
    "UnsupportedError",
]


class ConfigError(ValueError):
    """A request was refused, and nothing was changed."""


class InvalidValueError(ConfigError):
    """The value, name or file makes no sense on any backend."""


class UnsupportedError(ConfigError):
    """The value makes sense, but this backend or machine cannot honour it."""


class TooLateError(ConfigError, RuntimeError):
    """The setting's deadline has passed."""

    def __str__(self) -> str:
        text, hint = super().__str__(), " In a notebook, restart the kernel first."
        return text + hint if "ipykernel" in sys.modules and hint not in text else text


class BackendUnavailableError(ConfigError, ImportError):
    """A framework or engine is missing, or its import breaks."""


class KernelMismatchError(ConfigError):
    """Under ``kernels = "verify"``, a kernel did not give what its plain function gives."""


class ConfigWarning(UserWarning):
    """The category of every warning from sciconfig."""
