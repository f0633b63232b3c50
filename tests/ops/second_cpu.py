"""The checks of placement on JAX and TensorFlow, which test_placement.py starts."""

import pytest

import sciconfig as sc
from sciconfig import xp
from sciconfig.testing import PlacementChecks


@pytest.fixture(scope="session", autouse=True)
def _two_cpus(bkd):
    if bkd.jax:
        bkd.jax.config.update("jax_num_cpu_devices", 2)
    else:
        config = bkd.tf.config
        halves = [config.LogicalDeviceConfiguration()] * 2
        config.set_logical_device_configuration(config.list_physical_devices("CPU")[0], halves)


@pytest.mark.backends("jax")
@pytest.mark.usefixtures("unoptimized")
class TestJax(PlacementChecks):
    @pytest.fixture(autouse=True)
    def _note(self, request):
        self.is_transform = "transform" in request.node.originalname
        self.is_derivative = "derivatives" in request.node.originalname

    def device_of(self, x):
        """A constant, such as a derivative of zero, is committed to no device and joins any."""
        is_free = not x.committed and (self.is_transform or (self.is_derivative and not x.any()))
        return sc.backend.jax.devices()[1] if is_free else x.device


@pytest.mark.backends("tensorflow")
class TestTensorFlow(PlacementChecks):
    """TensorFlow places each op by ``tf.device``, and copies its operands there."""

    @pytest.fixture
    def device(self, bkd):
        device = xp.__array_namespace_info__().devices()[1]
        with bkd.tf.device(device):
            yield device
