"""Any input gives a value or one of our errors, and a value survives being written out."""

import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import sciconfig as sc
from sciconfig._settings import files
from sciconfig._settings.table import SETTINGS

quick = settings(
    max_examples=150,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


def glued(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=7).map("".join)


TEXT = st.text(max_size=12) | glued(
    *[
        "0",
        "1",
        "2",
        "-1",
        "1024",
        "9999999999",
        "0.5",
        "1e999",
        "1e-999",
        "nan",
        ",",
        ":",
        "-",
        "[",
        "]",
        "{",
        "}",
        "%",
        "'",
        "٣",
        "²",
        "\x00",
    ],
    *[
        " ",
        "auto",
        "cuda",
        "cpu",
        "GPU-a1",
        "MIG-b2",
        "GiB",
        "MB",
        "none",
        "true",
        "float64",
        "jax",
    ],
)
SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | st.builds(lambda: 10**5000)
)
VALUES = SCALARS | st.lists(SCALARS, max_size=3) | st.dictionaries(SCALARS, SCALARS, max_size=2)


@pytest.mark.parametrize("name", SETTINGS)
@quick
@given(value=VALUES)
def test_any_value(name, value):
    parse = SETTINGS[name].parse
    with suppress(sc.InvalidValueError):
        parsed = parse(value)
        assert _again(parse, json.loads(json.dumps(parsed, allow_nan=False))) == parsed
        if parsed is not None:
            assert _again(parse, str(parsed)) == parsed


def _again(parse, value):
    try:
        return parse(value)
    except sc.ConfigError as error:
        return error


@quick
@given(spec=VALUES, accelerator=st.sampled_from(["auto", "cpu", "gpu"]), count=st.integers(0, 3))
def test_any_lightning_value(spec, accelerator, count):
    with suppress(sc.ConfigError):
        devices = sc.coerce_accelerator_devices(accelerator, spec, count)
        assert devices and all(d.type == "cpu" or d.index < count for d in devices)


LINES = st.lists(
    glued(
        *SETTINGS,
        *[
            "[",
            "]",
            "{",
            "}",
            '"',
            "'",
            "=",
            ".",
            ",",
            ":",
            "#",
            "\\",
            "1",
            "yes",
            "jax",
            "tool",
            "sciconfig",
            "2020-01-01",
        ],
        " = ",
        "\r",
    )
    | st.builds("{} = {}".format, st.sampled_from(list(SETTINGS)), TEXT.map(json.dumps)),
    max_size=4,
).map("\n".join)
JSON = st.dictionaries(
    st.sampled_from([*SETTINGS, "jax", "sciconfig_record", "configuration"]),
    st.recursive(st.integers(0, 2) | TEXT, lambda inner: st.dictionaries(TEXT, inner, max_size=2)),
    max_size=3,
).map(json.dumps)
BYTES = st.binary(max_size=30) | st.builds(
    str.encode, LINES | JSON, st.sampled_from(["utf-8", "utf-16", "cp1252"]), st.just("replace")
)


@pytest.mark.parametrize("name", ["sciconfig.toml", "run.json", "pyproject.toml"])
@quick
@given(content=BYTES)
def test_any_file(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content)
    try:
        found = files.read(str(path))
    except sc.InvalidValueError as error:
        assert str(path) in str(error)  # noqa: PT017
    else:
        assert found is None or set(found.entries("jax")) <= set(SETTINGS)
