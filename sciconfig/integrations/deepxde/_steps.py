"""``Model``'s training step on several ranks: the gradient, its mean on the host, the update.

Each builder runs DeepXDE's ``compile``, and gives a function that takes one step on a share.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from sciconfig import backend as bkd
from sciconfig import parallel
from sciconfig.errors import UnsupportedError
from sciconfig.integrations.deepxde._checks import TF1
from sciconfig.integrations.deepxde._data import Share, Sharing
from sciconfig.integrations.deepxde._jax_model import descend, set_weights, take_assignments
from sciconfig.integrations.deepxde._optimizers import is_lbfgs
from sciconfig.integrations.deepxde._patching import Except, Feature, find, swapped

feature = Feature("the mean of its gradients")
feature.needs("optimizers:get", "loss optimizer", on=[TF1])
feature.needs("optimizers.tensorflow.tfp_optimizer:LossAndFlatGradient", on=["tensorflow"])

Step = Callable[[Share], None]
Compile = Callable[[], None]


@feature.changes("optimizers.tensorflow_compat_v1.optimizers", on=[TF1])
def _hide_horovod(module: Any) -> None:
    """Horovod's optimiser would average again, and gives every rank the same weight."""
    module.hvd = None


@feature.wraps("optimizers.config:set_hvd_opt_options", "compression op")
def _refuse_horovod_options(*_: Any, **__: Any) -> None:
    raise UnsupportedError(
        "set_hvd_opt_options() would have no effect: sciconfig takes the mean of the gradients "
        "itself, on every engine. Remove the call."
    )


def _eager(model: Any, sharing: Sharing, compile: Compile) -> Step:
    compile()
    if model.opt_name == "NNCG":
        raise UnsupportedError(
            "DeepXDE's NNCG differentiates the gradient, and no derivative passes between ranks. "
            "Use L-BFGS, or start one process."
        )
    optimizer = model.opt
    groups = getattr(optimizer, "param_groups", None)
    weights = [*model.net.parameters(), *model.external_trainable_variables]
    weights = [weight for group in groups for weight in group["params"]] if groups else weights

    def step(share: Share) -> None:
        def average(loss: Any = None) -> Any:
            trained = [weight for weight in weights if weight.grad is not None]
            loss, gradients = parallel.mean([loss, [w.grad for w in trained]], share.weight)
            for weight, gradient in zip(trained, gradients):
                weight.grad = gradient
            return loss

        def update(closure: Any = None) -> Any:
            if closure is not None:
                return optimizer.step(lambda: average(closure().detach()))
            average()
            return optimizer.step()

        with swapped(model, opt=Except(optimizer, step=update)):
            model.train_step(*share.batch)

    return step


def _jax(model: Any, sharing: Sharing, compile: Compile) -> Step:
    compile()
    own, ravel = model.loss_and_gradient, import_module("jax.flatten_util").ravel_pytree

    def average(weights: Any, share: Share) -> Any:
        return parallel.mean(own(weights, *share.batch), share.weight)

    def for_lbfgs(weights: Any, *batch: Any) -> Any:
        with sharing.in_force():
            return average(weights, sharing.share(batch))

    @bkd.lib.jit  # type: ignore[untyped-decorator]
    def update(weights: Any, state: Any, loss_and_gradient: Any) -> Any:
        return descend(model, weights, state, ravel(weights)[1](loss_and_gradient[1:]))

    def step(share: Share) -> None:
        take_assignments(model)
        mean = average(model.params, share)
        weights, model.opt_state = update(model.params, model.opt_state, mean)
        set_weights(model, weights)

    model.loss_and_gradient = for_lbfgs
    return step


def _share_tfp(model: Any, sharing: Sharing) -> None:
    module, minimize = find("optimizers.tensorflow.tfp_optimizer"), model.train_step

    def train_step(*batch: Any) -> Any:
        share = sharing.share(batch)

        class Averaged(module.LossAndFlatGradient):  # type: ignore[name-defined,misc]
            def __call__(self, weights: Any) -> Any:
                return parallel.mean(super().__call__(weights), share.weight)

        with swapped(module, LossAndFlatGradient=Averaged), sharing.in_force():
            return minimize(*share.batch)

    model.train_step = train_step


def _joined(gradients: list[Any]) -> Any:
    """One vector, since each tensor that leaves or enters a graph costs time of its own."""
    tf = bkd.lib
    return tf.concat([tf.cast(tf.reshape(g, [-1]), gradients[0].dtype) for g in gradients], 0)


def _parted(flat: Any, weights: list[Any]) -> list[Any]:
    tf = bkd.lib
    parts = tf.split(flat, [int(np.prod(weight.shape)) for weight in weights])
    return [
        tf.cast(tf.reshape(g, w.shape), tf.as_dtype(w.dtype).base_dtype)
        for g, w in zip(parts, weights)
    ]


