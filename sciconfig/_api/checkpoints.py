"""Save a tree as one ``.npz`` file, and load it on any backend."""

from __future__ import annotations

import errno
import json
import math
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from sciconfig._api import manifest
from sciconfig._api.host_arrays import on_host
from sciconfig._runtime.state import runtime
from sciconfig._transforms import active
from sciconfig._util import tracing, trees
from sciconfig._util.atomic import replacing
from sciconfig._util.masked import refuse_masked
from sciconfig._util.messages import show, warn
from sciconfig._util.nodes import is_array
from sciconfig.errors import ConfigError, InvalidValueError, UnsupportedError

FORMAT_VERSION = 1
#: The entry that holds the format version and the tree, as JSON.
MANIFEST = "__sciconfig__"
#: A tensor comes to the host in pieces of this many numbers, so that memory holds no copy of it.
_PIECE = 1 << 21
_ON_HOST = (np.ndarray, np.generic)


def save(path: str | os.PathLike[str], tree: Any) -> None:
    """Write a checkpoint. The file is replaced whole or not at all, whichever ranks call this.

    Args:
        path: The file, by custom a ``.npz``. Its folder is made if need be.
        tree: Tensors, arrays, numbers, strings and the result of ``get_rng_state``, in lists,
            tuples, dicts and dataclasses.

    Raises:
        InvalidValueError: If a leaf cannot be stored. It is named by its place in the tree.
        OSError: If the file cannot be written.

    Example:
        >>> sc.save("run.npz", {"weights": xp.ones(2), "step": 100})
    """
    tracing.refuse_inside_jit("save()", "Return the tree, and save it outside.")
    name = _file_name(path, "save")
    runtime.load()
    trees.check_nesting(tree, trees.always)
    with replacing(name) as file, zipfile.ZipFile(file, "w") as archive:
        node = manifest.encode(tree, _ArchiveWriter(archive).store)
        text = json.dumps({"format_version": FORMAT_VERSION, "tree": node})
        with archive.open(f"{MANIFEST}.npy", "w", force_zip64=True) as entry:
            np.lib.format.write_array(entry, np.array(text.encode()), allow_pickle=False)


def load(path: str | os.PathLike[str], like: Any = None) -> Any:
    """Read a checkpoint, from this backend or another. It runs no code from the file.

    Args:
        path: A file that ``save`` wrote.
        like: A tree with the saved one's structure, shapes and kinds of leaves, which gives
            dataclasses and namedtuples their types back. Without it they are dicts and tuples.

    Returns:
        The tree, with this backend's tensors in their saved dtypes.

    Raises:
        InvalidValueError: If the file is damaged, or does not fit ``like``.
        OSError: If it cannot be read.

    Example:
        >>> sc.save("run.npz", {"weights": xp.ones(2), "step": 100})
        >>> sc.load("run.npz")["step"]
        100
    """
    tracing.refuse_inside_jit("load()")
    name = _file_name(path, "load")
    runtime.load()
    trees.check_nesting(like, trees.always)
    with open(name, "rb") as file:
        with _blaming_file(name):
            reader = _ArchiveReader(zipfile.ZipFile(file), name)
            tree = reader.tree()
        try:
            return manifest.decode(tree, reader.fetch, like)
        except manifest.MismatchError as error:
            raise InvalidValueError(f"{name} does not match: {error}") from None


@contextmanager
def _blaming_file(name: str) -> Iterator[None]:
    """Only around reading, and not for the machine's faults: a user deletes a damaged file."""
    try:
        yield
    except (ConfigError, MemoryError):
        raise
    except Exception as error:
        # A damaged offset makes a seek fail with EINVAL.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InvalidValueError(
            f"{name} is not a whole checkpoint ({type(error).__name__}: {error}). It may have "
            "been cut short in a copy, or be another kind of file. Pass one that save wrote."
        ) from error


def _file_name(path: Any, call: str) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise InvalidValueError(
            f"{call} got {show(path)} as its path. The file's name comes first."
        )
    return os.path.expanduser(os.fsdecode(path))


class _ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive, self.taken = archive, {MANIFEST}

    def store(self, leaf: Any, keys: tuple[Any, ...], path: str) -> manifest.Node:
        refuse_masked(leaf, f"save, as {path},")
        kind, x, dtype = _describe(leaf, path)
        node = {"kind": kind, "entry": self._name(keys), "dtype": dtype, "shape": list(x.shape)}
        # NumPy has no bfloat16. As float32 it is exact, and np.load shows the right numbers.
        stored = np.dtype("float32" if dtype == "bfloat16" else dtype)
        header = {"descr": stored.str, "fortran_order": False, "shape": tuple(x.shape)}
        with self.archive.open(f"{node['entry']}.npy", "w", force_zip64=True) as entry:
            np.lib.format.write_array_header_1_0(entry, header)
            for piece in _pieces(x):
                entry.write(
                    np.ascontiguousarray(on_host(piece), stored).reshape(-1).view("u1").data
                )
        return node

    def _name(self, keys: tuple[Any, ...]) -> str:
        """The keys, as in ``weights/0``, for whoever opens the file with NumPy."""
        name = "/".join(re.sub(r"[^\w.-]|^\.|\.npy$|^$", "_", str(key)[:99]) for key in keys)
        name = name or "tree"
        while name in self.taken:
            name += f"~{len(self.taken)}"
        self.taken.add(name)
        return name


