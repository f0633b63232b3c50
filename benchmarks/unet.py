"""A training step of a small U-Net in xp.nn, beside the same in native layers. Prints a JSON line.

DDE_BACKEND=pytorch python benchmarks/unet.py     # or jax, tensorflow or paddle
"""

import json
import math
import time
from types import SimpleNamespace

import numpy as np

import sciconfig as sc
from sciconfig import xp

RATE = 1e-3


def unet(ops, args, x):
    """Two levels down and up. ``ops.conv(h, k, out)`` is the next layer, with a window of k."""

    def block(h, width):
        return ops.relu(ops.conv(ops.relu(ops.conv(h, 3, width)), 3, width))

    h, skips = x, []
    for width in (args.width, 2 * args.width):
        skips.append(block(h, width))
        h = ops.down(skips[-1])
    h = block(h, 4 * args.width)
    for width in (2 * args.width, args.width):
        h = ops.conv(h, 2, width) if args.up == "transpose" else ops.up(h)
        h = block(ops.concat([h, skips.pop()]), width)
    return ops.conv(h, 1, 1)


def portable_ops(args, conv):
    return SimpleNamespace(
        conv=conv,
        relu=xp.nn.relu,
        down=lambda h: getattr(xp.nn, f"{args.down}_pool")(h, 2),
        up=lambda h: xp.nn.resize(h, 2 * h.shape[1], args.up),
        concat=lambda hs: xp.concat(hs, axis=-1),
    )


def layer(h, kernel, bias):
    """A window of two stands for the transposed convolution."""
    if kernel.shape[0] == 2:
        return xp.nn.conv_transpose(h, kernel, 2) + bias
    return xp.nn.conv(h, kernel, padding="same") + bias


def initial_weights(args, x):
    rng, weights = sc.rng("weights"), []

    def conv(h, k, out):
        channels = (out, h.shape[-1]) if k == 2 else (h.shape[-1], out)
        kernel = rng.normal(0, 1 / math.sqrt(k * k * h.shape[-1]), (k, k, *channels))
        weights.append((kernel.astype(sc.default_float()), np.zeros(out, sc.default_float())))
        return layer(h, *weights[-1])

    unet(portable_ops(args, conv), args, x[:1])
    return weights


def portable(args, weights, x, y):
    def loss(weights, x, y):
        supply = iter(weights)
        ops = portable_ops(args, lambda h, *_: layer(h, *next(supply)))
        return xp.mean(xp.square(unet(ops, args, x) - y))

    @sc.jit
    def update(weights, x, y):
        value, grads = sc.value_and_grad(loss)(weights, x, y)
        return sc.tree_map(lambda w, g: w - RATE * g, weights, grads), value

    state = [sc.tree_map(sc.as_real, weights)]

    def step():
        state[0], value = update(state[0], x, y)
        return value

    return step


def through(layers, args, x, **ops):
    supply = iter(layers)
    return unet(SimpleNamespace(conv=lambda h, *_: next(supply)(h), **ops), args, x)


def shape_of_layer(kernel):
    """Its channels in and out, and its window."""
    k, _, *channels = kernel.shape
    return *(channels[::-1] if k == 2 else channels), k


