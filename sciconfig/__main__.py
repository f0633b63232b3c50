"""``python -m sciconfig`` is the ``sciconfig`` command."""

import sys

from sciconfig._cli.main import main

if __name__ == "__main__":
    sys.exit(main())
