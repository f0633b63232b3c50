"""``Model.predict`` with an equation of three arguments, as in a physics-informed DeepONet."""

from __future__ import annotations

import functools
from contextlib import ExitStack
from typing import Any

import numpy as np

import sciconfig
from sciconfig import backend as bkd
from sciconfig.errors import InvalidValueError
from sciconfig.integrations.deepxde._checks import TENSORFLOWS
from sciconfig.integrations.deepxde._graphs import with_autograph
from sciconfig.integrations.deepxde._input_functions import values_at
from sciconfig.integrations.deepxde._patching import Except, Feature, find, swapped
from sciconfig.integrations.deepxde._tape import Function

feature = Feature("the fixes to predict", ["pytorch", *TENSORFLOWS, "paddle"])


def _keep_features(name: str, original: Any, data: Any, *arguments: Any, **keywords: Any) -> Any:
    """The data keeps the values of the functions that it draws, and drops the functions."""
    space = data.func_space

    def random(size: int) -> Any:
        data._drawn = {**getattr(data, "_drawn", {}), name: space.random(size)}
        return data._drawn[name]

    with swapped(data, func_space=Except(space, random=random)):
        return original(data, *arguments, **keywords)


for _name in ("train_next_batch", "test"):
    for _kind in ("PDEOperator", "PDEOperatorCartesianProd"):
        feature.wraps(f"data:{_kind}.{_name}", "self")(functools.partial(_keep_features, _name))


def _each_function(equation: Function, trunk: Any, outputs: Any, values: Any, count: int) -> Any:
    """As in training, an equation sees one function of a Cartesian product at a time."""
    results = []
    for i in range(count):
        own = outputs[i]
        results.append(
            equation(trunk, own[:, None] if bkd.ndim(own) == 1 else own, values[i][:, None])
        )

    def joined(parts: Any) -> Any:
        whole = bkd.stack(list(parts), 0)
        return whole[:, :, 0] if bkd.ndim(whole) == 3 and whole.shape[2] == 1 else whole

    is_system = isinstance(results[0], (list, tuple))
    return list(map(joined, zip(*results))) if is_system else joined(results)


def _with_third_argument(model: Any, x: Any, equation: Function) -> Function:
    """The equation as a function of the inputs and the outputs."""
    data, real = model.data, sciconfig.real(np)
    x = tuple(np.asarray(part, real) for part in x) if isinstance(x, tuple) else np.asarray(x, real)
    is_product = isinstance(data, find("data:PDEOperatorCartesianProd"))
    is_operator = is_product or isinstance(data, find("data:PDEOperator"))
    given = getattr(data, "auxiliary_var_fn", None)
    if given is None and not is_operator:
        raise InvalidValueError(
            f"The operator takes three arguments, and this {type(data).__name__} has no "
            "auxiliary_var_function to give the third. Pass an operator of (x, y)."
        )
    values = values_at(data, x[0], x[1], is_product) if given is None else given(x)
    takes_trunk = is_operator and (given is None or equation is data.pde.pde)

    def operator(inputs: Any, outputs: Any) -> Any:
        auxiliary = bkd.as_tensor(np.asarray(values, real))
        call = with_autograph(equation) if bkd.backend_name == "tensorflow" else equation
        if not takes_trunk:
            return call(inputs, outputs, auxiliary)
        if "zcs_parameters" in vars(model):
            return _shifted(model, x, call, auxiliary)
        if isinstance(outputs, tuple):  # Forward mode takes all the functions at once.
            pair = outputs[0], lambda trunk: model.net((inputs[0], trunk))
            return call(inputs[1], pair, auxiliary)
        if is_product:
            return _each_function(call, inputs[1], outputs, auxiliary, len(x[0]))
        return call(inputs[1], outputs, auxiliary)

    return operator


def _shifted(model: Any, x: Any, equation: Function, auxiliary: Any) -> Any:
    """With the zero coordinate shift, derivatives exist only inside the model's own losses."""
    found = []

    def losses(targets: Any, outputs: Any, *_: Any, **__: Any) -> Any:
        found.append(equation(model.zcs_parameters, outputs, auxiliary))
        return [bkd.reduce_mean(outputs)]

    with swapped(model.data, losses_test=losses), swapped(model, loss_weights=None):
        model.outputs_losses_test(x, None, None)
    return found[0]


def _deepxde_has_it(model: Any, operator: Function) -> bool:
    """On TensorFlow an operator gets the auxiliary variables, with all of the network's inputs."""
    data = model.data
    is_of_trunk = operator is getattr(getattr(data, "pde", None), "pde", None)
    has_function = getattr(data, "auxiliary_var_fn", None) is not None
    return bkd.backend_name in TENSORFLOWS and has_function and not is_of_trunk


def _to_tensors(x: Any, **options: Any) -> Any:
    convert = functools.partial(bkd.lib.to_tensor, **options)
    return tuple(map(convert, x)) if isinstance(x, tuple) else convert(x)


@feature.wraps("model:Model.predict", "self x operator callbacks")
def _predict(original: Any, model: Any, x: Any, operator: Any = None, callbacks: Any = None) -> Any:
    if operator is None:
        return original(model, x, None, callbacks)
    with ExitStack() as stack:
        if find("utils:get_num_args")(operator) == 3 and not _deepxde_has_it(model, operator):
            operator = _with_third_argument(model, x, operator)
            if bkd.backend_name == "tensorflow" and "zcs_parameters" in vars(model):
                module = find("model")  # The shift makes variables, so it cannot be traced.
                stack.enter_context(swapped(module, tf=Except(module.tf, function=lambda f: f)))
        if bkd.backend_name == "paddle":
            stack.enter_context(
                swapped(find("model"), paddle=Except(bkd.lib, to_tensor=_to_tensors))
            )
            stack.callback(find("gradients:clear"))
        return original(model, x, operator, callbacks)
