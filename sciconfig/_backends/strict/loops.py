"""The loops are Python's. Memory is not what a check is about, so no step runs again."""

from sciconfig._backends.contract.loops import Step


def checkpointed(step: Step) -> Step:
    return step
