"""What ``pytest --pyargs sciconfig.testing`` collects."""

from sciconfig.testing import Conformance


class TestBackend(Conformance):
    pass
