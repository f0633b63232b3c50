"""Optimisers for pytrees on every backend: optax's first-order ones, and SciPy's L-BFGS."""

from sciconfig.optim._minimize import minimize
from sciconfig.optim._schedules import exponential_decay, warmup_cosine_decay_schedule
from sciconfig.optim._updates import (
    GradientTransformation,
    adam,
    adamw,
    apply_updates,
    chain,
    clip_by_global_norm,
    sgd,
)

__all__ = [
    "GradientTransformation",
    "adam",
    "adamw",
    "apply_updates",
    "chain",
    "clip_by_global_norm",
    "exponential_decay",
    "minimize",
    "sgd",
    "warmup_cosine_decay_schedule",
]
