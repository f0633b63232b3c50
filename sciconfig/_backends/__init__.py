"""The contract for a backend, and one folder for each framework, with the same file names."""
