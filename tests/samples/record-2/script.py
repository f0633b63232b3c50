"""The script of run.json, a record of format 2. Both stay as they are in every release."""

import numpy as np

import sciconfig as sc

sc.record(
    field=(np.arange(2**14) % 251).astype(np.uint8).reshape(128, 128).T,
    draw=sc.rng("points").uniform(size=(2, 3)),
    odd=np.array([np.nan, np.inf, -np.inf, -0.0, 0.1], ">f4"),
    wave=np.complex64(1 - 2j) * np.arange(5, dtype=np.complex64),
    flags=np.arange(5) > 2,
    loss=0.5,
)
