"""No result is lost, and no file of the user's is harmed."""

import errno
import json
import shutil
import signal

import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig._api.results import RecordedValue
from sciconfig._cli import run_records
from sciconfig._cli.run_records import RunRecord
from sciconfig._settings.saving import save_backend

RECORD = ("run", "--backend=numpy", "--record=run.json", "s.py")
START = "import os, signal, time, numpy as np, sciconfig as sc\n"


def test_a_run_that_records_nothing_leaves_the_last_good_record(cli, sandbox):
    sandbox.write("s.py", START + "sc.record(a=1)")
    cli(*RECORD)
    good = (sandbox.cwd / "run.json").read_bytes()
    for code, status in [("def (", 1), ("", 0), (START + "os._exit(4)", 4)]:
        sandbox.write("s.py", code)
        assert ("still holds the earlier" in cli(*RECORD, status=status).stderr) == (status < 4)
        assert (sandbox.cwd / "run.json").read_bytes() == good


def test_a_check_of_nothing_fails(cli, sandbox, stored):
    sandbox.write("s.py", "")
    cli(*RECORD)
    assert "values to compare" in cli("run", "--replay=run.json", "--check", status=1).stderr
    cli("run", "--replay=run.json")
    sandbox.write("s.py", "1 / 0")
    cli(*RECORD, status=1)
    assert stored()["exit_status"] == 0


def test_values_that_came_too_fast_to_save_are_saved_later(cli, sandbox, stored):
    code = """
        import json, sciconfig._cli.autosave as autosave
        autosave._ALLOWANCE, autosave._SHARE = 0, 0.3
        for step in range(2000):
            sc.record(loss=step)
        while len(json.load(open("run.json"))["values"]["loss"]) < 2000:
            time.sleep(0.05)
        signal.raise_signal(signal.SIGKILL)
        """
    sandbox.write("s.py", f"        {START}{code}")
    cli(*RECORD, status=-signal.SIGKILL)
    assert stored()["values"]["loss"][-1]["data"] == [1999]


def test_the_last_save_outlasts_ctrl_c(cli, sandbox, stored):
    interrupt = "os.fsync = lambda _: signal.raise_signal(signal.SIGINT)"
    handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    sandbox.write("s.py", f"{START}{handler}\nsc.record(a=1)\n{interrupt}")
    cli(*RECORD, status=130)
    assert (stored()["exit_status"], list(stored()["values"])) == (0, ["a"])


def test_a_full_disk_leaves_the_last_save_and_a_copy_elsewhere(cli, sandbox, stored, tmp_path):
    code = f"""
        sc.record(a=1)
        def replace(old, new, works=os.replace):
            if new.startswith(os.getcwd()):
                raise OSError({errno.ENOSPC}, "No space left")
            works(old, new)
        os.replace = replace
        sc.record(b=2)
        """
    sandbox.write("s.py", f"        {START}{code}")
    assert "No space left. It is in" in cli(*RECORD, status=1, TMPDIR=tmp_path).stderr
    assert list(stored()["values"]) == ["a"]
    (copy,) = tmp_path.glob("sciconfig-*/run.json")
    assert list(stored(copy)["values"]) == ["a", "b"]


@pytest.mark.parametrize("size", [1, 2**18])
def test_a_file_that_only_contains_a_record_is_not_one(tmp_path, size):
    text = run_records.dumps(RunRecord(values={"a": [RecordedValue(np.ones(size), "float64")]}))
    path = tmp_path / "all.json"
    for content, is_record in [
        (text, True),
        (json.dumps(json.loads(text)), True),
        (f"[{text}]", False),
        (f'{{"best": {text}}}', False),
        (text * 2, False),
        (text + "my notes", False),
    ]:
        path.write_text(content)
        assert run_records.may_replace(str(path)) == is_record


def test_write_protected_files_stay(cli, sandbox):
    sandbox.write("s.py", "print('ran')")
    files = {
        "run.json": run_records.dumps(RunRecord(exit_status=0)),
        "sciconfig.toml": "backend = 'np'",
    }
    for name, text in files.items():
        sandbox.write(name, text).chmod(0o444)
    for words in (RECORD, ("use", "--project", "jax")):
        done = cli(*words, status=2)
        assert "write-protected" in done.stderr and not done.stdout
    assert {name: (sandbox.cwd / name).read_text() for name in files} == files


