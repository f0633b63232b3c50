"""The special functions of ``scipy.special``, for real operands."""

from sciconfig._api.namespaces import LazyOps as _Namespace

_ops = _Namespace(globals())
__all__, __getattr__, __dir__ = _ops.names, _ops.find, _ops.names.copy
