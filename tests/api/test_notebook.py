"""In a real Jupyter kernel, looking loads nothing, and a missed deadline says to restart."""

import sys

import pytest

pytestmark = pytest.mark.not_quick


@pytest.fixture
def kernel(sandbox, tmp_path_factory):
    from jupyter_client import KernelManager
    from jupyter_client.kernelspec import KernelSpec

    sockets = str(tmp_path_factory.mktemp("k") / "s")
    manager = KernelManager(transport="ipc", ip=sockets, connection_file=f"{sockets}.json")
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    manager._kernel_spec = KernelSpec(argv=command, language="python")
    manager.start_kernel(cwd=sandbox.cwd, env=sandbox.environ(SCICONFIG_DEFAULT_FLOAT="float64"))
    client = manager.client()
    try:
        client.start_channels()
        client.wait_for_ready(timeout=200)
        yield client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def run(kernel, cell):
    """The reply, and all that the cell showed."""
    shown = []
    reply = kernel.execute_interactive(cell, timeout=200, output_hook=shown.append)
    outputs = [each["content"] for each in shown if each["msg_type"] != "execute_input"]
    return reply["content"], str(outputs)


def test_a_session(kernel):
    run(kernel, "import sys, sciconfig as sc\nfrom sciconfig import backend as bkd, config")
    wanted = {"bkd.ta": "tanh", "sc.ra": "random_seed", "config.x": "xla_jit", "sc.real.": "name"}
    for jedi in (True, False):
        run(kernel, f"%config Completer.use_jedi = {jedi}")
        for text, name in {**wanted, "sc.": "mixed", "sc.backend_name.": "upper"}.items():
            matches = kernel.complete(text, reply=True, timeout=200)["content"]["matches"]
            is_offered = name in [match.rpartition(".")[2] for match in matches]
            # IPython's own completer does not look into what a module computes.
            assert is_offered or (text.count(".") > 1 and not jedi), (text, jedi)
    for text in ("sc.real", "sc.random_seed", "sc.backend_name", "sc.jit", "bkd.tanh"):
        assert kernel.inspect(text, reply=True, timeout=200)["content"]["found"], text
    assert "<Real float64>" in run(kernel, "sc.real")[1]
    for name in ("sc", "config", "sc.real", "bkd"):
        reply, shown = run(kernel, f"dir({name}); help({name}); {name}")
        assert reply["status"] == "ok" and "Help on" in shown
    cell = "assert not {'torch', 'jax', 'tensorflow', 'paddle'} & set(sys.modules)"
    reply, shown = run(kernel, f"{cell}\nsc.set_backend('numpy'); bkd.ones(1).dtype")
    assert reply["status"] == "ok" and "float64" in shown, shown
    reply, _ = run(kernel, "sc.set_backend('jax')")
    assert reply["ename"] == "TooLateError" and reply["evalue"].count("restart the kernel") == 1