def test_a_large_record_is_compact_and_still_configures(cli, sandbox):
    size = 14_000_000
    code = f"""
        import atexit, tracemalloc
        tracemalloc.start()
        atexit.register(lambda: print(tracemalloc.get_traced_memory()[1]))
        x = sc.rng().random({size}, np.float32)
        sc.record(x=x)
        """
    sandbox.write("s.py", f"        {START}{code}")
    assert int(cli("run", "--random-seed=7", *RECORD[1:]).stdout) < 2.3 * 4 * size
    assert (sandbox.cwd / "run.json").stat().st_size < 1.4 * 4 * size
    assert sandbox.json(START + "print(sc.random_seed)", SCICONFIG_FILE="run.json") == 7
    cli("run", "--replay=run.json", "--check", "--rtol=0")


def test_a_record_of_format_2_opens_and_replays(cli, sandbox):
    old = shutil.copytree(ROOT / "tests/samples/record-2", sandbox.cwd / "old")
    record = run_records.read(str(old / "run.json"))
    values = {name: value.array for name, (value,) in record.values.items()}
    assert (values["field"][1, 0], values["field"][0, 1], values["wave"][2]) == (1, 128, 2 - 4j)
    assert str(values["odd"][:4].tolist()) == "[nan, inf, -inf, -0.0]"
    assert json.loads(run_records.dumps(record)) == json.loads((old / "run.json").read_text())
    cli("run", "--replay=old/run.json", "--check", "--rtol=0")


def test_a_worker_that_records_is_told_and_names_are_printed_as_text(cli, sandbox):
    code = """
        import multiprocessing
        def work():
            sc.record(lost=1)
        if __name__ == "__main__":
            for method in ("fork", "spawn"):
                worker = multiprocessing.get_context(method).Process(target=work)
                worker.start()
                worker.join()
            sc.record(**{"a\\033[2J\\n\\x9b": 1})
        """
    sandbox.write("s.py", f"        {START}{code}")
    assert cli(*RECORD).stderr.count("called in a worker process") == 2
    done = cli("compare", "--backends=numpy", "s.py")
    assert "called in a worker process" in done.stderr and r"a\x1b[2J\n\x9b" in done.stdout


TOX = '[tool.tox]\nini = """\nskipsdist = True\nbackend = "x"\n[tool.sciconfig]\n"""\r\n'
TOX += "n = nan # é\xa0\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize(
    ("name", "marked"),
    [
        ("pyproject.toml", TOX + '[tool.sciconfig]\ntf32 = Off<|\nbackend = "jax">\n\n'),
        ("pyproject.toml", TOX + "[tool.sciconfig]\nBackend  =  <'torch'|\"jax\"> # mine\n"),
        ("pyproject.toml", '[tool.sciconfig]\r\nx = 1<|\r\nbackend = "jax">\r\n\r\n# Next\r\n[b]'),
        ("pyproject.toml", '[tool]\nsciconfig = {<| backend = "jax",> tf32 = true }\n'),
        ("pyproject.toml", 'tool.sciconfig.<|backend = "jax"\ntool.sciconfig.>tf32 = true\n'),
        ("pyproject.toml", '[tool.sciconfig.jax]\nx = 1\n<|\n[tool.sciconfig]\nbackend = "jax"\n>'),
        ("sciconfig.toml", '<|backend = "jax"\n>[jax]\ntf32 = yes\n'),
        ("sciconfig.toml", '# backend = "old"\nbackend = <\u201cnumpy\u201d|"jax">'),
    ],
)
def test_saving_a_backend_changes_no_other_byte(tmp_path, name, marked, encoding):
    before, change, after = marked.replace(">", "<").split("<")
    old, new = (f"{before}{part}{after}".encode(encoding) for part in change.split("|"))
    path = tmp_path / name
    path.write_bytes(old)
    save_backend(str(path), "jax")
    assert path.read_bytes() == new


def test_a_file_that_has_no_place_for_the_backend_stays(tmp_path):
    path = tmp_path / "pyproject.toml"
    path.write_text("tool = 3\n")
    with pytest.raises(sc.InvalidValueError, match="by hand"):
        save_backend(str(path), "jax")
    assert path.read_text() == "tool = 3\n"
