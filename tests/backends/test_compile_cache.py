import os

import pytest

import sciconfig as sc

STEP = """
import json, sciconfig as sc
from sciconfig import backend as bkd

hits = []
if bkd.jax:
    bkd.jax.monitoring.register_event_listener(lambda name, **_: hits.append("cache_hits" in name))
value = bkd.to_numpy(sc.jit(lambda x: bkd.tanh(x) * 3)(bkd.ones([4]))).tolist()
if bkd.torch:
    from torch._dynamo.utils import counters
    hits.append(counters["inductor"]["fxgraph_cache_hit"] > 0)
print(json.dumps([value, any(hits)]))
"""


@pytest.mark.parametrize(
    "compiler",
    [
        pytest.param("", marks=pytest.mark.backends("jax")),
        pytest.param(
            "torch_compile = 1", marks=[pytest.mark.backends("pytorch"), pytest.mark.exhaustive]
        ),
    ],
)
def test_a_second_start_finds_the_compiled_step(sandbox, backend, compiler):
    sandbox.write(sandbox.cwd.parent / "sciconfig.toml", f'compile_cache = "Steps"\n{compiler}')
    first, second = (sandbox.json(STEP, DDE_BACKEND=backend) for _ in range(2))
    assert (first[1], second[1]) == (False, True) and first[0] == second[0]
    assert os.listdir(sandbox.cwd.parent / "Steps")


def test_it_is_set_and_taken_back_or_refused(bkd, backend, tmp_path):
    def folder():
        if backend == "jax":
            return bkd.jax.config.jax_compilation_cache_dir
        from torch._inductor.runtime.cache_dir_utils import cache_dir

        return cache_dir()

    if backend not in ("jax", "pytorch"):
        with pytest.raises(sc.UnsupportedError, match="compile_cache.*has one: pytorch, jax"):
            sc.configure(compile_cache=tmp_path)
        return
    before = folder()
    with sc.override(compile_cache=tmp_path / "new"):
        assert folder() == sc.compile_cache == str(tmp_path / "new")
    assert folder() == before
    (tmp_path / "file").touch()
    with pytest.raises(sc.UnsupportedError, match="file is not a folder that can be written"):
        sc.configure(compile_cache=tmp_path / "file/below")
    with pytest.raises(sc.InvalidValueError, match="not a folder's path"):
        sc.configure(compile_cache="true")
