"""Every public function has a whole docstring, and its example runs."""

import inspect

import pytest

import sciconfig as sc

FUNCTIONS = [name for name in sc.__all__ if inspect.isfunction(getattr(sc, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_has_its_sections(name):
    text, signature = inspect.getdoc(getattr(sc, name)), inspect.signature(getattr(sc, name))
    assert ">>> " in text and "Raises:" in text
    assert "Returns:" in text or signature.return_annotation == "None"
    arguments = text.partition("Args:")[2]
    assert [each for each in signature.parameters if f"{each}: " not in arguments] == []


def test_the_examples_run(sandbox):
    """Each in a fork of a process that has loaded no backend, since they change settings."""
    script = """
        import doctest, importlib.util, os, sys
        import sciconfig as sc
        from sciconfig import xp

        failed = []
        for name in sys.argv[1:]:
            text, names = getattr(sc, name).__doc__, {"sc": sc, "xp": xp}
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
