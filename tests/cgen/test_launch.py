"""A C source, compiled and called on each backend's tensors."""

import numpy as np
import pytest

import sciconfig as sc
from sciconfig._cgen import launch

pytestmark = pytest.mark.backends("numpy", "pytorch", "jax", "paddle")

SCALED = """
typedef struct { const float *x; float *y; int64_t factor; } Job;
static void task(void *context, int64_t i, int thread) {
  Job *job = context;
  job->y[i] = job->x[i] * job->factor;
}
static int run(void *const *buffers, const int64_t *numbers, int threads) {
  Job job = {buffers[0], buffers[1], numbers[1]};
  parallel(task, &job, numbers[0], threads);
  return numbers[1] < 0;
}
"""


def scaled(x, factor=3):
    assert launch.can_call([x])
    results = [(tuple(x.shape), "float32")]
    return launch.kernel("scaled", SCALED)([x], results, [int(np.prod(x.shape)), factor])[0]


@pytest.mark.parametrize("wrap", [lambda f: f, sc.jit])
def test_a_view_is_read_in_its_own_order(bkd, wrap):
    data = np.arange(600, dtype="float32").reshape(20, 30)
    for view in (lambda x: x, lambda x: x.T[3:, ::2], lambda x: x[5:]):
        found = wrap(lambda x: scaled(x))(view(bkd.as_tensor(data)))
        np.testing.assert_array_equal(bkd.to_numpy(found), 3 * view(data))


def test_a_lack_of_memory_is_an_error(bkd):
    with pytest.raises(Exception, match="generated kernel"):
        bkd.to_numpy(scaled(bkd.as_tensor(np.ones(2, "float32")), -1))


@pytest.mark.parametrize("setting", [{"kernels": "off"}, {"check_nans": True}])
def test_settings_that_need_the_ops(bkd, setting):
    x = bkd.as_real([1.0])
    with sc.override(**setting):
        assert not launch.can_call([x])
