"""Describes the TensorFlow 2 backend without importing it."""

from sciconfig._core.protocol import BackendSpec

SPEC = BackendSpec(
    name="tensorflow",
    package="sciconfig.backend._tensorflow",
    framework="tensorflow",
    install="pip install tensorflow tf-keras",
    aliases=("tf", "tf2"),
    distributions=("tensorflow", "tensorflow-cpu", "tensorflow-macos", "tf-nightly"),
    handle="tf",
    engines=("mpi", "horovod", "torch"),
    # Rasa's names for the same settings.
    variables={
        "TF_GPU_MEMORY_ALLOC": "gpu_memory",
        "TF_INTRA_OP_PARALLELISM_THREADS": "intra_op_threads",
        "TF_INTER_OP_PARALLELISM_THREADS": "inter_op_threads",
    },
    # A traced function keeps the seed that it was traced with.
    traced=("random_seed",),
)
