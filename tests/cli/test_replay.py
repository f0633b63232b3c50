"""Run records: what they hold, when they are written, and their replay."""

import json
import re
import shutil
import signal
import sys

import launchers
import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig._cli import run_records

SAMPLE = ROOT / "tests/samples/record-1"
SCRIPT = """
    import random, sys, numpy as np, sciconfig as sc
    sc.record(before=[random.random(), np.random.rand()], words=len(sys.argv))
    sc.record(x=sc.backend.as_real(sc.rng().normal(size=3)))
    sc.set_default_float("float16")
    sc.set_random_seed(5)
    sc.record(x=sc.backend.as_real(sc.rng().normal(size=3)))
    """


def test_a_record_holds_the_run_and_nothing_else_from_the_environment(cli, sandbox, stored):
    path = sandbox.write("sciconfig.toml", 'backend = "numpy"')
    sandbox.write(
        "s.py", "import os, sciconfig as sc; os.chdir('/'); sc.record(a=sc.backend.ones(2))"
    )
    variables = {"SCICONFIG_AUTODIFF": "forward", "API_TOKEN": "hunter2"}
    cli("run", "--record", "out/run.json", "--default-float=fp64", "s.py", "-n", **variables)
    record = stored("out/run.json")
    assert next(iter(record.items())) == ("sciconfig_record", 1)
    assert "hunter2" not in json.dumps(record) and "API_TOKEN" not in json.dumps(record)
    sources = {name: setting["source"] for name, setting in record["settings"].items()}
    assert {name: source for name, source in sources.items() if source != "default"} == {
        "backend": str(path),
        "default_float": "--default-float",
        "random_seed": "drawn",
        "autodiff": "SCICONFIG_AUTODIFF",
    }
    assert record["versions"]["numpy"] == np.__version__ and record["hardware"]["cores"] > 0
    assert (record["script"], record["arguments"], record["exit_status"]) == ("s.py", ["-n"], 0)
    ones = {"dtype": "float64", "precision": "float64", "shape": [2], "data": [1.0, 1.0]}
    assert record["values"] == {"a": [ones]}
    assert [file.name for file in (sandbox.cwd / "out").iterdir()] == ["run.json"]

    code = "import sciconfig as sc; print(sc.default_float(), sc.random_seed)"
    done = sandbox.python(code, SCICONFIG_FILE="out/run.json")
    assert done.stdout.split() == ["float64", str(record["drawn_seed"])]


@pytest.mark.parametrize(
    ("ending", "status", "noted"),
    [
        ("1 / 0", 1, 1),
        ("raise SystemExit(3)", 3, 3),
        ("import os; os.environ['SCICONFIG_TF32'] = 'maybe'; sciconfig.configure()", 1, 1),
        ("signal.raise_signal(signal.SIGINT)", -signal.SIGINT, 130),
        ("signal.raise_signal(signal.SIGTERM)", -signal.SIGTERM, 143),
        ("signal.raise_signal(signal.SIGKILL)", -signal.SIGKILL, None),
    ],
)
def test_the_record_is_written_when_the_script_fails(cli, sandbox, stored, ending, status, noted):
    # A shell starts its background jobs with SIGINT ignored.
    start = "import signal, sciconfig; signal.signal(signal.SIGINT, signal.default_int_handler)"
    sandbox.write("s.py", f"{start}\nsciconfig.record(a=1)\n{ending}")
    cli("run", "--record", "run.json", "s.py", status=status)
    record = stored()
    assert (record["exit_status"], list(record["values"])) == (noted, ["a"])
    assert record["seed_drawn"] and record["backend"] == "numpy"


