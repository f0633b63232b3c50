import argparse
import os
import sys

import numpy as np
import pytest
from support import ROOT

import sciconfig as sc
from sciconfig._runtime.state import runtime
from sciconfig._settings.table import SETTINGS


def usage_error(capsys, parser, words):
    with pytest.raises(SystemExit) as caught:
        parser.parse_args(words.split())
    assert caught.value.code == 2
    return capsys.readouterr().err.splitlines()[-1]


def test_any_parser_gets_a_flag_for_every_setting(fresh):
    parser = argparse.ArgumentParser()
    sc.add_arguments(parser)
    assert all(f"--{name.replace('_', '-')} " in parser.format_help() for name in SETTINGS)
    words = "--default-float double --random-seed 3 --deterministic --no-tf32 --xla-jit=off"
    args = parser.parse_args(words.split())
    assert sc.default_float() == "float32"
    sc.configure_from_args(args)
    assert sc.backend.ones([1]).dtype == np.float64
    assert np.random.random() == np.random.RandomState(3).random_sample()
    shown = sc.describe()["settings"]
    assert [shown[name]["value"] for name in ("deterministic", "tf32", "xla_jit")] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--default-float flaot64", "(from --default-float) is not a float type. Did you mean"),
        ("--devices -1", "Write 'cpu' for none"),
        ("--autodiff forward --xla-jit", "(from --xla-jit) is not supported"),
        ("--autodiff forward --unknown", "unrecognized"),
    ],
)
def test_a_bad_value_is_a_usage_error_and_changes_nothing(fresh, capsys, words, message):
    assert message in usage_error(capsys, sc.ArgumentParser(), words)
    assert sc.autodiff == "reverse"


@pytest.mark.filterwarnings("ignore:.*no GPU")
def test_the_scripts_defaults_yield_to_flags_and_variables(fresh):
    os.environ["SCICONFIG_GPU_MEMORY"] = "0.25"
    args = sc.ArgumentParser(devices=7, gpu_pre_allocate=0.9).parse_args(["--devices", "cpu"])
    assert (args.devices, args.gpu_memory, os.environ["CUDA_VISIBLE_DEVICES"]) == ("cpu", None, "")
    assert runtime.current["gpu_memory"] == 0.25 and runtime.loaded is None
    del os.environ["SCICONFIG_GPU_MEMORY"]
    assert sc.describe()["settings"]["gpu_memory"]["value"] == 0.9


def test_none_leaves_the_devices_as_inherited(fresh):
    os.environ["CUDA_VISIBLE_DEVICES"] = "4,5"
    before = dict(os.environ)
    assert sc.ArgumentParser().parse_known_args(["rest"])[1] == ["rest"]
    assert dict(os.environ) == before


def test_subcommands_and_groups(fresh, capsys):
    parser = sc.ArgumentParser()
    parser.add_argument("--method", default="a")
    train = parser.add_subparsers().add_parser("train")
    group = train.add_argument_group("rates")
    group.add_argument("--rate", required=True, action="append", when=lambda a: a.method == "b")
    args = parser.parse_args(
        ["--autodiff", "forward", "--method", "b", "train", "--random-seed", "2", "--rate", "1"]
    )
    assert (sc.autodiff, sc.random_seed, args.rate) == ("forward", 2, ["1"])
    assert parser.parse_args(["train"]).rate is None
    assert "--rate is required when method is 'b'" in usage_error(
        capsys, parser, "--method b train"
    )


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("", 0, "method=bptt vjp_method=None etrace_decay=None"),
        ("--method diag", 0, "vjp_method=multi-step etrace_decay=None"),
        (
            "--etrace_decay 0.5 --method rtrl --default-float float64",
            0,
            "=0.5\non numpy in float64",
        ),
        ("--method rtrl --vjp_method single-step", 0, "vjp_method=single-step etrace_decay=0.9"),
        ("--vjp_method multi-step", 2, "--vjp_method does not apply when --method is 'bptt'"),
        (
            "--method diag --etrace_decay=0.9",
            2,
            "--etrace_decay does not apply when --method is 'diag'",
        ),
    ],
)
def test_the_example(sandbox, words, status, text):
    command = [sys.executable, ROOT / "examples/options.py", *words.split()]
    done = sandbox.run(*command, check=False, DDE_BACKEND="numpy")
    assert done.returncode == status and text in done.stdout + done.stderr


@pytest.mark.not_quick
@pytest.mark.parametrize("script", ["options.py", "solve.py"])
def test_help_loads_no_framework(sandbox, script):
    command = [sys.executable, "-X", "importtime", ROOT / "examples" / script, "--help"]
    done = sandbox.run(*command, DDE_BACKEND="jax")
    assert "--gpu-memory" in done.stdout
    assert " jax." not in done.stderr


def test_code_that_ran_before_a_flag_does_not_beat_it_in_silence(fresh):
    sc.set_random_seed(0)
    with pytest.warns(sc.ConfigWarning, match="overrides 7 from --random-seed"):
        sc.ArgumentParser().parse_args(["--random-seed", "7"])


