"""Writing files so that a crash leaves the old content or the new, and marking them as patchkin's own."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL_SUFFIX = ".partial"
OWNED_LIST = ".patchkin"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes `path`'s place once the block has filled it.

    A durable file also survives a power cut, at the price of waiting for the disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield scratch
        if durable:
            flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as scratch:
        scratch.write_bytes(content)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def flush(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if path.is_dir() and os.name == "nt":  # Windows cannot open a folder
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def owned_names(folder: Path) -> set[str]:
    """The entries of a folder that patchkin wrote. It may replace them, and never scans them for photos."""
    listing = folder / OWNED_LIST
    return set(listing.read_text(encoding="utf-8").splitlines()) if listing.is_file() else set()


def foreign_names(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of `names` that already hold something that patchkin did not write."""
    others = (folder / name for name in sorted(set(names) - owned_names(folder)))
    return [path.name for path in others if path.is_file() or (path.is_dir() and any(path.iterdir()))]


def own(folder: Path, names: Iterable[str]) -> None:
    owned = owned_names(folder)
    if new := set(names) - owned:
        write_whole(folder / OWNED_LIST, "".join(f"{name}\n" for name in sorted(owned | new)).encode())
