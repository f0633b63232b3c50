import json
import sys

import pytest


@pytest.fixture
def cli(sandbox):
    """Runs the command. A user's mistake must never show a traceback of ours."""

    def run(*words, status=0, **variables):
        done = sandbox.run(sys.executable, "-m", "sciconfig", *words, check=False, **variables)
        assert done.returncode == status, done.stdout + done.stderr
        assert "_cli" not in done.stderr
        assert "\033" not in done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def stored(sandbox):
    """Reads a record as strict JSON, which has no NaN."""

    def read(name="run.json"):
        return json.loads((sandbox.cwd / name).read_text(), parse_constant=pytest.fail)

    return read


@pytest.fixture
def without(sandbox):
    """Gives the variables under which packages look missing, and mocks in ``site`` count."""

    def variables(*packages):
        hide = f"import sys; sys.modules.update(dict.fromkeys({packages}))"
        return {"PYTHONPATH": sandbox.write("site/sitecustomize.py", hide).parent}

    return variables
