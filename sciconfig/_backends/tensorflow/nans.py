"""``check_nans`` on TensorFlow 2: its own switch."""

from __future__ import annotations

import tensorflow as tf

from sciconfig._backends.contract.settings import Undo


def turn_on() -> Undo:
    tf.debugging.enable_check_numerics()
    turn_off: Undo = tf.debugging.disable_check_numerics
    return turn_off
