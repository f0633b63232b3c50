"""How settings reach minigrad. This file is imported first, so its methods import minigrad."""

from importlib import import_module

from sciconfig.errors import UnsupportedError
from sciconfig.extend import Blas, Control, Controls, FloatControl, Generators


class Float(FloatControl):
    def check(self, value, targets):
        if value not in ("float32", "float64"):
            raise UnsupportedError("is not supported: minigrad has float32 and float64.")

    def apply(self, value, targets):
        import_module("minigrad").default_dtype = value

    def read(self):
        return import_module("minigrad").default_dtype


class Deterministic(Control):
    """minigrad has no other mode."""

    def read(self):
        return True


class Generator(Generators):
    def seed(self, seed):
        import_module("minigrad").generator = import_module("numpy").random.default_rng(seed)

    def get_state(self):
        return import_module("minigrad").generator.bit_generator.state

    def set_state(self, state):
        import_module("minigrad").generator.bit_generator.state = state


CONTROLS = Controls(
    {"default_float": Float(), "deterministic": Deterministic(), "intra_op_threads": Blas()},
    Generator(),
)
