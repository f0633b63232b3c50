"""Helpers that the tests share."""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BACKENDS = ("numpy", "pytorch", "jax", "tensorflow", "tensorflow.compat.v1", "paddle")
TENSORFLOWS = ("tensorflow", "tensorflow.compat.v1")
BACKEND = os.environ.get("DDE_BACKEND") or "numpy"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"((?:^<!--[^\n]*-->\n)*)^```(\w*)\n(.*?)^```", re.M | re.S)

# The processes have homes of their own, and would each compile the same kernels again.
os.environ["XDG_CACHE_HOME"] = str(ROOT / ".venvs" / "cache")

# Taken before any framework is imported, since they write to the environment.
_OURS = ("SCICONFIG_", "DDE_BACKEND", "DDEBACKEND", "ENABLE_DI_HPC", "XDG_CONFIG_HOME")
_ENVIRONMENT = {k: v for k, v in os.environ.items() if not k.startswith(_OURS)}


class Sandbox:
    def __init__(self, root):
        self.home = root / "home"
        self.cwd = root / "project"
        self.home.mkdir()
        self.cwd.mkdir()

    def environ(self, **variables):
        """The environment of a child. A value of None removes the variable."""
        ours = {"HOME": self.home, "TF_CPP_MIN_LOG_LEVEL": "2", "PYTHONPATH": ROOT / "tests"}
        merged = {**_ENVIRONMENT, **ours, **variables}
        return {k: str(v) for k, v in merged.items() if v is not None}

    def write(self, path, content):
        """Write text (dedented) or bytes, under the working folder unless the path is absolute."""
        path = self.cwd / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(content).encode() if isinstance(content, str) else content)
        return path

    def run(self, *command, check=True, timeout=900, **variables):
        done = subprocess.run(
            [str(word) for word in command],
            cwd=self.cwd,
            env=self.environ(**variables),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def python(self, code, *arguments, **options):
        """Run a script. Keywords other than ``check`` and ``timeout`` are variables."""
        return self.run(sys.executable, self.write("script.py", code), *arguments, **options)

    def json(self, code, *arguments, **options):
        """Run a script, and parse the last line that it prints."""
        return json.loads(self.python(code, *arguments, **options).stdout.splitlines()[-1])


def refusal(call, *args, **kwargs):
    """For scripts: the class and text of the error that a call raises, or None."""
    try:
        call(*args, **kwargs)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def hide(*packages):
    """For scripts: make packages look as if they were not installed."""
    sys.modules.update(dict.fromkeys(packages))


def python_blocks():
    """The name, code, backend and files of each block in the docs.

    A comment above a block may name its backend, or a file to save it in for later blocks.
    """
    for page in PAGES:
        text, files = page.read_text(), {}
        for match in BLOCK.finditer(text):
            notes = dict(re.findall(r"<!-- (\w+): (\S+) -->", match[1]))
            if "file" in notes:
                files = {**files, notes["file"]: match[3]}
            elif match[2] == "python":
                line = text.count("\n", 0, match.start()) + 1
                yield f"{page.name}:{line}", match[3], notes.get("backend", "numpy"), files