@pytest.mark.not_quick
def test_a_replay_ignores_today_s_sources_and_repeats_the_script_s_changes(cli, sandbox, stored):
    sandbox.write("s.py", SCRIPT)
    cli("run", "--record=run.json", "s.py", "a", DDE_BACKEND="np", SCICONFIG_DEFAULT_FLOAT="fp64")
    first = stored()
    assert [x["dtype"] for x in first["values"]["x"]] == ["float64", "float16"]
    assert first["configuration"]["random_seed"] == 5 and not first["seed_drawn"]

    sandbox.write("sciconfig.toml", "this is not TOML")
    sandbox.write(sandbox.home / ".config/sciconfig/config.toml", "xla_jit = true")
    today = {"DDE_BACKEND": "jax", "SCICONFIG_RANDOM_SEED": 1, "SCICONFIG_FILE": "absent.toml"}
    done = cli("run", "--replay=run.json", "--record=again.json", "--check", **today)
    assert "The replay agrees" in done.stderr and "Changed" not in done.stderr
    for key in ("values", "configuration", "given", "drawn_seed"):
        assert stored("again.json")[key] == first[key]


def test_a_record_replaces_no_other_kind_of_file(cli, sandbox):
    sandbox.write("s.py", "")
    data = sandbox.write("data.json", "[1, 2]")
    assert "earlier record" in cli("run", "--record", "data.json", "s.py", status=2).stderr
    assert data.read_text() == "[1, 2]"
    record = sandbox.write(sandbox.home / "run.json", "")
    for _ in range(2):
        cli("run", "--record=~/run.json", "s.py", DDE_BACKEND="numpy")
        assert "sciconfig_record" in record.read_text()


def test_a_replay_says_what_differs(cli, sandbox, stored):
    sandbox.write("s.py", SCRIPT)
    cli("run", "--backend=numpy", "--record=run.json", "s.py")
    record = stored()
    record["versions"]["numpy"] = "0.9"
    record["values"]["before"][0]["data"][0] += 1
    sandbox.write("run.json", json.dumps(record))
    sandbox.write("s.py", SCRIPT + "# edited")
    done = cli("run", "--replay=run.json", "--autodiff=forward", "s.py")
    table = {line.split()[0]: line.split()[1:] for line in done.stderr.splitlines()[::-1] if line}
    assert table["numpy"] == ["0.9", np.__version__] and table["autodiff"] == ["-", "forward"]
    assert "script" in table and (table["before"][-1], table["x"][-1]) == ("DIFFERS", "ok")
    cli("run", "--replay=run.json", "--check", status=1)
    cli("run", "--replay=run.json", "--check", "--rtol=1")

    record["given"]["devices"] = "63"
    sandbox.write("run.json", json.dumps(record))
    assert "A flag overrides the record" in cli("run", "--replay=run.json", status=2).stderr
    cli("run", "--replay=run.json", "--devices=cpu")


def test_a_drawn_seed_is_new_each_time_and_yields_to_any_other(cli, sandbox, stored):
    sandbox.write(
        "s.py",
        """
        import sys, sciconfig as sc
        if sys.argv[1:]:
            sc.set_defaults(random_seed=0)
        sc.record(x=sc.rng().uniform())
        """,
    )

    def seed(*words, **variables):
        cli("run", "--backend=numpy", "--record=run.json", *words, **variables)
        cli("run", "--replay=run.json", "--check")
        return stored()["configuration"]["random_seed"], stored()["seed_drawn"]

    first, second = seed("s.py"), seed("--random-seed=none", "s.py", "default")
    assert first != second and first[1] and second[1]
    assert seed("s.py", "default") == (0, False)
    assert seed("s.py", "default", SCICONFIG_RANDOM_SEED=4) == (4, False)


