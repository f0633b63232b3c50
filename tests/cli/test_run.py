"""``sciconfig run``: the settings hold, and otherwise it is ``python script.py``."""

import json
import random
import sys

import numpy as np
import pytest
from support import TENSORFLOWS

#: What a script that has never heard of sciconfig sees: its float, and two draws.
NATIVE = {
    "pytorch": (
        "import torch",
        "torch.zeros(1).dtype",
        "torch.rand(1).item()",
        "torch.manual_seed(7)",
    ),
    # Keras imports TensorFlow, so the settings must wait for the end of both imports.
    "tensorflow": (
        "import keras, tensorflow as tf",
        "keras.layers.Dense(1).dtype",
        "float(tf.random.uniform([]))",
        "tf.random.set_seed(7)",
    ),
    "paddle": (
        "import paddle",
        "paddle.zeros([1]).dtype",
        "paddle.rand([1]).item()",
        "paddle.seed(7)",
    ),
}


def last_line(done):
    return json.loads(done.stdout.splitlines()[-1])


def test_the_script_sees_what_python_would_show_it(cli, sandbox):
    sandbox.write("folder/neighbour.py", "")
    sandbox.write(
        "folder/s.py",
        """
        import os, sys, neighbour
        os.chdir("/")
        print(sys.argv, sys.path[0], __name__, __file__, __spec__, __doc__, __package__)
        print(sys.modules["__main__"].__dict__ is globals(), "numpy" in sys.modules)
        def fail(how):
            exec(how)
        fail(sys.argv[1])
        """,
    )
    for how in ("pass", "sys.exit(7)", "sys.exit('why')", "1 / 0", "raise KeyboardInterrupt"):
        words = ["folder/s.py", how, "--help", "two words", ""]
        plain = sandbox.run(sys.executable, *words, check=False)
        ours = cli("run", "--random-seed", 1, *words, status=plain.returncode)
        assert (ours.stdout, ours.stderr) == (plain.stdout, plain.stderr)


def test_a_syntax_error_is_shown_with_its_line(cli, sandbox):
    sandbox.write("s.py", "\nx = = 1")
    assert 's.py", line 2' in cli("run", "s.py", status=1).stderr


@pytest.mark.not_quick
def test_every_source_holds_for_a_script_that_never_imports_sciconfig(cli, sandbox):
    sandbox.write("sciconfig.toml", "random_seed = 7")
    sandbox.write(
        "s.py",
        """
        import json, os, random
        first = random.random()
        os.chdir("/")
        import numpy as np, threadpoolctl
        second = np.random.rand()
        import jax
        threads = max(pool["num_threads"] for pool in threadpoolctl.threadpool_info())
        draws = [first, random.random(), second, np.random.rand()]
        print(json.dumps([str(jax.numpy.zeros(1).dtype), threads, draws]))
        """,
    )
    python = random.Random(7)
    draws = [python.random(), python.random(), *np.random.RandomState(7).rand(2)]
    # PyTorch is the backend that would be detected.
    done = cli("run", "--default-float", "float64", "s.py", SCICONFIG_INTRA_OP_THREADS=1)
    assert last_line(done) == ["float64", 1, draws]
    assert done.stderr == ""


@pytest.mark.slow_on(*TENSORFLOWS)
@pytest.mark.backends(*NATIVE)
def test_a_native_script_is_seeded_once_and_keeps_its_place_at_the_load(cli, sandbox, backend):
    imports, dtype, draw, seed = NATIVE[backend]
    sandbox.write(
        "s.py",
        f"""
        import json, numpy as np
        host = [np.random.rand()]
        {imports}
        dtype, ours = str({dtype}), [{draw}]
        host.append(np.random.rand())
        import sciconfig
        sciconfig.configure()
        ours.append({draw})
        host.append(np.random.rand())
        {seed}
        print(json.dumps([sciconfig.backend_name, dtype, host, ours, [{draw}, {draw}]]))
        """,
    )
    done = cli("run", "--default-float=float64", "--random-seed=7", "s.py")
    name, dtype, host, ours, native = last_line(done)
    assert name == backend and "float64" in dtype.lower()
    assert host == list(np.random.RandomState(7).rand(3))
    assert ours == native


@pytest.mark.not_quick
def test_a_named_backend_loads_when_the_script_imports_its_framework(cli, sandbox):
    sandbox.write(
        "s.py", "import jax, numpy; print(jax.config.jax_enable_x64, numpy.random.rand())"
    )
    flags = ["--backend=jax", "--default-float=fp64", "--random-seed=7"]
    done = cli("run", *flags, "s.py", SCICONFIG_BACKEND="paddle")
    assert done.stdout == f"True {np.random.RandomState(7).rand()}\n"


@pytest.mark.not_quick
def test_the_script_may_still_meet_its_own_deadlines(cli, sandbox, stored):
    sandbox.write("sciconfig.toml", 'backend = "pytorch"')
    sandbox.write(
        "s.py",
        """
        import sys, jax, sciconfig as sc
        sc.set_backend("jax")
        sc.set_num_threads(1)
        print(sc.backend.zeros(1).dtype, "torch" in sys.modules)
        """,
    )
    done = cli("run", "--record", "run.json", "--default-float", "float64", "s.py")
    assert done.stdout == "float64 False\n"
    assert stored()["settings"]["intra_op_threads"] == {
        "value": 1,
        "source": "code",
        "effective": 1,
    }


@pytest.mark.not_quick
def test_a_flag_that_the_script_s_backend_refuses_ends_the_run(cli, sandbox):
    for code in (
        "try:\n import jax\nexcept Exception:\n pass",
        "import sciconfig as sc; sc.set_backend('numpy'); sc.configure()",
    ):
        sandbox.write("s.py", f"{code}\nprint('went on')")
        done = cli("run", "--torch-compile", "s.py", status=2)
        (message,) = done.stderr.splitlines()
        assert "(from --torch-compile) is not supported" in message and not done.stdout


def test_workers_unpickle_from_the_script_and_get_the_flags(cli, sandbox, stored):
    sandbox.write(
        "s.py",
        """
        import atexit, multiprocessing, os, pickle, sys
        import sciconfig as sc

        def work(_):
            sc.record(worker=1)
            return sc.backend_name, sc.default_float()

        if __name__ == "__main__":
            atexit.register(lambda: sc.record(late=pickle.loads(pickle.dumps(work)) is work))
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(*pool.map(work, [0])[0], flush=True)
            if not os.fork():
                sys.exit(5)
            os.wait()
            print(open("run.json").read().count('"exit_status": null'))
        """,
    )
    done = cli("run", "--backend=numpy", "--default-float=float64", "--record=run.json", "s.py")
    assert done.stdout == "numpy float64\nnumpy float64\n1\n"
    assert stored()["exit_status"] == 0
    assert {name: series[0]["data"] for name, series in stored()["values"].items()} == {
        "late": [True]
    }


@pytest.mark.backends("pytorch")
def test_deepxde_runs_on_top_and_a_drawn_seed_turns_on_no_determinism(cli, sandbox, stored):
    sandbox.write(
        "s.py",
        """
        import torch, deepxde as dde
        print(dde.config.default_float(), dde.config.random_seed, torch.initial_seed())
        print(torch.are_deterministic_algorithms_enabled())
        """,
    )
    done = cli("run", "--deepxde", "--default-float=float64", "--record=run.json", "s.py")
    record = stored()
    assert done.stdout.split() == ["float64", *[str(record["drawn_seed"])] * 2, "False"]
    assert record["deepxde"] and {"torch", "deepxde"} <= set(record["versions"])
