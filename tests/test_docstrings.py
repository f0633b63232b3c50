"""Every public function has a whole docstring, and its example runs."""

import inspect
from operator import attrgetter

import pytest

import sciconfig as sc

NAMES = [
    *sc.__all__,
    *(f"{x}.{y}" for x in ("optim", "random", "solvers") for y in getattr(sc, x).__all__),
]
FUNCTIONS = [name for name in NAMES if inspect.isfunction(attrgetter(name)(sc))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_has_its_sections(name):
    function = attrgetter(name)(sc)
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert ">>> " in text and "Raises:" in text
    assert "Returns:" in text or signature.return_annotation == "None"
    arguments = text.partition("Args:")[2]
    assert [each for each in signature.parameters if f"{each}: " not in arguments] == []


def test_the_examples_run(sandbox):
    """Each in a fork of a process that has loaded no backend, since they change settings."""
    script = """
        import doctest, importlib.util, operator, os, sys
        import sciconfig as sc
        from sciconfig import xp

        failed = []
        for name in sys.argv[1:]:
            text, names = operator.attrgetter(name)(sc).__doc__, {"sc": sc, "xp": xp}
            if "import jax" in text and not importlib.util.find_spec("jax"):
                continue
            if "from flax" in text and not importlib.util.find_spec("flax"):
                continue
            if not os.fork():
                example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
                results = doctest.DocTestRunner().run(example)
                sys.stdout.flush()
                os._exit(int(results.failed > 0 or not results.attempted))
            failed += [name] if os.wait()[1] else []
        sys.exit(", ".join(failed) or 0)
    """
    sandbox.python(script, *FUNCTIONS, DDE_BACKEND="numpy")
