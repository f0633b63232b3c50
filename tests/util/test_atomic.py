"""Files that are replaced whole, and the temporary files of writers that are gone."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sciconfig._util import atomic

WRITER = """
import sys
from sciconfig._util.atomic import replacing

with replacing(sys.argv[1]) as file:
    print(flush=True)
    sys.stdin.read()
"""


@pytest.mark.parametrize("name", ["run[1].npz", "n" * 255, "\N{ROCKET}" * 63], ids=len)
def test_a_killed_writers_file_is_removed_and_a_live_ones_is_not(tmp_path, name):
    path, pipe = str(tmp_path / name), subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", WRITER, path], stdin=pipe, stdout=pipe) as writer:
        writer.stdout.readline()
        (temporary,) = os.listdir(tmp_path)
        os.utime(tmp_path / temporary, (0, 0))
        atomic.write_atomically(path, b"1")
        assert set(os.listdir(tmp_path)) == {name, temporary}
        os.utime(tmp_path / temporary)
        writer.kill()
    other = name[:-1] + "x"
    atomic.write_atomically(str(tmp_path / other), b"")
    assert temporary in os.listdir(tmp_path)
    atomic.write_atomically(path, b"2")
    assert set(os.listdir(tmp_path)) == {name, other}


def test_threads_may_write_one_path(tmp_path):
    path = tmp_path / "run.npz"
    with atomic.replacing(str(path)) as file, ThreadPoolExecutor(4) as pool:
        file.write(b"last")
        list(pool.map(atomic.write_atomically, [str(path)] * 40, [b"other"] * 40))
    assert (os.listdir(tmp_path), path.read_bytes()) == (["run.npz"], b"last")


def test_a_file_that_is_removed_before_it_is_locked_is_made_again(tmp_path, monkeypatch):
    path, lock = tmp_path / "run.npz", atomic._lock

    def late_lock(descriptor, is_writer):
        monkeypatch.setattr(atomic, "_lock", lock)
        atomic.write_atomically(str(path), b"other")
        return lock(descriptor, is_writer)

    monkeypatch.setattr(atomic, "_lock", late_lock)
    atomic.write_atomically(str(path), b"last")
    assert (os.listdir(tmp_path), path.read_bytes()) == (["run.npz"], b"last")


def test_another_machines_file_must_be_idle_too_and_a_users_file_stays(tmp_path):
    path, theirs = str(tmp_path / "run.npz"), tmp_path / "run.npz.0123456789ab.tmp"
    kept = ["run.npz.tmp", "run.npz.backup.tmp", "run.npz.0123456789ab.tmp.old"]
    for name in kept:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    theirs.touch()
    atomic.write_atomically(path, b"")
    os.utime(theirs, (0, 0))
    atomic.write_atomically(path, b"")
    assert set(os.listdir(tmp_path)) == {"run.npz", *kept}
