"""One plain DeepXDE script, run without sciconfig and under ``sciconfig run --deepxde``."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from support import BACKEND, TENSORFLOWS, Sandbox

TF2, TF1 = TENSORFLOWS
ALL = ("pytorch", "jax", TF2, TF1, "paddle")
SCRIPT = Path(__file__).with_name("problems.py")
#: Each is much like another that stays, and on these backends each trace takes seconds.
EXHAUSTIVE_ON = {
    "l1": TENSORFLOWS,
    "fractional": TENSORFLOWS,
    "one_pass.first_order": ("jax", *TENSORFLOWS),
    "faults.weights_after_each_seed": TENSORFLOWS,
    "operators.new_functions": TENSORFLOWS,
    "state.integral_equations": ("jax", TF2),
}

#: Each problem, with the backends on which DeepXDE alone solves it, and those that we add.
PROBLEMS = {
    "forward": (ALL, ()),
    "hard_constraint": (ALL, ()),
    "inverse": (ALL, ()),
    "fractional": (("pytorch", TF2, TF1, "paddle"), ("jax",)),
    "fractional_sparse": (("pytorch", TF1), ("jax", TF2, "paddle")),
    "fractional_inverse": (("pytorch", TF2, TF1), ("paddle",)),
    "operator": (("pytorch", TF2, TF1, "paddle"), ()),
    "l1": (ALL, ()),
    "l2": (ALL, ()),
    "l1_l2": (("jax", TF2, TF1), ("paddle",)),
    "forward_mode": (("pytorch", "jax", TF2, TF1), ()),
    "float64": (("pytorch", "jax", "paddle"), TENSORFLOWS),
    "forward_mode_float64": (("pytorch",), ("jax", *TENSORFLOWS)),
    "mixed": (("pytorch", TF2), ()),
    "layers": ((), (TF1,)),
}
SHARED = [name for name, (before, _) in PROBLEMS.items() if BACKEND in before]
ADDED = [name for name, (_, added) in PROBLEMS.items() if BACKEND in added]
OTHERS = {
    "pytorch": ["export", "calls"],
    "paddle": ["export", "calls", "silu_gradient"],
    **{name: ["calls", "stock_weights"] for name in TENSORFLOWS},
}.get(BACKEND, ["calls"])
#: Problems that name no framework, and that DeepXDE alone cannot solve on JAX.
PORTABLE = [
    "portable.every_condition",
    "portable.derivatives_of_expressions",
    "portable.both_kinds_of_variables",
    "portable.integral_equation",
]
EAGER = ("pytorch", "paddle")
#: Each problem, with its backends and what the log says of its derivatives.
WAYS = {
    "every_request": (ALL, ["takes one pass"]),
    "first_order": (ALL, ["no faster"]),
    "of_an_expression": (ALL, ["something other than the network's output"]),
    "unforeseen": (EAGER, ["takes one pass", "the first run did not need"]),
    "the_framework_s_own_gradient": ((*EAGER, *TENSORFLOWS), ["takes one pass"]),
    "changed_in_place": (("pytorch",), ["own way"]),
    "mixed_rows": ((*EAGER, *TENSORFLOWS), ["own way"]),
    # Alone, Paddle has no second derivative of it, and TensorFlow 1 on Keras 3 has no dropout.
    "dropout": (("pytorch", TF2), ["dropout"]),
}
ONE_PASS = {f"one_pass.{name}": lines for name, (where, lines) in WAYS.items() if BACKEND in where}
#: Functions that make their own assertions.
CHECKS = [
    "faults.every_network_in_float64",
    "faults.lbfgs_and_checkpoints",
    "faults.weights_after_each_seed",
    "state.sequences",
    "state.new_points_and_weights_need_no_trace",
    "state.conditions_that_read_their_points",
    "files.an_unbroken_run",
    "files.those_of_deepxde_and_the_samples",
]
CHECKS += {
    TF2: ["state.weights_that_are_variables", "state.control_flow_on_tensors"],
    TF1: ["state.weights_that_are_variables", "faults.a_new_graph_takes_the_seed"],
    "paddle": ["faults.derivatives_of_any_order", "faults.the_rate_decays"],
}.get(BACKEND, [])
CHECKS += ["state.integral_equations"]
if BACKEND != "jax":
    CHECKS += ["operators.residuals", "operators.new_functions", "operators.resampling"]
if BACKEND in ("pytorch", TF2, "paddle"):
    CHECKS += ["operators.zero_coordinate_shift"]
if BACKEND == "jax":
    CHECKS += [
        "on_jax.every_style_of_equation",
        "on_jax.a_style_is_settled_by_its_first_use",
        "on_jax.auxiliary_variables_in_predict",
        "on_jax.lbfgs_with_callbacks",
        "on_jax.files",
        "on_jax.gaps",
    ]
RESUMING = {
    "another_rate_after_restore": ALL,
    "restore_before_compile": ALL,
    "a_trained_network_in_a_new_model": ("pytorch", "jax", TF2, "paddle"),
    "lbfgs_twice": EAGER,
    "frozen_layers": ("pytorch",),
    "assignments_on_jax": ("jax",),
    "a_loss_weight_changed_in_place": ("jax", *TENSORFLOWS),
    "a_pickle_on_keras": (TF2,),
    "a_history_with_other_metrics": ("pytorch",),
}
CHECKS += [f"resuming.{name}" for name, where in RESUMING.items() if BACKEND in where]
if not os.environ.get("TEST_EXHAUSTIVE"):
    LEFT_OUT = {name for name, where in EXHAUSTIVE_ON.items() if BACKEND in where}
    SHARED = [name for name in SHARED if name not in LEFT_OUT]
    CHECKS = [name for name in CHECKS if name not in LEFT_OUT]
    ONE_PASS = {name: lines for name, lines in ONE_PASS.items() if name not in LEFT_OUT}
BRIDGE = ("-m", "sciconfig", "run", "--deepxde")

pytestmark = [pytest.mark.backends(*ALL), pytest.mark.slow_on("jax", TF2, TF1, "paddle")]


@pytest.fixture(scope="module")
def run(tmp_path_factory, caches):
    def run(*words):
        done = Sandbox(tmp_path_factory.mktemp("deepxde")).run(sys.executable, *words, **caches)
        return {**json.loads(done.stdout.splitlines()[-1]), "stderr": done.stderr}

    return run


@pytest.fixture(scope="module")
def alone(run):
    return run(SCRIPT, *SHARED, *OTHERS, *ONE_PASS)


@pytest.fixture(scope="module")
def bridged(run):
    portable = PORTABLE if BACKEND == "jax" else []
    return run(*BRIDGE, SCRIPT, *SHARED, *ADDED, *OTHERS, *ONE_PASS, *CHECKS, *portable)


@pytest.fixture(scope="module")
def alone_on_pytorch(tmp_path_factory, caches):
    sandbox, variables = Sandbox(tmp_path_factory.mktemp("deepxde")), {"DDE_BACKEND": "pytorch"}
    done = sandbox.run(sys.executable, SCRIPT, *PORTABLE, **{**caches, **variables})
    return json.loads(done.stdout.splitlines()[-1])


def result(outcome):
    assert "error" not in outcome, outcome["error"]
    return outcome["result"]


@pytest.mark.parametrize("name", SHARED)
def test_a_problem_gives_the_same_losses(alone, bridged, name):
    before, now = result(alone[name]), result(bridged[name])
    half = 2e-3 * (name == "mixed")  # We add up the terms of a float16 mean in float32.
    assert now["first"] == pytest.approx(before["first"], rel=half or 1e-5)
    assert now.get("also", []) == pytest.approx(before.get("also", []), rel=1e-4)
    # JAX's own L1 penalty pushes a bias that starts at zero, and ours does not.
    is_changed = BACKEND == "jax" and name.startswith("l1")
    assert now["last"] == pytest.approx(before["last"], rel=2e-2 if is_changed else half or 1e-4)
    assert now["last"] != now["first"]


@pytest.mark.backends("jax", TF2, TF1, "paddle")
@pytest.mark.parametrize("name", ADDED)
def test_a_problem_that_failed_now_trains(bridged, name):
    now = result(bridged[name])
    assert 0 < sum(now["last"]) < sum(now["first"])


@pytest.mark.parametrize("name", ONE_PASS)
def test_either_way_gives_deepxde_s_losses_and_says_so(alone, bridged, name):
    before, now = result(alone[name]), result(bridged[name])
    # On JAX, DeepXDE alone keeps its biases in float32.
    assert now["losses"] == pytest.approx(before["losses"], rel=2e-8 if BACKEND == "jax" else 1e-10)
    assert len(now["log"]) == len(ONE_PASS[name]), now["log"]
    assert all(words in line for words, line in zip(ONE_PASS[name], now["log"])), now["log"]


@pytest.mark.parametrize("name", CHECKS)
def test_a_script_s_own_assertions_hold(bridged, name):
    assert result(bridged[name]) is None


@pytest.mark.backends("jax")
@pytest.mark.parametrize("name", PORTABLE)
def test_a_script_for_pytorch_gives_the_same_on_jax(alone_on_pytorch, bridged, name):
    assert result(bridged[name]) == pytest.approx(result(alone_on_pytorch[name]), rel=1e-9)


def test_every_call_that_worked_gives_the_same(alone, bridged):
    worked = {call: x["result"] for call, x in alone["calls"].items() if "result" in x}
    assert len(worked) > 0.8 * len(alone["calls"])
    for call, before in worked.items():
        now = result(bridged["calls"][call])
        assert now["repr"] == before["repr"], call
        assert now.get("entries", []) == pytest.approx(before.get("entries", []), rel=1e-5), call


def test_deepxde_s_own_layer_did_not_run(alone, bridged):
    assert "Using backend" in alone["stderr"]
    assert "Using backend" not in bridged["stderr"]
    assert "ConfigWarning" not in bridged["stderr"]


def test_float64_reaches_the_network(bridged):
    assert result(bridged["float64"])["dtype"] == "float64"


@pytest.mark.backends("jax")
def test_float64_reaches_the_flax_weights(alone, bridged):
    assert result(alone["float64"])["weights"] == ["float32"]
    assert result(bridged["float64"])["weights"] == ["float64"]


@pytest.mark.backends("pytorch", "jax", *TENSORFLOWS)
def test_forward_mode_trains_as_reverse_mode_does_in_float64(bridged):
    forward, reverse = result(bridged["forward_mode_float64"]), result(bridged["float64"])
    assert forward["last"] == pytest.approx(reverse["last"], rel=1e-11)


@pytest.mark.backends("pytorch", TF2)
def test_mixed_precision_computes_in_float16(bridged):
    assert result(bridged["mixed"])["half"]


@pytest.mark.backends("pytorch", "paddle")
def test_a_network_can_be_exported(alone, bridged):
    assert result(bridged["export"]) == pytest.approx(result(alone["export"]), rel=1e-5)


@pytest.mark.backends("paddle")
def test_the_weight_gradient_through_silu_is_right(bridged):
    def second_derivative(w):
        s = 1 / (1 + np.exp(-w / 2))
        return w**2 * s * (1 - s) * (2 + w / 2 * (1 - 2 * s))

    expected = (second_derivative(1 + 1e-6) - second_derivative(1 - 1e-6)) / 2e-6
    assert result(bridged["silu_gradient"]) == pytest.approx(expected, rel=1e-5)


@pytest.mark.backends(*TENSORFLOWS)
def test_the_seed_decides_the_keras_weights(alone, bridged):
    one, two, _ = result(alone["stock_weights"])
    assert one == two
    one, two, one_again = result(bridged["stock_weights"])
    assert one == one_again
    assert not np.allclose(one, two)
    assert not np.allclose(*one), "Two layers of one shape start equal."


@pytest.mark.backends(TF2)
def test_two_seeded_runs_on_keras_3_agree(bridged, run):
    again = run(*BRIDGE, SCRIPT, "stock_weights")
    assert result(again["stock_weights"]) == result(bridged["stock_weights"])
