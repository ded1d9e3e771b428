"""Drivers keep compiled code in the user's home, where a test's thousands of kernels would stay."""

import atexit
import os
import shutil
import tempfile


def keep_out_of_home() -> None:
    """For this process and its children. A driver reads its settings once, so call this first."""
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    os.environ.setdefault("MESA_SHADER_CACHE_DISABLE", "true")
    if "POCL_CACHE_DIR" not in os.environ:
        folder = os.environ["POCL_CACHE_DIR"] = tempfile.mkdtemp(prefix="surak-pocl-")
        atexit.register(_remove, folder, os.getpid())


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked child inherits what is to be done at exit
        shutil.rmtree(folder, ignore_errors=True)
