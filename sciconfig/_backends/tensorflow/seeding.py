"""TensorFlow's and Keras 2's generators, and the deterministic mode."""

from __future__ import annotations

import random
import secrets
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sciconfig._backends.contract.settings import Control, Generators, Targets
from sciconfig._backends.keras import seeding as keras_seeding
from sciconfig._backends.keras._compat import keras2_seeds
from sciconfig._backends.keras.packages import keras2_modules
from sciconfig._backends.tensorflow import _compat
from sciconfig._backends.tensorflow._compat import is_deterministic
from sciconfig.errors import UnsupportedError

_PENDING = "_sciconfig_seed"
_graph_seed: int | None = None


@cache
def _lazy_generator() -> Callable[[int], Any]:
    """A ``Generator`` that makes its variable at first use, since that starts the runtime."""
    import tensorflow as tf

    class Generator(tf.random.Generator):  # type: ignore[misc]
        def __init__(self, seed: int) -> None:
            self.__dict__[_PENDING] = seed

        def __getattr__(self, name: str) -> Any:
            if _PENDING not in vars(self):
                raise AttributeError(name)
            with tf.init_scope():
                real = tf.random.Generator.from_seed(self.__dict__.pop(_PENDING))
            self.__dict__.update(vars(real))
            return getattr(self, name)

    return Generator


def _live_generator() -> Any:
    """The global generator, if it has a variable that can be read and written now."""
    import tensorflow as tf

    generator = _compat.global_generator()
    is_live = generator is not None and _PENDING not in vars(generator)
    return generator if is_live and tf.executing_eagerly() else None


def _seed_generator(seed: int) -> None:
    import tensorflow as tf

    generator = _live_generator()
    if generator is None:
        tf.random.set_global_generator(_lazy_generator()(seed))
    else:  # Traced functions have captured its variable.
        generator.reset_from_seed(seed)


def _python_generator(state: Any) -> random.Random | None:
    if state is None:
        return None
    generator = random.Random()
    generator.setstate(state)
    return generator


def _keras_state(keras: Any) -> dict[str, Any]:
    generator = getattr(keras2_seeds(keras), "generator", None)
    return {"initialisers": generator and generator.getstate()}


def graph_seed() -> int | None:
    """The seed that the default graph was last given."""
    return _graph_seed


def _set_graph_seed(seed: int | None) -> None:
    import tensorflow as tf

    global _graph_seed
    tf.compat.v1.get_default_graph().seed = _graph_seed = seed


def _set_seed(seed: int | None) -> None:
    import tensorflow as tf

    tf.random.set_seed(seed)
    # A TensorFlow 1 program turns eager mode off after its import, and so after the seed.
    _set_graph_seed(seed)


class TensorFlowGenerators(Generators):
    def seed(self, seed: int | None) -> None:
        number = secrets.randbits(31) if seed is None else seed
        for keras in keras2_modules():
            keras.utils.set_random_seed(number)
        # With deterministic ops on, a random op that has no seed raises.
        _set_seed(number if is_deterministic() else seed)
        _seed_generator(number)

    def offer(self, seed: int) -> bool:
        if self.read() is None:
            return super().offer(seed)
        if _compat.global_generator() is None:  # With deterministic ops on, there must be one.
            _seed_generator(seed)
        return False

    def prepare_fork(self, offset: int) -> Callable[[], None]:
        import tensorflow as tf

        seed = ((self.read() or 0) + offset) % 2**32

        def in_child() -> None:
            # Python objects only: set_seed calls into the runtime, whose threads a fork loses.
            _compat.set_eager_seeds(seed, random.Random(seed))
            _set_graph_seed(seed)
            tf.random.set_global_generator(_lazy_generator()(seed))
            keras_seeding.KERAS_2.seed(seed)

        return in_child

    def read(self) -> int | None:
        import tensorflow as tf

        if tf.executing_eagerly():
            return _compat.eager_seed()
        seed: int | None = tf.compat.v1.get_default_graph().seed
        return seed

    def get_state(self) -> dict[str, Any]:
        generator, live = _compat.global_generator(), _live_generator()
        op_seeds = _compat.op_seeds()
        return {
            "seed": self.read(),
            "op_seeds": op_seeds and op_seeds.getstate(),
            "generator": None if live is None else live.state.numpy().tolist(),
            "generator_seed": None if generator is None else vars(generator).get(_PENDING),
            "keras": {keras.__name__: _keras_state(keras) for keras in keras2_modules()},
        }

    def set_state(self, state: Mapping[str, Any]) -> None:
        import tensorflow as tf

        _set_seed(state["seed"])
        if state["op_seeds"] is not None and tf.executing_eagerly():
            _compat.set_eager_seeds(state["seed"], _python_generator(state["op_seeds"]))
        pending = state["generator_seed"]
        _seed_generator(secrets.randbits(31) if pending is None else pending)
        if state["generator"] is not None:
            tf.random.get_global_generator().reset(state["generator"])
        for keras in keras2_modules():
            seeds, saved = keras2_seeds(keras), state["keras"].get(keras.__name__)
            if seeds is not None:
                seeds.generator = _python_generator((saved or {}).get("initialisers"))

    def unsaved(self) -> list[str]:
        import tensorflow as tf

        if not tf.executing_eagerly():
            return ["TensorFlow 1's random ops, whose state lives in the session"]
        if self.read() is None:
            return ["TensorFlow's tf.random ops, which have no seed"]
        return ["TensorFlow's tf.random ops that run inside a tf.function or have their own seed"]


class Deterministic(Control):
    def apply(self, value: str | bool, targets: Targets) -> None:
        import tensorflow as tf

        if value not in ("off", False):
            tf.config.experimental.enable_op_determinism()
            return
        if not _compat.disable_determinism():
            raise UnsupportedError("cannot be applied: this TensorFlow has no way to turn it off.")

    def read(self) -> bool | None:
        return is_deterministic()
