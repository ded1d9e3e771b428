"""The digest of the sources that a recorded run rests on."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from surak_ledger.checkout import Checkout
from surak_ledger.claims import Record


def digest(checkout: Checkout, sources: Sequence[str]) -> str:
    """Of each file's name and content. Line endings do not count, since Git may change them."""
    files = {checkout.relative(path): path for s in sources for path in _files(checkout, s)}
    total = hashlib.sha256()
    for name, path in sorted(files.items()):
        content = hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n"))
        total.update(f"{name}\0{content.hexdigest()}\n".encode(errors="surrogateescape"))
    return total.hexdigest()[:16]


def is_stale(checkout: Checkout, record: Record) -> bool:
    return digest(checkout, record.sources) != record.digest


def missing(checkout: Checkout, sources: Sequence[str]) -> list[str]:
    return [source for source in sources if not _files(checkout, source)]


def problems(checkout: Checkout, record: Record) -> Iterator[str]:
    if not record.sources:
        yield "its record names no source"
    if not record.digest:
        yield f"its record has no digest; that of its sources is {digest(checkout, record.sources)}"
    # A source that has since been removed only makes the record stale.
    for source in () if is_stale(checkout, record) else missing(checkout, record.sources):
        yield f"its record's source {source} is no file or folder in the checkout"


def _files(checkout: Checkout, source: str) -> list[Path]:
    """A source is a file, a folder or a glob pattern, from the checkout's root."""
    pattern = PurePath(source)
    if pattern.is_absolute() or ".." in pattern.parts or not pattern.parts:
        return []
    found = [p for top in checkout.root.glob(str(pattern)) for p in (top, *top.rglob("*"))]
    return [
        path
        for path in found
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    ]
