"""Describes the TensorFlow 2 backend without importing it."""

from sciconfig._backends.contract.settings import BackendSpec
from sciconfig._settings.backend_names import ALIASES, TENSORFLOW_VARIABLES

SPEC = BackendSpec(
    name="tensorflow",
    package="sciconfig._backends.tensorflow",
    framework="tensorflow",
    install="pip install tensorflow tf-keras",
    aliases=ALIASES["tensorflow"],
    distributions=("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tf-nightly"),
    handle="tf",
    tensor_classes=("Tensor", "Variable"),
    engines=("mpi", "horovod", "torch"),
    variables=TENSORFLOW_VARIABLES,
    # A traced function keeps the seed that it was traced with.
    traced=("random_seed",),
)
