import os

collect_ignore = [] if os.environ.get("TEST_SLURM") else ["test_slurm.py"]
