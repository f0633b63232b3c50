"""Three functions from reinforcement learning, each in a plain form and as a fast kernel.

    DDE_BACKEND=pytorch python examples/kernels.py

The script verifies each kernel against its plain form. All of it runs on every backend.
"""

from collections import namedtuple

import numpy as np

import sciconfig as sc
from sciconfig import kernels, xp

#: Each field is (T, B): T steps of B environments. ``done`` is 1 where an episode ends.
Rollout = namedtuple("Rollout", "value next_value reward done")


def rollout_shape(args, kwargs):
    return args[0].reward.shape


# The plain forms say what is computed.


@kernels.accelerate(shape_fn=rollout_shape, namedtuple_data=True)
def gae(data, gamma=0.99, lambda_=0.97):
    """Generalised advantage estimation."""
    discount = gamma * (1 - data.done)
    error = data.reward + discount * data.next_value - data.value
    decay = lambda_ * discount
    advantage, advantages = 0.0, []
    for t in reversed(range(error.shape[0])):
        advantage = error[t] + decay[t] * advantage
        advantages.append(advantage)
    return xp.stack(advantages[::-1])


@kernels.accelerate(shape_fn=rollout_shape, namedtuple_data=True)
def td_lambda_loss(data, gamma=0.9, lambda_=0.8):
    """Half the mean square distance from the values to their lambda-returns."""
    discount = gamma * (1 - data.done)
    target, targets = data.next_value[-1], []
    for t in reversed(range(discount.shape[0])):
        ahead = (1 - lambda_) * data.next_value[t] + lambda_ * target
        target = data.reward[t] + discount[t] * ahead
        targets.append(target)
    returns = sc.stop_gradient(xp.stack(targets[::-1]))
    return xp.mean(0.5 * xp.square(returns - data.value))


def scatter_shape(args, kwargs):
    layer, x = args[:2]
    return *x.shape, layer.height, layer.width, layer.mode


class Scatter:
    """Puts the features of entities onto a map. In one cell they "add", or the last "cover"s."""

    def __init__(self, height, width, mode="add"):
        if mode not in ("add", "cover"):
            raise ValueError(f"mode = {mode!r} is neither 'add' nor 'cover'.")
        self.height, self.width, self.mode = height, width, mode

    @kernels.accelerate(shape_fn=scatter_shape, is_cls_method=True)
    def __call__(self, x, location):
        """From features (B, M, N) and integer (row, column) pairs (B, M, 2) to (B, N, H, W)."""
        batch, entities, features = x.shape
        cells = xp.arange(self.height * self.width, dtype=xp.int32)
        grid = xp.zeros((batch, features, self.height * self.width), dtype=x.dtype)
        for m in range(entities):
            here = one_hot(location[:, m : m + 1], self.width, cells, x.dtype)
            if self.mode == "cover":
                grid = grid * (1 - here)
            grid = grid + x[:, m, :, None] * here
        return xp.reshape(grid, (batch, features, self.height, self.width))


def one_hot(location, width, cells, dtype):
    """From (B, M, 2) to (B, M, cells)."""
    location = xp.astype(location, xp.int32)
    cell = location[:, :, :1] * width + location[:, :, 1:]
    return xp.astype(xp.abs(cell - cells) < 1, dtype)


# The kernels compute the same in fewer, larger ops.


def discounted_sums(terms, decay):
    """``y[t] = terms[t] + decay[t] * y[t + 1]``, in a number of ops that grows as log(T).

    Two steps in a row are again one step of this form. So the even rows are the answer to a
    problem of half the length, and each odd row is one step from the even row after it.
    """
    steps, batch = terms.shape
    if steps == 1:
        return terms
    zero = xp.zeros_like(terms[:1])
    if steps % 2:
        return discounted_sums(xp.concat([terms, zero]), xp.concat([decay, zero]))[:-1]
    odd_terms, odd_decay, even_decay = terms[1::2], decay[1::2], decay[::2]
    even = discounted_sums(terms[::2] + even_decay * odd_terms, even_decay * odd_decay)
    odd = odd_terms + odd_decay * xp.concat([even[1:], zero]) if steps > 2 else odd_terms
    return xp.reshape(xp.concat([even, odd], axis=1), (steps, batch))


