"""The script of run.json, a record of format 1. Both stay as they are in every release."""

import sys

import numpy as np

import sciconfig as sc

sc.record(draw=sc.rng("points").uniform(size=(2, 3)), legacy=np.random.rand())
sc.set_default_autodiff("forward")
for step in range(int(sys.argv[2])):
    sc.record(loss=np.float32(0.1) / np.float32(step + 1))
sc.record(
    odd=[float("nan"), float("inf"), -float("inf"), -0.0],
    count=2**63 - 1,
    flags=np.array([True, False]),
    wave=np.complex64(1 - 2j),
    half=np.float16(0.1),
    empty=np.zeros((0, 2)),
    layers={"w": [np.ones(2), np.arange(3, dtype=np.uint8)]},
)
