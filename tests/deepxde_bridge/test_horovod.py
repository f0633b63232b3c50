"""DeepXDE's own Horovod path, on two real ranks."""

import json

import launchers
import numpy as np
import pytest

pytestmark = [pytest.mark.horovod, pytest.mark.backends("tensorflow.compat.v1")]

SCRIPT = """
import json, warnings
import deepxde as dde
import numpy as np
from deepxde.backend import tf

line = dde.geometry.Interval(0, 1)
walls = dde.icbc.DirichletBC(line, lambda x: 0, lambda x, on_boundary: on_boundary)
equation = lambda x, y: dde.grad.hessian(y, x) + 1
dde.config.set_default_float("float64")
report = {"size": dde.config.hvd.size()}

for scaling in ("weak", "strong"):
    tf.reset_default_graph()
    dde.config.set_random_seed(dde.config.rank)
    dde.config.set_parallel_scaling(scaling)
    data = dde.data.PDE(line, equation, walls, 10, 2, "pseudo")
    model = dde.Model(data, dde.nn.FNN([1, 4, 1], "tanh", "Glorot normal"))
    model.compile("sgd", lr=0.1)
    weights = tf.trainable_variables()
    flat = lambda tensors: tf.concat([tf.reshape(x, [-1]) for x in tensors], 0)
    own_slope = flat(tf.gradients(tf.reduce_sum(model.outputs_losses_train[1]), weights))
    found = report[scaling] = {"points": data.train_x_all.ravel().tolist()}

    class Watch(dde.callbacks.Callback):
        def on_train_begin(self):
            feed = model.net.feed_dict(True, data.train_x)
            found["start"] = model.sess.run(flat(weights)).tolist()
            found["slope"] = model.sess.run(own_slope, feed).tolist()

    model.train(iterations=1, callbacks=[Watch()])
    found["end"] = model.sess.run(flat(weights)).tolist()

with warnings.catch_warnings(record=True) as caught:
    model.compile("L-BFGS")
report["warnings"] = " ".join(str(w.message) for w in caught)
with open(f"{dde.config.rank}.json", "w") as file:
    json.dump(report, file)
"""


def test_two_ranks_train_one_model(sandbox):
    words = ("-m", "sciconfig", "run", "--deepxde", sandbox.write("train.py", SCRIPT))
    job = launchers.run(sandbox, "mpich", 2, *words, DDE_BACKEND="tensorflow.compat.v1")
    first, second = (json.loads((sandbox.cwd / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first["size"] == second["size"] == 2
    assert job.stdout.count("Training model...") == 2  # Once for each scaling, by rank 0 alone.
    assert "does not use Horovod" in first["warnings"]

    for scaling, count in (("weak", 12), ("strong", 6)):
        a, b = first[scaling], second[scaling]
        assert len(a["points"]) == len(b["points"]) == count
        assert a["start"] == b["start"] and a["end"] == b["end"]
        assert not np.allclose(a["slope"], b["slope"])
        step = 0.1 * np.mean([a["slope"], b["slope"]], axis=0)
        assert a["end"] == pytest.approx(a["start"] - step, abs=1e-7)
    # Rank 0 drew the same points both times, and under strong scaling it shared them out.
    assert first["strong"]["points"] + second["strong"]["points"] == first["weak"]["points"]