def _tensorflow(model: Any, sharing: Sharing, compile: Compile) -> Step:
    tf = bkd.lib
    compile()
    if is_lbfgs(model.opt_name):
        _share_tfp(model, sharing)
    compiled = tf.function(jit_compile=find("config").xla_jit, autograph=False)
    trained: list[Any] = []
    flat_call = import_module("sciconfig._backends.tensorflow._compat").flat_call

    @compiled  # type: ignore[untyped-decorator]
    def gradient(*batch: Any) -> Any:
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model.outputs_losses_train(*batch)[1])
        weights = [*model.net.trainable_variables, *model.external_trainable_variables]
        pairs = [pair for pair in zip(tape.gradient(loss, weights), weights) if pair[0] is not None]
        trained[:] = [weight for _, weight in pairs]
        return _joined([g for g, _ in pairs])

    @compiled  # type: ignore[untyped-decorator]
    def update(flat: Any) -> None:
        model.opt.apply_gradients(zip(_parted(flat, trained), trained))

    traced = None

    def step(share: Share) -> None:
        nonlocal traced
        mean = parallel.mean(gradient(*share.batch), share.weight)
        if traced is not None and flat_call(traced):
            flat_call(traced)([mean], traced.captured_inputs)  # It spares a check of the signature.
        else:
            update(mean)  # The first call makes the optimiser's variables.
            traced = update.get_concrete_function(mean)

    return step


def _share_scipy(model: Any, sharing: Sharing) -> None:
    interface = model.train_step

    def minimize(session: Any, feed_dict: Any, fetches: Any, loss_callback: Any) -> None:
        state, evaluator = model.train_state, interface._make_eval_func
        share = sharing.share([state.X_train, state.y_train, state.train_aux_vars])

        def averaged(tensors: Any, session: Any, feed: Any, fetches: Any, callback: Any) -> Any:
            evaluate = evaluator([*tensors, *fetches], session, feed, [])

            def function(weights: Any) -> Any:
                means = parallel.mean(list(map(np.asarray, evaluate(weights))), share.weight)
                callback(*means[len(tensors) :])
                return means[: len(tensors)]

            return function

        with swapped(interface, _make_eval_func=averaged):
            feed = model.net.feed_dict(True, *share.batch)
            interface.minimize(session, feed, fetches, loss_callback=loss_callback)

    model.train_step = Except(interface, minimize=minimize)


def _graph(model: Any, sharing: Sharing, compile: Compile) -> Step:
    tf, optimizers = bkd.lib, find("optimizers")
    get = optimizers.get
    ends: list[Any] = []

    def get_for_means(loss: Any, optimizer: Any, **options: Any) -> Any:
        """The optimiser gets a loss whose gradient is whatever is fed."""
        if is_lbfgs(optimizer):
            return get(loss, optimizer, **options)
        weights = tf.trainable_variables()
        pairs = [pair for pair in zip(tf.gradients(loss, weights), weights) if pair[0] is not None]
        gradient, trained = _joined([g for g, _ in pairs]), [weight for _, weight in pairs]
        mean = tf.placeholder(gradient.dtype, [sum(int(np.prod(w.shape)) for w in trained)])
        ends[:] = gradient, mean
        terms = [tf.reduce_sum(w * g) for w, g in zip(trained, _parted(mean, trained))]
        return get(tf.add_n([tf.cast(term, loss.dtype) for term in terms]), optimizer, **options)

    with swapped(optimizers, get=get_for_means):
        compile()
    if is_lbfgs(model.opt_name):
        _share_scipy(model, sharing)

    @functools.lru_cache(maxsize=2)
    def runner(session: Any, keys: tuple[Any, ...], is_update: bool) -> Any:
        with session.graph.as_default(), tf.control_dependencies([model.train_step] * is_update):
            result = tf.constant(True) if is_update else ends[0]
        return import_module("sciconfig._backends.tf1._compat").runner(session, keys, [result])

    def run(feed: Any, is_update: bool) -> Any:
        arrays = [np.asarray(x, key.dtype.as_numpy_dtype, "C") for key, x in feed.items()]
        return runner(model.sess, tuple(feed), is_update)(*arrays)[0]

    def step(share: Share) -> None:
        feed = model.net.feed_dict(True, *share.batch)
        run({**feed, ends[1]: parallel.mean(run(feed, False), share.weight)}, True)

    return step


BUILDERS = {
    "pytorch": _eager,
    "paddle": _eager,
    "jax": _jax,
    "tensorflow": _tensorflow,
    TF1: _graph,
}
