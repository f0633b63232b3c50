"""How settings reach TensorFlow 1, where that differs from TensorFlow 2."""

from __future__ import annotations

from collections.abc import Mapping

from sciconfig._backends.contract.settings import Targets
from sciconfig._backends.tensorflow import controls as tf2
from sciconfig._backends.tensorflow.precision import Float
from sciconfig._backends.tensorflow.seeding import graph_seed
from sciconfig._settings import environment
from sciconfig._util.imports import is_imported, is_installed
from sciconfig.errors import UnsupportedError

_LEGACY_KERAS = "TF_USE_LEGACY_KERAS"


class Xla(tf2.Xla):
    def check(self, value: bool, targets: Targets) -> None:
        if value and targets.get("parallel_engine") == "horovod":
            raise UnsupportedError(
                "is not supported: Horovod on TensorFlow 1 does not work with XLA. Choices: false."
            )

    def probe(self, value: bool, targets: Targets) -> None:
        super().probe(value, targets)
        if value and not tf2.gpus():
            raise UnsupportedError(
                "is not supported: TensorFlow 1 uses XLA only on a GPU, and it has none. "
                "Choices: false."
            )


class GraphControls(tf2.TensorFlowControls):
    _wants_legacy_keras = False

    def variables(self) -> Mapping[str, str]:
        # Keras 3 has no graph mode and no tf.layers. TensorFlow settles this at its import.
        if not is_imported("tensorflow"):
            is_open = environment.inherited(_LEGACY_KERAS) is None
            self._wants_legacy_keras = is_open and is_installed("tf_keras")
        return {_LEGACY_KERAS: "1"} if self._wants_legacy_keras else {}

    def prepare(self) -> None:
        import logging

        import tensorflow as tf

        from sciconfig._backends.tf1 import patches

        logger = tf.get_logger()
        level = logger.level
        logger.setLevel(logging.ERROR)  # It would warn that TensorFlow 1 is deprecated.
        try:
            tf.compat.v1.disable_v2_behavior()
            tf.compat.v1.enable_v2_tensorshape()
        finally:
            logger.setLevel(level)
        patches.seed_new_graphs(graph_seed)

    def xla(self, requested: bool | None, engine: str | None) -> bool:
        return bool(super().xla(requested, engine))


# A graph that has been built would go unchecked.
_SHARED = {name: each for name, each in tf2.CONTROLS.settings.items() if name != "check_nans"}
CONTROLS = GraphControls(
    {**_SHARED, "default_float": Float(has_policies=False), "xla_jit": Xla()},
    tf2.CONTROLS.generators,
)
