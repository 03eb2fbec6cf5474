"""Reading and comparing users' text."""

import unicodedata
import zipfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from patchkin.errors import InputError, first_line

# What editors and spreadsheets save. Among all code pages, a few accented letters are too little to tell by.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")

_INVISIBLE = dict.fromkeys(
    [*range(0x09), *range(0x0E, 0x1C), 0x7F, 0x200B, 0xFEFF, 0xFFFE, 0xFFFF, *range(0xD800, 0xE000)]
)


@dataclass(frozen=True)
class Zipped:
    """A file within an open zip."""

    archive: zipfile.ZipFile
    entry: zipfile.ZipInfo
    shown: str

    def __str__(self) -> str:
        return self.shown

    def read_bytes(self) -> bytes:
        # Only these two can be stopped at the size that the zip states.
        if self.entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{self} is compressed in an unusual way; unpack the zip first.")
        try:
            with self.archive.open(self.entry) as file:
                return file.read(self.entry.file_size + 1)
        except Exception as error:  # damage, or a password, comes as many kinds of error
            raise InputError(f"{self} cannot be unpacked: {first_line(error)}.") from error


File = Path | Zipped


def read_bytes(path: File, megabytes: int) -> bytes:
    if isinstance(path, Path) and not path.is_file():
        raise InputError(f"There is no file {path}.")
    if (path.stat().st_size if isinstance(path, Path) else path.entry.file_size) > megabytes * 10**6:
        raise InputError(f"{path} is larger than the limit of {megabytes} MB.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def read_text(path: File, megabytes: int) -> str:
    import chardet  # `status` has no need to wait for it

    content = read_bytes(path, megabytes)
    try:
        return content.decode(
            chardet.detect(content, max_bytes=len(content) + 1, include_encodings=ENCODINGS)["encoding"] or "utf-8"
        )
    except UnicodeError:
        raise InputError(f"{path} is not text in a known encoding; save it as UTF-8.") from None


def tidy(text: str) -> str:
    """One line, with single spaces and nothing invisible."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_INVISIBLE).split())


@lru_cache(4096)  # a collection has few tags, and each is asked for many times
def folded(text: str) -> str:
    """What is left to compare once case, spacing and letter width are set aside."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()
