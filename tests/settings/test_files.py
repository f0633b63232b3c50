import json
import os
import subprocess
import sys

import pytest
from installed import require

import sciconfig as sc
from sciconfig import backend as facade
from sciconfig._runtime.state import runtime

CLEAN = 'default_float = "float64"\nrandom_seed = 7\ndeterministic = true\n'
EXPECTED = {"default_float": "float64", "random_seed": 7, "deterministic": True}
USER_FILE = ".config/sciconfig/config.toml"


def values():
    return {name: e.value for name, e in runtime.entries().items() if name != "backend"}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        ("# r\xe9glages \u2013 5 \u20ac\n" + CLEAN).encode("cp1252"),
        'Default-Float = "FLOAT64"\nRANDOM_SEED = "7"\ndeterministic = "Yes"',
        'default_float = " \'double\' "\n"random-seed " = " 7 "\ndeterministic = 1',
        "default_float = \u201cfloat64\u201d\nrandom_seed\xa0= 7\ndeterministic = on  # why not",
        CLEAN.replace("true", "True"),
        CLEAN + 'tf32 = ""\n[jax]\nrandom_seed = 8\n[pytorch]',
        'random_seed = 1\ndeterministic = true\n[NP]\nrandom_seed = 7\ndefault_float = "float64"',
        "# " + "[" * 99 + "\n" + CLEAN,
    ],
)
def test_a_file_as_people_write_it(fresh, content):
    fresh.write("sciconfig.toml", content)
    assert values() == EXPECTED


@pytest.mark.parametrize("content", [b"", b"\xef\xbb\xbf", b"\xff\xfe", b" \r\n", b"# nothing"])
def test_an_empty_file(fresh, content):
    fresh.write("sciconfig.toml", content)
    assert values() == {}


def test_variables_as_people_write_them(fresh):
    os.environ.update(
        SCICONFIG_DEFAULT_FLOAT=' "Float64"\r',
        SCICONFIG_RANDOM_SEED="'7' ",
        SCICONFIG_DETERMINISTIC="ON",
        SCICONFIG_TF32='""',
    )
    assert values() == EXPECTED


