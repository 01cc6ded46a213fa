"""Keeping compilers' caches on the node's own disk.

Jobs that compile into one folder on NFS lose each other's files.
"""

import os
import socket
import stat
import tempfile
from pathlib import Path

# Triton's, Inductor's, that of the extensions that DeepSpeed builds, and the CUDA driver's.
COMPILE_CACHES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "CUDA_CACHE_PATH")


def keep_compile_caches_on_this_node() -> None:
    """Points each of the variables that is not set at a private folder, which this user's later jobs here share."""
    if unset := [name for name in COMPILE_CACHES if name not in os.environ]:
        folder = _private_folder()
        os.environ.update({name: str(folder / name.lower()) for name in unset})


def _private_folder() -> Path:
    """Returns a temporary folder that only this user can write to, the same one each time where that is safe."""
    # With the host's name, since TMPDIR may itself be on a shared disk.
    folder = Path(tempfile.gettempdir(), f"wsd-compiled-{os.getuid()}-{socket.gethostname()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    # What is in it gets run, and anyone can make a folder of this name first.
    if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
        return folder
    return Path(tempfile.mkdtemp(prefix="wsd-compiled-"))
