"""Deleting the blocks of a client that went away. A Spark Connect server, and its scratch space, outlive it.

Spark stops idle workers, so the waiting is done by a small process of its own, which ends with its folder.
"""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

_LEASE = 900.0  # seconds without a pass; longer than the driver works alone
_SCRIPT = """
import os, shutil, sys, time
folder, lease = sys.argv[1], float(sys.argv[2])
if os.fork() == 0:
    while time.time() < os.stat(folder).st_mtime + lease:
        time.sleep(1)
    shutil.rmtree(folder)
"""


def watch(folder: Path, lease: float = _LEASE) -> None:
    """Have the folder deleted once it has not been renewed for `lease` seconds."""
    command, nothing = [sys.executable, "-I", "-S", "-c", _SCRIPT, str(folder), str(lease)], subprocess.DEVNULL
    subprocess.run(command, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True, check=True)


def renew(folder: Path) -> None:
    """Note that the folder, if there is one, is still in use."""
    with suppress(FileNotFoundError):
        os.utime(folder)