@pytest.mark.parametrize("table", ["tensorflow.compat.v1", '"tensorflow.compat.v1"', "tf1"])
@pytest.mark.parametrize(("name", "seed"), [("tf1", 1), ("tf2", 2), ("jax", 0)])
def test_the_two_tensorflows_have_their_own_tables(fresh, table, name, seed):
    text = f"random_seed = 0\n[tensorflow]\nrandom_seed = 2\n[{table}]\nrandom_seed = 1"
    fresh.write("sciconfig.toml", text)
    os.environ["DDE_BACKEND"] = name
    assert values() == {"random_seed": seed}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.toml", 'tf32 = false\nbackend = "jax', "line 2 is not valid TOML.*in quotes"),
        ("a.toml", "\n\nbackend = jax\n", "line 3 is not valid TOML.*in quotes"),
        ("a.toml", "tf32 = false\n\ntf32 = true", "line 3 repeats the key 'tf32'. Keep one"),
        ("a.toml", "random_seed = 1\nRandom-Seed = 2", "line 2 repeats the key 'random_seed'"),
        ("a.toml", "[jax]\n[jax]", "line 2 repeats"),
        ("a.toml", "# random_seed = 1\nrandom_seed = 1.5", r"line 2\) is not a seed. Choices"),
        ("a.toml", "tf32 = true\n[jax]\n\ntf32 = [1]", r"line 4\) is not a boolean"),
        ("a.toml", "\nrandom_sed = 1", r"line 2\) is not a setting. Did you mean 'random_seed'"),
        ("a.toml", "[pytroch]\ntf32 = true", "line 2 .*not a backend. Did you mean 'pytorch'"),
        ("a.toml", '[jax]\nbackend = "jax"', "line 2 names a backend inside.*Move it"),
        ("a.toml", "a = " + "[" * 5000, "is nested too deeply"),
        ("a.toml", "\n" + "key." * 200_000 + "a = 1", "line 2 is nested too deeply"),
        ("a.json", '{"key": ' * 99 + "1" + "}" * 99, "which is not a backend"),
        ("a.toml", "#" * 2**20 + "\n", "over 1 MB"),
        ("a.json", '{"a": "' + "x" * 2**20 + '"}', "over 1 MB"),
        ("a.json", "[" * 500_000, "nested too deeply"),
        ("a.json", '["jax"]', "a list at the top.*Write it as"),
        ("a.json", '{\n"tf32": true,,\n}', "line 2 is not valid JSON.*double quotes"),
        ("a.json", '{"tf32": true,\n"tf32": false}', "line 2 repeats the key 'tf32'"),
        ("a.json", '{\n"autodiff": 3}', r"line 2\) is not a differentiation mode"),
        ("a.json", '{"sciconfig_record": 99}', "format 99.*Upgrade"),
        ("pyproject.toml", "[tool.other]", r"no \[tool.sciconfig\] table"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_is_named_with_its_line_and_the_hint(fresh, name, content, words):
    path = fresh.write(name, content)
    os.environ["SCICONFIG_FILE"] = name
    with pytest.raises(sc.InvalidValueError, match=words) as caught:
        sc.configure()
    assert str(path) in str(caught.value)


def test_a_named_file_that_is_missing_or_a_folder(fresh):
    os.environ["SCICONFIG_FILE"] = "nope.toml"
    with pytest.raises(sc.InvalidValueError, match=r"SCICONFIG_FILE names .*nope.toml.*unset"):
        sc.configure()
    os.environ["SCICONFIG_FILE"] = "."
    with pytest.raises(sc.InvalidValueError, match="cannot be read"):
        sc.configure()


def test_a_named_file_replaces_the_projects(fresh):
    fresh.write("sciconfig.toml", "tf32 = false")
    fresh.write(fresh.home / "run.json", json.dumps({**EXPECTED, "devices": None}).encode("utf-16"))
    os.environ["SCICONFIG_FILE"] = '"~/run.json"'
    assert values() == EXPECTED


@pytest.mark.parametrize(
    "theirs",
    [
        '[project]\nname = "x"\ndependencies = ["sciconfig"]',
        'broken [ dependencies = ["sciconfig"]',
        "tool = 3 # sciconfig",
        "[tool.sciconfig-extras]\nbroken",
        "# sciconfig\n" + "#" * 2**21,
        b"\x00\xff\xfe\x80",
    ],
    ids=range(6),
)
def test_the_nearest_file_wins_and_a_strangers_pyproject_is_passed(fresh, monkeypatch, theirs):
    fresh.write("sciconfig.toml", "tf32 = false")
    fresh.write("a/pyproject.toml", "[tool.sciconfig]\n" + CLEAN + "[tool.sciconfig.jax]\ntf32 = 1")
    monkeypatch.chdir(fresh.write("a/b/pyproject.toml", theirs).parent)
    assert values() == EXPECTED


def test_a_broken_pyproject_with_our_table_is_reported(fresh):
    fresh.write("pyproject.toml", "[tool.sciconfig]\nrandom_seed = = 1")
    with pytest.raises(sc.InvalidValueError, match=r"pyproject.toml, line 2"):
        sc.configure()


def test_deepxdes_file_is_read_only_when_nothing_else_names_the_backend(fresh):
    path = fresh.write(fresh.home / ".deepxde/config.json", '{"backend": ')
    assert facade.get_preferred_backend() == "numpy"
    del os.environ["DDE_BACKEND"]
    with pytest.raises(sc.InvalidValueError, match=r"config.json, line 1.*DDE_BACKEND"):
        facade.get_preferred_backend()
    fresh.write(path, '{"Backend": " JAX", "theirs": [1]}'.encode("utf-8-sig"))
    assert facade.get_preferred_backend() == "jax"


def test_saving_keeps_comments_other_keys_and_the_link(fresh):
    text = (
        '# caf\xe9\r\nBackend = "jax"  # mine\r\nrandom_seed = 1\r\n\r\n[jax]\r\ntf32 = false\r\n'
    )
    real = fresh.write("dotfiles/config.toml", text.encode("cp1252"))
    real.chmod(0o640)
    link = fresh.home / USER_FILE
    link.parent.mkdir(parents=True)
    link.symlink_to(real)
    with real.open("rb") as reader:
        facade.set_default_backend("torch")
        assert reader.read() == text.encode("cp1252")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    assert real.read_bytes().decode("cp1252") == text.replace('"jax"', '"pytorch"')
    assert os.listdir(real.parent) == ["config.toml"]
    assert not (fresh.home / ".deepxde").exists()


def test_saving_puts_a_new_key_above_the_tables(fresh):
    fresh.write(fresh.home / USER_FILE, "[jax]\ntf32 = no\n")
    del os.environ["DDE_BACKEND"]
    facade.set_default_backend("jax")
    assert (facade.get_preferred_backend(), values()) == ("jax", {"tf32": False})


def test_saving_never_overwrites_a_damaged_file(fresh):
    path = fresh.write(fresh.home / USER_FILE, "precious [")
    with pytest.raises(sc.InvalidValueError, match="line 1"):
        facade.set_default_backend("jax")
    with pytest.raises(sc.InvalidValueError, match="not a backend"):
        facade.set_default_backend("jaks")
    assert path.read_text() == "precious ["


def test_a_home_that_cannot_be_written_matters_only_to_a_save(fresh):
    os.environ["HOME"] = str(fresh.write("a-file", "") / "home")
    assert sc.default_float() == "float32"
    with pytest.raises(sc.ConfigError, match=r"cannot be saved in .*DDE_BACKEND=jax"):
        facade.set_default_backend("jax")


@pytest.mark.not_quick
def test_128_first_uses_at_once_while_others_save(sandbox):
    require("jax")
    code = """
import os, sys
read, write = os.pipe()
for index in range(128):
    if os.fork() == 0:
        os.close(write)
        os.read(read, 1)
        from sciconfig import backend
        if index % 8 == 0:
            backend.set_default_backend(["jax", "numpy"][index % 16 // 8])
        os._exit(backend.get_preferred_backend() not in ("jax", "numpy", "pytorch"))
os.close(write)
print(sum(os.wait()[1] != 0 for _ in range(128)))
"""
    # The modules are imported once, before the fork: the race is over the file.
    code = "import sciconfig.backend, platformdirs, tomlkit" + code
    done = subprocess.run(
        [sys.executable, "-c", code], env=sandbox.environ(), cwd=sandbox.cwd, capture_output=True
    )
    assert (done.stdout.strip(), done.stderr) == (b"0", b"")
    assert os.listdir((sandbox.home / USER_FILE).parent) == ["config.toml"]
