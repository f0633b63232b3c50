"""The compiler, the user's cache, and what happens without either."""

import json
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sciconfig._cgen import cache, compiler
from sciconfig._cli import doctor

SOURCE = "int answer(void) { return 42; }\n"
STEP = """
    import json, logging, os, sys
    import numpy as np
    import sciconfig as sc
    from sciconfig import xp

    logging.basicConfig(level=logging.INFO)
    rng = np.random.default_rng(0)
    w = [sc.as_real(rng.normal(0, 0.2, shape)) for shape in [(2, 50), (50, 50), (50, 1)]]
    x = sc.as_real(rng.uniform(-1, 1, (512, 2)))

    def loss(w):
        network = lambda x: xp.tanh(xp.tanh(x @ w[0]) @ w[1]) @ w[2]
        return xp.sum(sc.partials(network, (0, 0))(x)[0] ** 2)

    def step():
        return sc.to_numpy(sc.grad(loss)(w)[1]).tolist()
"""


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Counts the runs of the compiler, with an empty cache."""
    log, wrapper = tmp_path / "runs", tmp_path / "my cc"
    log.touch()
    wrapper.write_text(f'#!/bin/sh\necho >> {log}\nexec {shutil.which("cc")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("CC", f"'{wrapper}' -w")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return lambda: len(log.read_text())


def entries():
    return list(Path(cache.path()).iterdir())


def test_the_key_holds_the_source_the_flags_and_the_processor(runs, monkeypatch):
    assert [compiler.load(SOURCE).answer() for _ in range(2)] == [42, 42] and runs() == 1
    assert compiler.load(SOURCE.replace("42", "7")).answer() == 7
    assert compiler.load(SOURCE, ["-O0"]).answer() == 42
    monkeypatch.setattr(compiler, "_processor", lambda: "another")
    assert compiler.load(SOURCE).answer() == 42 and runs() == 4
    assert os.stat(cache.path()).st_mode & 0o777 == 0o700


@pytest.mark.parametrize("damage", [lambda b: b[:5000], lambda b: b[:-1] + b"x", lambda b: b""])
def test_a_damaged_entry_is_built_again(runs, damage):
    compiler.load(SOURCE)
    (entry,) = entries()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compiler.load(SOURCE).answer() for _ in range(2)] == [42, 42] and runs() == 2


@pytest.mark.parametrize(
    "flag", ["-ffast-math", "-Ofast", "-fassociative-math", "-fvisibility=hidden"]
)
def test_flags_in_cc_change_no_result(monkeypatch, flag):
    monkeypatch.setenv("CC", f"cc -fno-signed-zeros -fno-trapping-math {flag}")
    source = "int rounded(int n) { return (n * 0.1f + 0x1.8p23f - 0x1.8p23f) * 10; }\n"
    assert compiler.load(source, keeps=False).rounded(27) == 30


def test_a_compiler_that_insists_on_fast_math_is_refused():
    with pytest.raises(compiler.CannotCompile, match="fast math is on"):
        compiler.load(compiler.text_of("kernel.h"), ["-ffast-math"], keeps=False)


def test_many_compile_at_once(runs):
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: compiler.load(SOURCE).answer(), range(6))) == {42}
    assert len(entries()) == 1


def test_the_least_recently_used_go_first(runs, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for age, key in enumerate("ab"):
        cache.write(key, bytes(1000))
        os.utime(Path(cache.path(), f"{key}.kernel"), (age, age))
    assert cache.read("a") == bytes(1000)
    cache.write("c", bytes(1000))
    assert sorted(entry.stem for entry in entries()) == ["a", "c"]


def test_a_folder_that_others_can_write_to_is_not_used(runs):
    compiler.load(SOURCE)
    os.chmod(cache.path(), 0o777)
    assert compiler.load(SOURCE).answer() == 42 and runs() == 2


def test_a_home_that_cannot_be_written(runs, tmp_path):
    (tmp_path / "cache").write_text("Even root can make no folder in a file.")
    assert compiler.load(SOURCE).answer() == 42


@pytest.mark.parametrize(("cc", "reason"), [("no-such-cc", "was not found"), ("false", "failed")])
def test_without_a_compiler_the_ops_run(sandbox, monkeypatch, cc, reason):
    script = f"""{STEP}
    found = [step(), step()]
    with sc.override(kernels="off"):
        assert found == [step()] * 2
    print(json.dumps(sc.describe()["generated_kernels"]))
    """
    done = sandbox.python(script, CC=cc, DDE_BACKEND="numpy")
    (line,) = (line for line in done.stderr.splitlines() if "generated kernel" in line)
    assert reason in line and '"ran": []' in done.stdout and reason in done.stdout
    monkeypatch.setenv("CC", cc)
    assert reason in doctor._generated_kernels(doctor._Examination())


def test_the_record_names_the_kernel(sandbox):
    script = sandbox.write("script.py", f"{STEP}\n    step()")
    command = sys.executable, "-m", "sciconfig", "run", "--record", "run.json", script
    sandbox.run(*command, DDE_BACKEND="numpy")
    record = json.loads((sandbox.cwd / "run.json").read_text())
    assert record["hardware"]["generated_kernels"] == ["dense layers"]


@pytest.mark.backends("jax")
def test_building_a_kernel_does_not_make_jit_trace_again(sandbox, tmp_path):
    script = f"""{STEP}
    traces = sc.jit(lambda w: print("traced", file=sys.stderr) or loss(w))
    traces(w), traces(w)
    assert sc.describe()["generated_kernels"]["ran"]
    """
    done = sandbox.python(script, DDE_BACKEND="jax", XDG_CACHE_HOME=tmp_path / "cache")
    assert done.stderr.count("traced\n") == 1


@pytest.mark.parametrize(("threads", "of_blas", "own"), [(1, 1, 0), (3, 3, 0), (3, 2, 2)])
def test_threads_are_obeyed_and_survive_a_fork(sandbox, threads, of_blas, own):
    script = f"""{STEP}
    import threadpoolctl

    threadpoolctl.threadpool_limits({of_blas}, "blas")
    with sc.override(kernels="off"):
        step()
    before = len(os.listdir("/proc/self/task"))
    expected = step()
    added = len(os.listdir("/proc/self/task")) - before
    if not (child := os.fork()):
        os._exit(step() != expected)
    assert step() == expected  # OpenBLAS has ended its threads for the fork.
    print(json.dumps([added, os.waitpid(child, 0)[1], sc.describe()["generated_kernels"]["ran"]]))
    """
    found = sandbox.json(script, SCICONFIG_INTRA_OP_THREADS=threads, DDE_BACKEND="numpy")
    assert found == [own, 0, ["dense layers"]]
