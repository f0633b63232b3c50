"""One contender in a process of its own, so that none changes the framework under another.

It prints a JSON line when it is ready. Then for each number of seconds that it reads, it steps
for about that long and prints the times.
"""

import importlib
import json
import os
import resource
import sys
import time

from steps import problem


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def timed(step):
    began = time.perf_counter()
    loss = step()
    return time.perf_counter() - began, loss


def main(builder, dim, points, options):
    # sciconfig makes glibc keep freed memory for the next step. All get the same help.
    bytes(31 << 20)
    # Frameworks print at import, so the answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    module, name = builder.split(".")
    build = getattr(importlib.import_module(f"steps.{module}"), name)
    step = build(
        *problem.start(dim, points, 3 if options.get("equation") == "navier-stokes" else 1),
        **options,
    )
    seconds, losses = zip(*(timed(step) for _ in range(3)))
    # A compiler may wait for the second call.
    print(json.dumps({"first_call_s": max(seconds), "losses": losses}), file=answers)
    for line in sys.stdin:
        step()  # The other contenders have emptied the caches.
        times = []
        while sum(times) < float(line):
            times.append(timed(step)[0])
        print(json.dumps({"times": times, "peak_mb": peak_megabytes()}), file=answers)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