def _describe(leaf: Any, path: str) -> tuple[str, Any, str]:
    """What it will load as, something to slice, and its dtype."""
    operands = active.operands()
    native = operands.native
    if native.is_tensor(leaf) and not isinstance(leaf, _ON_HOST):
        x = operands.tensor(leaf)
        dtype = operands.dtype_of(x)
        if not native.is_sparse(x) and re.match("bool|u?int|b?float(16|32|64)|complex", dtype):
            # In a graph, each piece would be computed afresh, and random ones would differ.
            return "tensor", on_host(x) if runtime.load().is_symbolic else x, dtype
    elif is_array(leaf) and not hasattr(leaf, "toarray"):
        array = on_host(leaf)
        # Where tensors or compiled functions' results are arrays, the two cannot be told apart.
        is_tensor = native.host_arrays or runtime.load().is_symbolic
        kind = "scalar" if isinstance(leaf, np.generic) else "array"
        if operands.is_data(array):
            is_tensor = is_tensor or not isinstance(leaf, _ON_HOST)
            return "tensor" if is_tensor else kind, array, array.dtype.name
        if array.dtype.kind in "SUMm":
            return kind, array, array.dtype.str
    raise InvalidValueError(
        f"save cannot store {show(leaf)}, which is {path}. Pass dense tensors, arrays, numbers and "
        "strings. For a model or an optimiser, pass its weights or its state_dict()."
    )


def _pieces(x: Any, index: tuple[int, ...] = ()) -> Iterator[Any]:
    shape = tuple(x.shape)[len(index) :]
    if math.prod(shape) <= _PIECE:
        yield x[index] if index else x
        return
    rows = _PIECE // math.prod(shape[1:])
    for start in range(0, shape[0], rows or 1):
        if rows:
            yield x[(*index, slice(start, start + rows))]
        else:
            yield from _pieces(x, (*index, start))


class _ArchiveReader:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self.archive, self.name = archive, name

    def _array(self, entry: str) -> Any:
        info = self.archive.getinfo(f"{entry}.npy")
        with self.archive.open(info) as file:
            np.lib.format.read_magic(file)
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            # zipfile checks the CRC at an entry's last byte, so the array must end there.
            if file.tell() + math.prod(shape) * dtype.itemsize != info.file_size:
                raise ValueError(f"the entry {show(entry)} has another size than its header says")
            file.seek(0)
            return np.lib.format.read_array(file, allow_pickle=False)

    def tree(self) -> manifest.Node:
        if f"{MANIFEST}.npy" not in self.archive.namelist():
            raise InvalidValueError(
                f"{self.name} is an archive, but not a checkpoint. Pass a file that save wrote, or "
                "open this one with the program that made it."
            )
        content = json.loads(self._array(MANIFEST).item())
        if content["format_version"] != FORMAT_VERSION:
            raise UnsupportedError(
                f"{self.name} is a checkpoint of format {show(content['format_version'])}, and "
                f"this sciconfig reads up to format {FORMAT_VERSION}. Upgrade sciconfig."
            )
        manifest.decode(content["tree"], lambda node, like: None)  # Raises if it is malformed.
        return content["tree"]

    def fetch(self, node: manifest.Node, like: Any) -> Any:
        with _blaming_file(self.name):
            array, dtype = self._array(node["entry"]), node["dtype"]
            if list(array.shape) != node["shape"]:
                raise ValueError(f"the entry {show(node['entry'])} has not the saved shape")
        native = active.operands().native
        is_tensor = native.is_tensor(like) if is_array(like) else node["kind"] == "tensor"
        if is_tensor and not (native.host_arrays or runtime.load().is_symbolic):
            return self._tensor(array, dtype)
        if dtype == "bfloat16" and dtype in np.sctypeDict:
            array = array.astype(dtype)
        return array[()] if node["kind"] == "scalar" or isinstance(like, np.generic) else array

    def _tensor(self, array: Any, dtype: str) -> Any:
        operands = active.operands()
        try:
            x = operands.native.constant(array, dtype if dtype == "bfloat16" else None)
            # Integers are checked as they are narrowed, and floats are not.
            if operands.dtype_of(x) == dtype or not operands.is_inexact(dtype):
                return x
        except (ConfigError, TypeError):
            pass
        warn(
            f"{self.name} holds {dtype}, which {runtime.load().name} cannot hold under these "
            "settings, so it stays a NumPy array. For 64 bits, set default_float to float64 first."
        )
        return array