def test_only_a_flag_that_was_given_counts_as_one(fresh):
    os.environ.update(SCICONFIG_RANDOM_SEED="7", SCICONFIG_PARALLEL_SCALING="weak")
    parser = sc.ArgumentParser()
    parser.set_defaults(random_seed=0, autodiff="forward")
    parser.add_argument("--filters", dest="kernels", default=32)
    args = parser.parse_args(["--parallel-scaling", "none"])
    assert (sc.random_seed, sc.autodiff, sc.parallel_scaling) == (7, "forward", None)
    assert (args.parallel_scaling, args.kernels) == (None, 32)


def test_options_may_share_a_name_to_fill(fresh):
    parser = sc.ArgumentParser()
    parser.add_argument("--method")
    for method in ("adam", "sgd"):
        parser.add_argument(
            f"--{method}-rate", dest="rate", default=1, when=lambda a, m=method: a.method == m
        )
    lines = ["--method adam --adam-rate 3", "--method sgd --sgd-rate 4", "--method other"]
    assert [parser.parse_args(line.split()).rate for line in lines] == ["3", "4", None]


@pytest.mark.not_quick
def test_any_mapping_gives_flags(fresh):
    import click
    from omegaconf import OmegaConf

    @click.command()
    @click.option("--default-float")
    @click.option("--random-seed", type=int)
    @click.option("--rate")
    def command(**options):
        sc.configure_from_args(options)

    sc.configure_from_args(OmegaConf.create({"devices": [], "Random-Seed": 3, "model": {"a": 1}}))
    command(["--default-float", "float64", "--rate", "1"], standalone_mode=False)
    assert sc.backend.ones([1]).dtype == np.float64 and os.environ["CUDA_VISIBLE_DEVICES"] == ""
    assert np.random.random() == np.random.RandomState(3).random_sample()


@pytest.mark.parametrize("kind", ["ours", "plain", "with a parent"])
def test_other_peoples_flags_are_left_alone(fresh, kind):
    parser = argparse.ArgumentParser() if kind == "plain" else sc.ArgumentParser(add_help=False)
    if kind == "plain":
        sc.add_arguments(parser)
    elif kind == "with a parent":
        parser = sc.ArgumentParser(parents=[parser])
    parser.add_argument("--device-count")
    parser.add_argument("--xla_jit", dest="own")
    theirs = ["--random", "7", "--kernel", "rbf", "--no-tf", "--back=x"]
    ours = ["--default_float", "float64", "--dev", "2", "--xla_jit", "mine", "--no_tf32"]
    args, rest = parser.parse_known_args([*theirs, *ours])
    sc.configure_from_args(args)
    assert (rest, args.device_count, args.own) == (theirs, "2", "mine")
    assert (sc.random_seed, sc.default_float(), sc.tf32) == (None, "float64", False)
    assert parser.parse_args(["--random", "7"]).random_seed == 7
    assert parser.parse_args(["--random_seed=8"]).random_seed == 8


def test_only_the_parsers_own_flags_are_written_out(fresh, tmp_path, capsys):
    parser = argparse.ArgumentParser(fromfile_prefix_chars="@")
    sc.add_arguments(parser)
    parser.add_argument("--method")
    parser.add_argument("--metric")
    parser.add_argument("--launch", nargs=argparse.REMAINDER)
    train = parser.add_subparsers().add_parser("train")
    train.add_argument("--gpu")
    train.add_argument("--xla_jit", dest="own")
    (tmp_path / "flags").write_text("--random_seed\n4\n--metr=l2")
    words = ["--meth", "train", f"@{tmp_path / 'flags'}", "train", "--gpu", "1", "--xla_jit", "a"]
    for args in (parser.parse_args(words), parser.parse_known_args(words)[0]):
        assert vars(args) == {
            "method": "train",
            "metric": "l2",
            "random_seed": 4,
            "launch": None,
            "gpu": "1",
            "own": "a",
        }
    theirs = ["python", "--random_seed=1", "--meth", "x"]
    assert parser.parse_args(["--launch", *theirs]).launch == theirs
    assert parser.parse_known_args(["--random", "train", "--de"])[1] == ["--random", "--de"]
    assert "--met could match --method, --metric" in usage_error(capsys, parser, "--met 1")
    assert "No such file" in usage_error(capsys, parser, "@absent")
    assert parser.allow_abbrev


def test_intermixed_words_and_a_parser_without_abbreviations(fresh, capsys):
    parser = sc.ArgumentParser()
    parser.add_argument("files", nargs="*")
    args = parser.parse_intermixed_args(["a", "--random", "5", "b", "--default_float=float64"])
    assert (args.files, sc.random_seed, sc.default_float()) == (["a", "b"], 5, "float64")
    assert parser.parse_args(["--", "--random_seed"]).files == ["--random_seed"]
    exact = sc.ArgumentParser(allow_abbrev=False)
    assert exact.parse_args(["--random_seed", "6"]).random_seed == 6
    assert "unrecognized" in usage_error(capsys, exact, "--random 7")
