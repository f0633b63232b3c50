"""``Model`` on JAX: plain equations, conditions with derivatives, and both kinds of variables."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from operator import is_
from typing import Any

import numpy as np

import sciconfig
from sciconfig import backend as bkd
from sciconfig.integrations.deepxde._grad_strategy import strategy_of
from sciconfig.integrations.deepxde._gradients import serving
from sciconfig.integrations.deepxde._jax_gradients import EquationRun, evaluate
from sciconfig.integrations.deepxde._jax_pairs import Equation
from sciconfig.integrations.deepxde._jax_program import Programs
from sciconfig.integrations.deepxde._patching import Feature, find, swapped
from sciconfig.integrations.deepxde._tape import Function, Tape
from sciconfig.integrations.deepxde._traced_state import following_points, loss_weights

feature = Feature("the bridge's additions to JAX", ["jax"])
feature.needs("icbc:OperatorBC.error", "self X inputs outputs")
feature.needs("data:Data.losses_train", "self targets outputs loss_fn inputs model aux")


def set_weights(model: Any, weights: Sequence[Any]) -> None:
    """``weights`` is the network's tree and a list of the trainable variables' values."""
    model.params = list(weights)
    model.net.params, values = weights
    for variable, value in zip(model.external_trainable_variables, values):
        variable.value = value
    _note_weights(model)


def _note_weights(model: Any) -> None:
    model._last_weights = model.net.params, _values(model)


def take_assignments(model: Any) -> None:
    """DeepXDE trains ``model.params``, and a script may assign to ``net.params`` or a variable."""
    if not _is_ours(model):
        return
    (tree, values), (last_tree, last_values) = model.params, model._last_weights
    assigned = _values(model)
    if model.net.params is tree and all(map(is_, assigned, values)):
        return
    values = [
        bkd.lib.numpy.asarray(own if new is last else new, last.dtype)
        for own, new, last in zip(values, assigned, last_values)
    ]
    set_weights(model, [tree if model.net.params is last_tree else model.net.params, values])


def _values(model: Any) -> list[Any]:
    return [variable.value for variable in model.external_trainable_variables]


@contextmanager
def _traced(model: Any, weights: Sequence[Any], **options: Any) -> Iterator[Function]:
    """Gives the network. Meanwhile the variables that a script closes over hold their tracers."""
    with ExitStack() as stack:
        for variable, value in zip(model.external_trainable_variables, weights[1]):
            stack.enter_context(swapped(variable, value=value))
        yield lambda x: model.net.apply(weights[0], x, **options)


def _equations(data: Any) -> list[tuple[Any, str]]:
    """Where the data keeps the script's functions of ``(x, y, ...)``."""
    operators = find("icbc:OperatorBC"), find("icbc:PointSetOperatorBC")
    conditions = {id(bc): bc for bc in getattr(data, "bcs", ()) if isinstance(bc, operators)}
    places = [(data, "pde"), *((bc, "func") for bc in conditions.values())]
    return [(owner, name) for owner, name in places if callable(getattr(owner, name, None))]


def _outputs_and_losses(model: Any, loss: Any, training: bool, styles: Any) -> Programs:
    jax = bkd.lib

    def compute(tape: Tape, weights: Any, batch: Any) -> Any:
        data, net, (inputs, targets, auxiliary_vars) = model.data, model.net, batch
        measure = data.losses_train if training else data.losses_test
        with ExitStack() as stack:
            network = stack.enter_context(_traced(model, weights, training=training))
            stack.enter_context(swapped(net, auxiliary_vars=auxiliary_vars))
            stack.enter_context(following_points(tape, model))
            for owner, name in _equations(data):
                function = getattr(owner, name)
                equation = styles.setdefault(id(function), Equation(function))
                stack.enter_context(swapped(owner, **{name: equation.bound(network)}))
            aux = [network, weights[1]] if weights[1] else [network]

            def body(x: Any, y: Any) -> Any:
                return y, measure(targets, y, loss, x, model, aux=aux)

            outputs, losses = evaluate(network, body, inputs, strategy_of(model))
            losses = jax.numpy.asarray(losses if isinstance(losses, list) else [losses])
            factors = loss_weights(tape, model)
            if factors is not None:  # Mapping a variable or a host array gives its tensor.
                losses = losses * jax.numpy.asarray(jax.tree_util.tree_map(lambda x: x, factors))
        if net.regularizer is not None:
            penalty = net.regularizer(jax.tree_util.tree_leaves(weights[0]["params"]))
            losses = jax.numpy.append(losses, penalty)
        return outputs, losses

    return Programs(compute, lambda: model.params)


def _operator(model: Any, operator: Function) -> Function:
    """An operator as a function of the weights, the points and any further arguments."""

    def apply(weights: Any, x: Any, *others: Any) -> Any:
        with _traced(model, weights) as network:
            equation = Equation(operator).bound(network)
            return evaluate(network, lambda x, y: equation(x, y, *others), x)

    return apply


