"""Each standard layer follows the default float, or the manual lists it."""

import contextlib
import inspect
import warnings

import native
import pytest
from support import ROOT, TENSORFLOWS

import sciconfig as sc


def argument(name, package):
    """A value that most layers take for a required argument of this name."""
    keras = package.__name__.split(".")[0] in ("keras", "tf_keras")
    special = {
        "mode": lambda: "LSTM",
        "cutoffs": lambda: [2],
        "equation": lambda: "ab,bc->ac",
        "output_shape": lambda: (4,),
        "weight_shape": lambda: [4, 4],
        "rate": lambda: 0.1,
        "layer": lambda: package.LSTM(4) if keras else None,
        "cell": lambda: package.LSTMCell(4, *([] if keras else [4])),
        "cell_fw": lambda: package.LSTMCell(4, 4),
        "cell_bw": lambda: package.LSTMCell(4, 4),
        "encoder_layer": lambda: package.TransformerEncoderLayer(4, 4, 4),
        "decoder_layer": lambda: package.TransformerDecoderLayer(4, 4, 4),
    }
    return special.get(name, lambda: 4)()


def layers(package, base):
    for name, kind in sorted(vars(package).items()):
        if not (inspect.isclass(kind) and issubclass(kind, base)) or name.startswith("_"):
            continue
        parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
        required = [
            p for p in parameters if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD
        ]
        options = {"d_model": 8, "dim_feedforward": 4} if name == "Transformer" else {}
        # Some hide their arguments behind *args.
        for extra in ((), (4, 4)):
            try:
                yield name, kind(*(argument(p.name, package) for p in required), *extra, **options)
                break
            except (TypeError, ValueError, AssertionError, AttributeError, ImportError, OSError):
                continue


def keras_types(layer, bkd):
    for shape in [(2, *[8] * rank) for rank in (1, 2, 3, 4)]:
        try:
            # In graph mode, a layer takes the type of its first input.
            layer.built or (
                layer.build(shape) if bkd.tf.executing_eagerly() else layer(bkd.ones(shape))
            )
        except Exception:  # It needs another rank, or several inputs.
            continue
    found = {str(getattr(weight.dtype, "name", weight.dtype)) for weight in layer.weights}
    return {*found, str(layer.dtype)}


def types_by_layer(bkd, backend):
    if backend == "pytorch":
        for name, layer in layers(bkd.torch.nn, bkd.torch.nn.Module):
            yield name, set(map(native.dtype_name, [*layer.parameters(), *layer.buffers()]))
    elif backend == "paddle":
        for name, layer in layers(bkd.paddle.nn, bkd.paddle.nn.Layer):
            yield name, set(map(native.dtype_name, [*layer.parameters(), *layer.buffers()]))
    elif backend in TENSORFLOWS:
        for name, layer in layers(bkd.tf.keras.layers, bkd.tf.keras.layers.Layer):
            yield name, keras_types(layer, bkd)


@pytest.mark.slow_on("tensorflow")
@pytest.mark.backends("pytorch", "paddle", *TENSORFLOWS)
def test_every_layer_follows_or_is_listed(bkd, backend):
    # A graph with an op that has no kernel for float64 cannot run at all, so this one is apart.
    apart = bkd.tf.Graph().as_default() if backend == TENSORFLOWS[1] else contextlib.nullcontext()
    with apart, sc.override(default_float="float64"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        types = dict(types_by_layer(bkd, backend))
    assert sum("float64" in found for found in types.values()) > 25
    narrow = {name for name, found in types.items() if found & {"float32", "fp32"}}
    page = (ROOT / "docs/reproducibility.md").read_text()
    table = page.partition("| Layers that stay float32")[2].splitlines()
    row = next(line for line in table if line.startswith(f"| {backend} |"))
    assert narrow == set(row.split("|")[2].split("`")[1::2])


@pytest.mark.backends("jax")
def test_flax_follows_only_when_it_is_told(bkd):
    from flax import nnx

    with sc.override(default_float="float64"):
        plain = nnx.Linear(1, 1, rngs=nnx.Rngs(0))
        told = nnx.Linear(1, 1, param_dtype=sc.real(bkd.jax), rngs=nnx.Rngs(0))
    assert (plain.kernel.dtype, told.kernel.dtype) == ("float32", "float64")