def gae_kernel(steps, batch):
    def kernel(value, next_value, reward, done, gamma, lambda_):
        discount = gamma * (1 - done)
        return discounted_sums(reward + discount * next_value - value, lambda_ * discount)

    return kernel


def discounted_sums_in_place(sums, decay):
    """The same scan for NumPy, which is faster on copies of the rows than on strided views."""
    pairs, linked = len(sums) // 2, (len(sums) - 1) // 2
    if pairs:
        even, even_decay = sums[::2].copy(), decay[::2].copy()
        odd, odd_decay = sums[1::2].copy(), decay[1::2].copy()
        even[:pairs] += even_decay[:pairs] * odd
        even_decay[:pairs] *= odd_decay
        odd_decay[:linked] *= discounted_sums_in_place(even, even_decay)[1:]
        odd[:linked] += odd_decay[:linked]
        sums[::2], sums[1::2] = even, odd
    return sums


def gae_numpy_kernel(steps, batch):
    portable = gae_kernel(steps, batch)

    def kernel(value, next_value, reward, done, gamma, lambda_):
        fields = value, next_value, reward, done
        is_plain = all(type(x) is np.ndarray and x.dtype == value.dtype for x in fields)
        if not (is_plain and type(gamma) is type(lambda_) is float):
            # A derivative cannot follow a change in place, nor can the dtype.
            return portable(*fields, gamma, lambda_)
        decay = 1 - done
        decay *= gamma
        sums = decay * next_value
        sums += reward
        sums -= value
        decay *= lambda_
        return discounted_sums_in_place(sums, decay)

    return kernel


def td_lambda_kernel(steps, batch):
    def kernel(value, next_value, reward, done, gamma, lambda_):
        discount = gamma * (1 - done)
        # The last step has no return after it, so its next value counts in full.
        ahead = xp.concat([(1 - lambda_) * next_value[:-1], next_value[-1:]])
        returns = discounted_sums(reward + discount * ahead, lambda_ * discount)
        return xp.mean(0.5 * xp.square(sc.stop_gradient(returns) - value))

    return kernel


class ScatterKernel:
    def __init__(self, batch, entities, features, height, width, mode):
        self.shape, self.mode = (batch, features, height, width), mode
        self.cells = xp.arange(height * width, dtype=xp.int32)

    def __call__(self, x, location):
        here = one_hot(location, self.shape[-1], self.cells, x.dtype)
        if self.mode == "cover":
            later = xp.sum(here, axis=1, keepdims=True) - xp.cumulative_sum(here, axis=1)
            here = here * xp.astype(later < 0.5, x.dtype)
        return xp.reshape(xp.matrix_transpose(x) @ here, self.shape)


kernels.register("gae", gae_kernel)
kernels.register("gae", gae_numpy_kernel, backends=["numpy"])
kernels.register("td_lambda_loss", td_lambda_kernel)
kernels.register("Scatter", ScatterKernel)


def random_rollout(steps, batch, rng):
    value, reward = rng.normal(size=(steps + 1, batch)), rng.normal(size=(steps, batch))
    done = rng.uniform(size=(steps, batch)) < 0.1
    return Rollout(*map(sc.as_real, (value[:-1], value[1:], reward, done)))


def main():
    sc.set_defaults(kernels="verify", random_seed=0)
    rng = sc.rng("example")
    data = random_rollout(12, 4, rng)
    x = sc.as_real(rng.normal(size=(2, 5, 3)))
    location = xp.asarray(rng.integers(0, 2, size=(2, 5, 2)))
    for name, result in [
        ("gae", gae(data)),
        ("td_lambda_loss", td_lambda_loss(data, lambda_=0.7)),
        ("Scatter", Scatter(2, 3, "cover")(x, location)),
    ]:
        print(f"{name:15} sum {sc.to_numpy(result).sum():9.4f}  {kernels.cache_info(name)}")


if __name__ == "__main__":
    main()
