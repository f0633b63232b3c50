# Written by scripts/generate from the op table.
from collections.abc import Sequence
from sciconfig._backends.contract.primitives import Tensor
from sciconfig._ops.operands import Dtype, Operand
from sciconfig._ops.shapes import Axes
from sciconfig._ops.fft import Norm
from sciconfig._ops.creation import DeviceLike

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

def fft(x: Operand, /, *, n: int | None=None, axis: int=-1, norm: Norm='backward') -> Tensor:
    """The Fourier transform along an axis.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The length of the signal, to which it is cut or padded with zeros.
        axis: The axis or axes to act on. A negative one counts from the end.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def fftfreq(n: int, /, *, d: Operand=1.0, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """The frequency of each entry of ``fft``.

    Args:
        n: The length of the signal.
        d: The distance between samples.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def fftn(x: Operand, /, *, s: Sequence[int] | None=None, axes: Sequence[int] | None=None, norm: Norm='backward') -> Tensor:
    """The Fourier transform along several axes.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        s: The length of the signal along each of the axes. -1 keeps a length.
        axes: The axes to transform. By default, the last ``len(s)``, or all.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def fftshift(x: Operand, /, *, axes: Axes | None=None) -> Tensor:
    """The frequencies in ascending order, with zero in the middle.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axes: The axis or axes to shift. By default, all.

    Returns:
        A tensor.
    """

def hfft(x: Operand, /, *, n: int | None=None, axis: int=-1, norm: Norm='backward') -> Tensor:
    """The real transform of a Hermitian signal.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The length of the signal, to which it is cut or padded with zeros.
        axis: The axis or axes to act on. A negative one counts from the end.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def ifft(x: Operand, /, *, n: int | None=None, axis: int=-1, norm: Norm='backward') -> Tensor:
    """The inverse of ``fft``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The length of the signal, to which it is cut or padded with zeros.
        axis: The axis or axes to act on. A negative one counts from the end.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def ifftn(x: Operand, /, *, s: Sequence[int] | None=None, axes: Sequence[int] | None=None, norm: Norm='backward') -> Tensor:
    """The inverse of ``fftn``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        s: The length of the signal along each of the axes. -1 keeps a length.
        axes: The axes to transform. By default, the last ``len(s)``, or all.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def ifftshift(x: Operand, /, *, axes: Axes | None=None) -> Tensor:
    """The inverse of ``fftshift``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        axes: The axis or axes to shift. By default, all.

    Returns:
        A tensor.
    """

def ihfft(x: Operand, /, *, n: int | None=None, axis: int=-1, norm: Norm='backward') -> Tensor:
    """The inverse of ``hfft``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The length of the signal, to which it is cut or padded with zeros.
        axis: The axis or axes to act on. A negative one counts from the end.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def irfft(x: Operand, /, *, n: int | None=None, axis: int=-1, norm: Norm='backward') -> Tensor:
    """The inverse of ``rfft``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The length of the signal, to which it is cut or padded with zeros.
        axis: The axis or axes to act on. A negative one counts from the end.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def irfftn(x: Operand, /, *, s: Sequence[int] | None=None, axes: Sequence[int] | None=None, norm: Norm='backward') -> Tensor:
    """The inverse of ``rfftn``.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        s: The length of the signal along each of the axes. -1 keeps a length.
        axes: The axes to transform. By default, the last ``len(s)``, or all.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def rfft(x: Operand, /, *, n: int | None=None, axis: int=-1, norm: Norm='backward') -> Tensor:
    """The frequencies from zero up of a real signal.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        n: The length of the signal, to which it is cut or padded with zeros.
        axis: The axis or axes to act on. A negative one counts from the end.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """

def rfftfreq(n: int, /, *, d: Operand=1.0, dtype: Dtype=None, device: DeviceLike=None) -> Tensor:
    """The frequency of each entry of ``rfft``.

    Args:
        n: The length of the signal.
        d: The distance between samples.
        dtype: A dtype of the framework or of NumPy, or the name of one.
        device: A device of the framework, a ``sciconfig.Device``, or None for the usual one.

    Returns:
        A tensor.
    """

def rfftn(x: Operand, /, *, s: Sequence[int] | None=None, axes: Sequence[int] | None=None, norm: Norm='backward') -> Tensor:
    """``rfft`` along the last of the axes, and ``fft`` along the rest.

    Args:
        x: A tensor, a variable, an array, a number or nested lists.
        s: The length of the signal along each of the axes. -1 keeps a length.
        axes: The axes to transform. By default, the last ``len(s)``, or all.
        norm: Which direction divides by the length. With "ortho", both divide by its root.

    Returns:
        A tensor.
    """
