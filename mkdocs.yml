# mkdocs build --strict, or mkdocs serve. Paths are relative to this folder: see scripts/mkdocs_files.py.
site_name: sciconfig
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
hooks:
  - scripts/mkdocs_files.py
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - README.md
  - Getting started:
      - docs/tutorial.md
      - docs/coming-from.md
      - docs/backends.md
  - Computing:
      - docs/ops.md
      - docs/derivatives.md
      - docs/loops.md
      - docs/random.md
      - docs/nn.md
      - docs/special.md
      - docs/optimizers.md
      - docs/solvers.md
      - docs/checkpoints.md
      - docs/portability.md
  - Running:
      - docs/configuration.md
      - docs/reproducibility.md
      - docs/hardware.md
      - docs/parallel.md
      - docs/sweeps.md
      - docs/command.md
      - docs/deepxde.md
      - docs/performance.md
      - docs/kernels.md
  - Reference:
      - docs/api.md
      - docs/reference.md
      - CHANGELOG.md
  - Extending:
      - docs/libraries.md
      - docs/writing-a-backend.md
      - docs/architecture.md
      - CONTRIBUTING.md