@feature.wraps("model:Model._compile_jax", "self lr loss_fn decay")
def _compile(original: Any, model: Any, lr: Any, loss_fn: Any, decay: Any) -> None:
    """DeepXDE makes the weights and the optimiser, and the compiled functions are ours."""
    jax, ravel = bkd.lib, import_module("jax.flatten_util").ravel_pytree
    if model.params is None and getattr(model.net, "params", None) is not None:
        model.params = [model.net.params, []]  # Or DeepXDE would draw a trained network again.
    with serving(EquationRun()):  # A transform may ask for derivatives while flax finds the shapes.
        original(model, lr, loss_fn, decay)
    set_weights(model, [model.net.params, [jax.numpy.asarray(x) for x in _values(model)]])
    styles: dict[int, Equation] = {}
    train, test = (_outputs_and_losses(model, loss_fn, mode, styles) for mode in (True, False))

    @jax.jit  # type: ignore[untyped-decorator]
    def outputs(weights: Any, training: Any, inputs: Any) -> Any:
        with _traced(model, weights, training=training) as network:
            return evaluate(network, lambda x, y: y, inputs)

    def measure(losses: Function, batch: Any, weights: Any) -> Any:
        return losses(weights, batch)

    def total(weights: Any, losses: Function, batch: Any) -> Any:
        return losses(weights, batch)[1].sum()

    def step(losses: Function, batch: Any, weights: Any, state: Any) -> Any:
        return descend(model, weights, state, jax.grad(total)(weights, losses, batch))

    def loss_and_gradient(losses: Function, batch: Any, weights: Any) -> Any:
        """Both in one vector. The weights come as their tree, or as a vector."""
        weights = weights if isinstance(weights, list) else ravel(model.params)[1](weights)
        return ravel(jax.value_and_grad(total)(weights, losses, batch))[0]

    def at_batch(programs: Programs, use: Function) -> Function:
        return lambda weights, x, y, aux=None: programs.call(use, (x, y, aux), weights)

    model.outputs = lambda params, *others: outputs([params, _values(model)], *others)
    model.outputs_losses_train = at_batch(train, measure)
    model.outputs_losses_test = at_batch(test, measure)
    model.loss_and_gradient = at_batch(train, loss_and_gradient)
    model.train_step = lambda weights, state, x, y, aux=None: train.call(
        step, (x, y, aux), weights, state
    )


def descend(model: Any, weights: Any, state: Any, gradient: Any) -> tuple[Any, Any]:
    """The weights and the optimiser's state after one step."""
    updates, state = model.opt.update(gradient, state, weights)
    return find("optimizers:apply_updates")(weights, updates), state


def _is_ours(model: Any) -> bool:
    """A subclass may have compiled functions of its own, which take no auxiliary variables."""
    return hasattr(model, "loss_and_gradient")


@feature.wraps("model:Model._outputs_losses", "self training inputs targets auxiliary_vars")
def _outputs_losses(original: Any, model: Any, training: bool, *batch: Any) -> Any:
    take_assignments(model)
    if batch[-1] is None or not _is_ours(model):
        return original(model, training, *batch)
    compute = model.outputs_losses_train if training else model.outputs_losses_test
    return tuple(map(find("utils:to_numpy"), compute(model.params, *batch)))


@feature.wraps("model:Model._train_step", "self inputs targets auxiliary_vars")
def _train_step(original: Any, model: Any, *batch: Any) -> None:
    take_assignments(model)
    if batch[-1] is None or not _is_ours(model):
        original(model, *batch)
        _note_weights(model)
    else:
        weights, model.opt_state = model.train_step(model.params, model.opt_state, *batch)
        set_weights(model, weights)


@feature.wraps("model:Model.predict", "self x operator callbacks")
def _predict(original: Any, model: Any, x: Any, operator: Any = None, callbacks: Any = None) -> Any:
    take_assignments(model)
    if operator is None:
        return original(model, x, None, callbacks)
    others: list[Any] = []
    if find("utils:get_num_args")(operator) == 3:
        auxiliary, real = getattr(model.data, "auxiliary_var_fn", None), sciconfig.real(np)
        if auxiliary is not None:
            others = [auxiliary(np.asarray(x, real)).astype(real)]
        elif model.external_trainable_variables:  # DeepXDE's `unknowns`.
            others = [_values(model)]
    apply = functools.partial(_operator(model, operator), [model.net.params, _values(model)])
    with serving(EquationRun()):  # DeepXDE runs the network too, and those outputs go unused.
        return original(model, x, lambda inputs, outputs: apply(inputs, *others), callbacks)


@feature.wraps("callbacks:OperatorPredictor.init", "self")
def _init_predictor(original: Any, callback: Any) -> None:
    model = callback.model
    apply = bkd.lib.jit(_operator(model, callback.op))
    callback.jax_op = lambda inputs, params: apply([params, _values(model)], inputs)
