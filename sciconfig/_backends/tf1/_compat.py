"""The private names of sessions in TensorFlow 2.15 to 2.22. The rest is in ``tensorflow/``."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from sciconfig._backends.contract.primitives import Tensor


def runner(opened: Any, feeds: Sequence[Tensor], fetches: Sequence[Tensor]) -> Any:
    """A function from an array for each feed, of its dtype and shape, to the fetched values."""
    # The public callable is ``run``, which spends tens of microseconds on each feed and fetch.
    direct = getattr(opened, "_make_callable_from_options", None)
    options = getattr(
        sys.modules.get("tensorflow.core.protobuf.config_pb2"), "CallableOptions", None
    )
    if not direct or not options:
        return opened.make_callable([tf.identity(y) for y in fetches], feeds)
    # A tensor cannot be both fed and fetched.
    fetched = [tf.identity(y).name for y in fetches]
    return direct(options(feed=[x.name for x in feeds], fetch=fetched))
