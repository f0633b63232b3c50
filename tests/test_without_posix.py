"""Windows must stay possible."""

import re

from support import ROOT

HIDE = """
import os, signal, sys
import numpy, scipy.linalg, scipy.special, autograd.numpy, platformdirs
import ctypes, subprocess, tempfile, shutil

for name in "fcntl resource pwd grp termios posix pty tty readline syslog".split():
    sys.modules[name] = None
for name in '''
    fork register_at_fork sched_getaffinity sched_setaffinity getuid geteuid getgid getegid fchmod
    chown fchown killpg setsid getpgid mkfifo uname sysconf confstr getloadavg lockf pread pwrite
    RTLD_NOLOAD RTLD_GLOBAL RTLD_LOCAL RTLD_NOW O_NOFOLLOW O_DIRECTORY O_NONBLOCK O_CLOEXEC
'''.split():
    delattr(os, name)
for name in "SIGKILL SIGHUP SIGUSR1 SIGUSR2 SIGALRM SIGPIPE SIGCHLD alarm pthread_sigmask".split():
    delattr(signal, name)
"""


def test_the_readmes_script_needs_nothing_that_only_posix_has(sandbox):
    """The other libraries are imported first, since they choose by the platform's name."""
    script = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    last = "\nprint(float(sc.to_numpy(network(xp.asarray([[0.5]]), params))[0, 0]))"
    assert abs(sandbox.json(HIDE + script + last, DDE_BACKEND="numpy") - 1) < 0.02
