"""Overrides that end in any order, and writes that are interrupted at any line."""

import asyncio
import gc
import itertools
import os
import sys

import numpy as np
import pytest

import sciconfig as sc
from sciconfig._runtime import streams
from sciconfig._runtime.state import runtime


def float_now():
    return sc.backend.ones(1).dtype.name


def test_generators_and_tasks_that_interleave(fresh):
    def generator():
        with sc.override(default_float="float64"):
            yield

    for _ in zip(generator(), generator()):
        assert float_now() == "float64"
    assert float_now() == "float32"

    async def task(name, steps):
        with sc.override(default_float=name):
            for _ in range(steps):
                await asyncio.sleep(0)
            return float_now()

    async def both():
        return await asyncio.gather(task("float64", 1), task("float16", 3))

    assert asyncio.run(both())[1] == "float16"
    assert float_now() == "float32"


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_blocks_may_end_in_any_order(fresh, order):
    sc.configure(random_seed=9, default_float="float32")
    before = sc.describe(), sc.get_rng_state()
    settings = [
        {"default_float": "float64", "random_seed": 1},
        {"default_float": "float16", "autodiff": "forward"},
        {"random_seed": 2, "default_float": "float64"},
    ]
    blocks = {index: sc.override(**each) for index, each in enumerate(settings)}
    for block in blocks.values():
        block.__enter__()
    for index in order:
        blocks.pop(index).__exit__(None, None, None)
        left = {"default_float": "float32", "random_seed": 9}
        for other in blocks:
            left.update(settings[other])
        assert (float_now(), sc.random_seed) == (left["default_float"], left["random_seed"])
    assert (sc.describe(), sc.get_rng_state()) == before


def test_the_collector_may_end_a_block_during_another_write(fresh, monkeypatch):
    from sciconfig._backends.numpy.controls import CONTROLS

    block = [sc.override(default_float="float64")]
    block[0].__enter__()
    control = CONTROLS.settings["deterministic"]
    monkeypatch.setattr(control, "apply", lambda *_: (block.clear(), gc.collect()))
    sc.set_deterministic(True)
    assert (float_now(), sc.deterministic) == ("float32", True)


def interrupted(call, at):
    """Raise KeyboardInterrupt at the so-manieth line of ours. False if the call ends before."""
    lines, package = itertools.count(), os.path.dirname(sc.__file__)

    def trace(frame, event, _):
        if not frame.f_code.co_filename.startswith(package):
            return None
        if event == "line" and next(lines) == at:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def observed():
    generator = np.random.get_state()[1].tobytes()
    return float_now(), sc.default_float(), sc.autodiff, sc.random_seed, generator, {**os.environ}


CHANGE = {"default_float": "float64", "random_seed": 1, "autodiff": "forward"}
STRIDES = [23, pytest.param(1, marks=pytest.mark.exhaustive)]


def with_block():
    with sc.override(**CHANGE):
        pass


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stride", STRIDES)
@pytest.mark.parametrize("call", [sc.override(**CHANGE)(lambda: None), with_block], ids="@w")
def test_ctrl_c_at_any_line_leaves_no_override(fresh, call, stride):
    sc.set_random_seed(0)
    before, at = observed(), 0
    while interrupted(call, at):
        assert observed() == before and not runtime._blocks, at
        at += stride
    assert at > 100


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("stride", STRIDES)
def test_ctrl_c_at_any_line_leaves_a_setter_done_or_undone(fresh, stride):
    def start():
        sc.configure(default_float="float32", random_seed=0, autodiff="reverse", devices=None)
        return observed()

    def change():
        sc.configure(**CHANGE, devices="cpu")

    change()
    done, undone, at = observed(), start(), 0
    while interrupted(change, at):
        assert observed() in (done, undone), at
        assert start() == undone, at
        at += stride
    assert at > 100


def test_a_seeding_touches_only_the_streams_in_use(fresh, monkeypatch):
    sc.set_random_seed(0)
    held = [sc.rng(f"step {step}") for step in range(300)]
    expected = [np.random.Generator(streams.fresh_bits(("step 7", False))).random(2).tolist()]
    found, made = [held[7].random()], []
    monkeypatch.setattr(np.random, "PCG64", lambda *a, k=np.random.PCG64: made.append(1) or k(*a))
    with sc.override(random_seed=1):
        assert held[7].random() not in expected[0]
    assert [[*found, held[7].random()]] == expected and len(made) == 1
