"""The command line, the terminal, and ``use``."""

import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

from sciconfig import __version__
from sciconfig._cli import replay
from sciconfig._cli.main import _parse
from sciconfig._cli.run_records import RunRecord
from sciconfig.errors import InvalidValueError


@pytest.mark.not_quick
def test_help_loads_no_framework_and_the_script_is_installed(sandbox):
    installed = Path(sys.executable).with_name("sciconfig")
    assert sandbox.run(installed, "--version").stdout == f"sciconfig {__version__}\n"
    done = sandbox.run(installed, "run", "--help", PYTHONPROFILEIMPORTTIME=1)
    assert "--default-float" in done.stdout and "--replay" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "argparse" in imported
    assert not imported & {"numpy", "torch", "jax", "tensorflow", "paddle"}


@pytest.mark.parametrize(
    ("line", "options", "script"),
    [
        ("--deterministic s.py --anything", {"deterministic": True}, "s.py --anything"),
        ("--deterministic off s.py off", {"deterministic": False}, "s.py off"),
        ("--no-tf32 --xla-jit=no s.py -h", {"tf32": False, "xla_jit": False}, "s.py -h"),
        ("--backend torch s.py --backend jax", {"backend": "pytorch"}, "s.py --backend jax"),
        ("--devices cpu --tf32 -- -s.py -- a", {"tf32": True}, "-s.py -- a"),
    ],
)
def test_our_options_end_at_the_script(line, options, script):
    args = _parse(["run", *line.split()])
    assert {name: getattr(args, name) for name in options} == options
    assert args.script == script.split()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fly", "invalid choice"),
        ("use", "NAME"),
        ("run --default-float flaot64 s.py", "Did you mean 'float64'?"),
        ("run --default-flaot float64 s.py", "Did you mean '--default-float'?"),
        ("run --seed 1 s.py", "Did you mean '--random-seed'?"),
        ("run --devices -1 s.py", "error: devices = '-1' (from --devices)"),
        ("run --record", "expected one argument"),
        ("compare --rtol nan s.py", "'nan' is not a number of 0 or more"),
    ],
)
def test_a_bad_command_line_gets_one_line(capsys, line, words):
    with pytest.raises(SystemExit, match="2"):
        _parse(line.split())
    (message,) = capsys.readouterr().err.splitlines()
    assert words in message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("use jxa", "Did you mean 'jax'?"),
        ("run", "No script was named"),
        ("run absent.py", "absent.py cannot be read"),
        ("run --record s.py argument", "does not name a file that a record may replace"),
        ("run --record . s.py", "does not name a file that a record may replace"),
        ("run --record s.py/run.json s.py", "cannot be written"),
        ("run --check s.py", "Add --replay"),
        ("run --replay s.py", "is not valid JSON"),
        ("run --backend numpy --xla-jit s.py", "xla_jit = True (from --xla-jit) is not supported"),
        ("run --backend numpy --deepxde s.py", "DeepXDE"),
        ("compare --backends numpy,jxa s.py", "'jxa' (from --backends) is not a backend"),
        ("compare --backend jax s.py", "takes --backends"),
    ],
)
def test_a_mistake_runs_nothing_and_shows_no_traceback(cli, sandbox, line, words):
    script = sandbox.write("s.py", "print('ran')")
    done = cli(*line.split(), status=2)
    (message,) = done.stderr.splitlines()
    assert words in message
    assert (done.stdout, script.read_text()) == ("", "print('ran')")


def test_compare_names_a_bad_variable_once(cli, sandbox):
    sandbox.write("s.py", "")
    done = cli("compare", "s.py", status=2, SCICONFIG_DEFAULT_FLOAT="wide")
    assert len(done.stderr.splitlines()) == 1


def test_a_replay_says_that_its_script_is_elsewhere():
    with pytest.raises(InvalidValueError, match="in the folder where it was recorded"):
        replay.command_line("run.json", RunRecord(script="absent.py"), [])


@pytest.mark.parametrize("no_color", [None, "1"])
def test_a_terminal_gets_progress_and_colour(sandbox, no_color):
    sandbox.write("s.py", "import sciconfig, time; print('busy'); time.sleep(.5)")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "sciconfig", "compare", "--backends", "numpy", "s.py"]
    environ = sandbox.environ(TERM="xterm", NO_COLOR=no_color)
    subprocess.run(command, cwd=sandbox.cwd, env=environ, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = ""
    while "in the script." not in shown:
        shown += os.read(ours, 2**16).decode()
    os.close(ours)
    assert "\r\033[K[1/1] numpy" in shown and "s  busy" in shown
    assert ("\033[31mNothing was recorded" in shown) == (no_color is None)


@pytest.mark.not_quick
def test_use_saves_for_the_user_or_the_project(cli, sandbox):
    def chosen():
        code = "from sciconfig import backend; print(backend.get_preferred_backend())"
        return sandbox.python(code).stdout.strip()

    assert str(sandbox.home) in cli("use", "tf1").stdout
    assert chosen() == "tensorflow.compat.v1"
    assert "sciconfig.toml" in cli("use", "jax", "--project").stdout
    assert chosen() == "jax"
    assert "still use jax" in cli("use", "numpy").stderr


@pytest.mark.not_quick
def test_use_edits_the_file_that_the_project_has(cli, sandbox, without):
    path = sandbox.write("../pyproject.toml", "[tool.sciconfig]  # ours\nrandom_seed = 1\n")
    done = cli("use", "--project", "paddle", **without("paddle"))
    assert path.read_text() == '[tool.sciconfig]  # ours\nrandom_seed = 1\nbackend = "paddle"\n'
    assert "pip install paddlepaddle" in done.stderr
    assert not (sandbox.cwd / "sciconfig.toml").exists()
