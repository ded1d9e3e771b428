"""The disk cache of compiled code and of proofs.

An entry is named by a digest of all that decides its code, the compiler's own source included, and
holds a digest of itself. It appears by a rename, so readers see all of it or none, and no lock is
needed. Whatever goes wrong here costs a recompile and nothing else.
"""

import contextlib
import functools
import hashlib
import os
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from surak.debug import logger
from surak.version import __version__

_MAGIC = b"surak code 1\n"
_SUFFIX = ".code"
_PARTIAL = ".partial"
_DEFAULT_MEGABYTES = 256
_ABANDONED_SECONDS = 3600
_WRITES_BETWEEN_LISTINGS = 32  # since other processes write too

_since_listing: dict[Path, tuple[float, int]] = {}


def cached(description: str, build: Callable[[], bytes]) -> bytes:
    """The code that `description` determines: from the cache, or built and stored there."""
    key = hashlib.sha256(_compiler_digest() + description.encode(errors="backslashreplace"))
    if _size_limit() <= 0:
        return build()
    path = directory() / (key.hexdigest() + _SUFFIX)
    code = _read(path)
    logger.debug("cache %s: %s", "miss" if code is None else "hit", path)
    if code is None:
        code = build()
        try:
            _write(path, code)
        except OSError as error:
            logger.debug("cache not written: %s", error)
        with contextlib.suppress(OSError):  # even then, as a full disk is when it matters most
            _keep_within_limit(path.parent, len(_header(path, b"")) + len(code))
    return code


def directory() -> Path:
    if chosen := os.environ.get("SURAK_CACHE_DIR"):
        return Path(chosen)
    import platformdirs

    return platformdirs.user_cache_path("surak")


def _size_limit() -> float:
    try:
        return float(os.environ.get("SURAK_CACHE_MB", _DEFAULT_MEGABYTES)) * 2**20
    except ValueError:
        logger.warning("SURAK_CACHE_MB is not a number; using %d", _DEFAULT_MEGABYTES)
        return _DEFAULT_MEGABYTES * 2**20


@functools.cache
def _compiler_digest() -> bytes:
    """Tells apart two states of the compiler that carry the same version number."""
    digest = hashlib.sha256(__version__.encode())
    package = Path(__file__).parent.parent
    for layer in ("ir", "analysis", "passes", "prover", "targets", "drivers"):
        for path in sorted((package / layer).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.digest()


def _header(path: Path, code: bytes) -> bytes:
    return _MAGIC + hashlib.sha256(path.name.encode() + code).digest()


def _read(path: Path) -> bytes | None:
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    code = entry[len(_header(path, b"")) :]
    if not entry.startswith(_header(path, code)):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # the least recently used entries are the first to go
    return code


def _write(path: Path, code: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, partial = tempfile.mkstemp(_PARTIAL, "surak-", path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(_header(path, code) + code)
        os.replace(partial, path)
    except BaseException:  # a Ctrl-C too
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise


def _keep_within_limit(folder: Path, added: int) -> None:
    """Listing a full folder takes as long as a compilation, so it is done only now and then."""
    size, writes = _since_listing.get(folder, (0.0, _WRITES_BETWEEN_LISTINGS))
    size += added
    is_due = size > _size_limit() or writes >= _WRITES_BETWEEN_LISTINGS
    _since_listing[folder] = (_trim(folder), 0) if is_due else (size, writes + 1)


def _trim(folder: Path) -> float:
    """Bring the cache under its limit, and give its size. Files not its own are left alone."""
    entries = []
    with os.scandir(folder) as files:
        for file in files:
            with contextlib.suppress(OSError):  # another process may be trimming too
                if re.fullmatch(f"[0-9a-f]{{64}}[.]{_SUFFIX[1:]}", file.name):
                    entries.append((file.stat().st_mtime, file.stat().st_size, file.path))
                elif file.name.startswith("surak-") and file.name.endswith(_PARTIAL):
                    if file.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                        os.unlink(file.path)
    total = sum(size for _, size, _ in entries)
    for _, size, path in sorted(entries):
        if total <= _size_limit():
            break
        total -= size
        with contextlib.suppress(OSError):
            os.unlink(path)
    return total