def on_pytorch(torch, args, weights, x, y):
    nn, layers = torch.nn, torch.nn.ModuleList()
    for kernel, bias in weights:
        *_, k = shape = shape_of_layer(kernel)
        made = nn.ConvTranspose2d(*shape, 2) if k == 2 else nn.Conv2d(*shape, padding=k // 2)
        made.weight.data.copy_(torch.as_tensor(kernel).permute(3, 2, 0, 1))
        made.bias.data.copy_(torch.as_tensor(bias))
        layers.append(made)
    layout = torch.contiguous_format if args.channels_first else torch.channels_last
    layers.to(x.device, memory_format=layout)
    x, y = (each.permute(0, 3, 1, 2).clone(memory_format=layout) for each in (x, y))
    ops = {
        "relu": nn.ReLU(),
        "down": nn.MaxPool2d(2) if args.down == "max" else nn.AvgPool2d(2),
        "up": nn.Upsample(scale_factor=2, mode=args.up.replace("linear", "bilinear")),
        "concat": lambda hs: torch.cat(hs, 1),
    }
    optimizer = torch.optim.SGD(layers.parameters(), RATE)

    def step():
        optimizer.zero_grad()
        value = nn.functional.mse_loss(through(layers, args, x, **ops), y)
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def on_paddle(paddle, args, weights, x, y):
    nn, layers = paddle.nn, paddle.nn.LayerList()
    for kernel, bias in weights:
        *_, k = shape = shape_of_layer(kernel)
        made = nn.Conv2DTranspose(*shape, 2) if k == 2 else nn.Conv2D(*shape, padding=k // 2)
        made.weight.set_value(kernel.transpose(3, 2, 0, 1).copy())
        made.bias.set_value(bias)
        layers.append(made)
    x, y = (each.transpose([0, 3, 1, 2]).contiguous() for each in (x, y))
    ops = {
        "relu": nn.ReLU(),
        "down": nn.MaxPool2D(2) if args.down == "max" else nn.AvgPool2D(2),
        "up": nn.Upsample(scale_factor=2, mode=args.up.replace("linear", "bilinear")),
        "concat": lambda hs: paddle.concat(hs, 1),
    }
    optimizer = paddle.optimizer.SGD(RATE, layers.parameters())

    def step():
        optimizer.clear_grad()
        value = nn.functional.mse_loss(through(layers, args, x, **ops), y)
        value.backward()
        optimizer.step()
        return value.detach()

    return step


def on_jax(jax, args, weights, x, y):
    from flax import linen as nn

    def apply(params):
        out, k = len(params["bias"]), len(params["kernel"])
        made = nn.Conv(out, (k, k))
        if k == 2:
            made = nn.ConvTranspose(out, (2, 2), (2, 2), "VALID", transpose_kernel=True)
        return lambda h: made.apply({"params": params}, h)

    def up(h):
        return jax.image.resize(h, (len(h), 2 * h.shape[1], 2 * h.shape[2], h.shape[3]), args.up)

    ops = {
        "relu": nn.relu,
        "down": lambda h: (nn.max_pool if args.down == "max" else nn.avg_pool)(h, (2, 2), (2, 2)),
        "up": up,
        "concat": lambda hs: jax.numpy.concatenate(hs, -1),
    }

    def loss(params, x, y):
        return ((through(map(apply, params), args, x, **ops) - y) ** 2).mean()

    @jax.jit
    def update(params, x, y):
        value, grads = jax.value_and_grad(loss)(params, x, y)
        return jax.tree.map(lambda w, g: w - RATE * g, params, grads), value

    state = [[{"kernel": kernel, "bias": bias} for kernel, bias in weights]]

    def step():
        state[0], value = update(state[0], x, y)
        return value

    return step


def on_tensorflow(tf, args, weights, x, y):
    nn, layers = tf.keras.layers, []
    for kernel, bias in weights:
        taken, out, k = shape_of_layer(kernel)
        layers.append(nn.Conv2DTranspose(out, 2, 2) if k == 2 else nn.Conv2D(out, k, 1, "same"))
        layers[-1].build((None, None, None, taken))
        layers[-1].set_weights([kernel, bias])
    method = "bilinear" if args.up == "linear" else "nearest"
    ops = {
        "relu": nn.ReLU(),
        "down": nn.MaxPooling2D(2) if args.down == "max" else nn.AveragePooling2D(2),
        "up": nn.UpSampling2D(2, interpolation=method),
        "concat": lambda hs: tf.concat(hs, -1),
    }
    variables = [w for each in layers for w in each.trainable_variables]

    @tf.function(autograph=False, jit_compile=sc.xla_jit or None)
    def update(x, y):
        with tf.GradientTape() as tape:
            value = tf.reduce_mean(tf.square(through(layers, args, x, **ops) - y))
        for w, g in zip(variables, tape.gradient(value, variables)):
            w.assign_sub(RATE * g)
        return value

    return lambda: update(x, y)


def main():
    natives = {
        "pytorch": on_pytorch,
        "jax": on_jax,
        "tensorflow": on_tensorflow,
        "paddle": on_paddle,
    }
    parser = sc.ArgumentParser(description="Time a training step of a small U-Net.")
    parser.add_argument("--turns", type=int, default=30, help="how often to time a step")
    parser.add_argument("--points", type=int, default=64, choices=[16, 32, 64, 128, 256])
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--width", type=int, default=16, help="the channels of the top level")
    parser.add_argument("--down", default="max", choices=["max", "average"])
    parser.add_argument("--up", default="transpose", choices=["transpose", "nearest", "linear"])
    parser.add_argument(
        "--channels-first", action="store_true", help="PyTorch's layers in their default format"
    )
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    args = parser.parse_args()
    clock = time.process_time if args.cpu_time else time.perf_counter
    if sc.backend_name not in natives:
        parser.error(f"{sc.backend_name} has no native step: use one of {', '.join(natives)}")

    x, y = map(sc.as_real, sc.rng("data").normal(size=(2, args.batch, args.points, args.points, 1)))
    given = args, initial_weights(args, x), x, y
    steps = {"xp": portable(*given), "native": natives[sc.backend_name](sc.backend.lib, *given)}
    times, losses = {name: [] for name in steps}, {}
    for _ in range(args.turns + 1):  # In turns, so that both meet the same load.
        for name, step in steps.items():
            start = clock()
            losses[name] = float(sc.to_numpy(step()))
            times[name].append((clock() - start) * 1e3)
    np.testing.assert_allclose(losses["xp"], losses["native"], 1e-4)
    best = {f"{name}, ms": round(min(each), 2) for name, each in times.items()}
    ratio = np.median(np.divide(times["xp"], times["native"])[1:])
    print(json.dumps({**best, "median ratio": round(float(ratio), 3)}))


if __name__ == "__main__":
    main()