@pytest.mark.not_quick
def test_ranks_share_one_drawn_seed_and_one_record(cli, sandbox, stored):
    sandbox.write(
        "s.py",
        """
        import sys, numpy as np, sciconfig as sc
        seeds = sc.parallel.gather(np.array([sc.random_seed], float))
        sc.record(rank=sc.rank, seeds=[seeds.min(), seeds.max()], x=sc.rng().uniform())
        if sys.argv[1:] and sc.rank == 0:
            exec(sys.argv[1])
        sc.parallel.barrier()
        """,
    )

    def on_two_ranks(*words):
        command = ["-m", "sciconfig", "run", "--record=run.json", *words]
        return launchers.run(sandbox, "openmpi", 2, *command, check=False, timeout=60)

    assert on_two_ranks("--backend=numpy", "s.py").returncode == 0
    record = stored()
    assert record["parallel"] == {"launcher": "openmpi", "world_size": 2}
    assert record["values"]["seeds"][0]["data"] == [record["drawn_seed"]] * 2
    assert record["values"]["rank"][0]["data"] == [0]
    assert re.search("world_size +2 +1", cli("run", "--replay=run.json", "--check").stderr)

    for ending, status in (("1 / 0", 1), ("raise SystemExit(3)", 3)):
        done = on_two_ranks("--backend=numpy", "s.py", ending)
        assert done.returncode == stored()["exit_status"] == status
        assert "rank 0 of 2" in done.stderr and "x" in stored()["values"]
    (sandbox.cwd / "run.json").unlink()
    sandbox.write(
        "s.py", SCRIPT + "sc.parallel.barrier(); 1 / (1 - sc.rank); sc.parallel.barrier()"
    )
    assert on_two_ranks("--backend=numpy", "s.py").returncode and "before" in stored()["values"]
    for words, variables in (
        ("--random-seed N, or name the backend.", {"PMI_RANK": 1, "PMI_SIZE": 2}),
        ("--random-seed N.", {"RANK": 1, "WORLD_SIZE": 2, "DDE_BACKEND": "pytorch"}),
    ):
        assert words in cli("run", "--record=run.json", "s.py", status=2, **variables).stderr
    assert "launcher" in cli("compare", "s.py", status=2, PMI_RANK=1, PMI_SIZE=2).stderr


def test_a_record_of_format_1_opens_whole():
    text = (SAMPLE / "run.json").read_text()
    record = run_records.read(str(SAMPLE / "run.json"))
    written, original = json.loads(run_records.dumps(record)), json.loads(text)
    assert {key: written[key] for key in original} == original
    values = {name: series[-1].array for name, series in record.values.items()}
    assert str(values["odd"].tolist()) == "[nan, inf, -inf, -0.0]"
    assert values["count"] == 2**63 - 1 and values["flags"].tolist() == [True, False]
    assert (values["wave"], values["wave"].dtype) == (1 - 2j, np.complex64)
    assert (values["half"], values["empty"].shape) == (np.float16(0.1), (0, 2))
    assert values["layers['w'][1]"].dtype == np.uint8
    assert len(record.values["loss"]) == 3


def test_a_record_of_format_1_replays_and_configures(cli, sandbox):
    shutil.copytree(SAMPLE, sandbox.cwd / "old")
    done = cli("run", "--replay", "old/run.json", "--check", "--rtol", 0)
    assert "old/script.py --steps 3" in done.stderr and "The replay agrees" in done.stderr
    code = "import sciconfig as sc; print(sc.default_float(), sc.autodiff)"
    done = sandbox.run(sys.executable, "-c", code, SCICONFIG_FILE="old/run.json")
    assert done.stdout == "float64 forward\n"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sciconfig_record": 3}, "format 3.*Upgrade sciconfig"),
        ({"given": []}, "damaged at 'given'"),
        ({"drawn_seed": "1"}, "damaged at 'drawn_seed'"),
        ({"arguments": [1]}, "damaged at 'arguments'"),
        ({"values": {"a": []}}, "damaged at 'values'"),
        ({"values": {"a": [1]}}, "damaged at 'values'"),
        ({"values": {"a": [{"dtype": "float32"}]}}, "'precision' is missing"),
        ({"values": {"a": [{"dtype": "O", "precision": "exact"}]}}, "the type object"),
        (
            {"values": {"a": [{"dtype": "i1", "precision": "exact", "shape": [2], "data": [1]}]}},
            "damaged at 'values'",
        ),
    ],
)
def test_a_damaged_record_is_refused(tmp_path, change, words):
    path = tmp_path / "run.json"
    path.write_text(json.dumps({**json.loads((SAMPLE / "run.json").read_text()), **change}))
    with pytest.raises(sc.InvalidValueError, match=words):
        run_records.read(str(path))
