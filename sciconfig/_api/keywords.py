"""The settings as keywords, for type checkers. A test holds them equal to the table."""

from typing import TypedDict


class Settings(TypedDict, total=False):
    # Each takes many forms, text among them, and right code may pass them from a dict of mixed
    # values. So the names are checked here, and the values when they are parsed.
    backend: object
    parallel_engine: object
    devices: object
    gpu_memory: object
    gpu_preallocate: object
    intra_op_threads: object
    inter_op_threads: object
    default_float: object
    tf32: object
    xla_jit: object
    torch_compile: object
    compile_cache: object
    check_nans: object
    deterministic: object
    random_seed: object
    autodiff: object
    parallel_scaling: object
    kernels: object
    kernel_cache_size: object
    deepxde_one_pass: object
