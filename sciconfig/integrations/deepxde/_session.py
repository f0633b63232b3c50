"""The session that ``Model`` opens on TensorFlow 1 keeps the settings."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from sciconfig._hardware import launcher
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._patching import Except, Feature

feature = Feature("the settings of its sessions", [TF1])


def session_config(asked: Any) -> Any:
    """DeepXDE's ``ConfigProto`` laid over the settings, which it would otherwise replace."""
    merged = type(asked)()
    merged.CopyFrom(import_module("tensorflow.python.eager.context").context().config)
    gpus = merged.gpu_options.visible_device_list
    merged.MergeFrom(asked)
    if asked.gpu_options.visible_device_list:
        # DeepXDE asks for the GPU numbered as the rank, but a rank mostly sees only its own.
        visible = gpus.split(",")
        merged.gpu_options.visible_device_list = visible[
            launcher.current().local_rank % len(visible)
        ]
    return merged


@feature.changes("model")
def _keep_settings(module: Any) -> None:
    tf = module.tf

    def open_session(config: Any = None) -> Any:
        return tf.Session(config=None if config is None else session_config(config))

    module.tf = Except(tf, Session=open_session)
