"""A hook that gives the site the repository's layout, so that one link works in both."""

from pathlib import Path

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parent.parent
PATTERNS = (
    "*.md",
    "LICENSE",
    "docs/*.*",
    "examples/**/*.py",
    "benchmarks/**/*.py",
    "tests/requirements.txt",
    "tests/transforms/layers.py",
)


def on_files(files, config):
    theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = sorted(path.relative_to(ROOT) for pattern in PATTERNS for path in ROOT.glob(pattern))
    ours = [File(path.as_posix(), str(ROOT), config.site_dir, False) for path in paths]
    return Files([*theme, *ours])
