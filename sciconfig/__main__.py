"""``python -m sciconfig`` is the ``sciconfig`` command."""

from sciconfig._cli.main import main

if __name__ == "__main__":
    main()
