"""Reading and comparing users' text."""

import unicodedata
from pathlib import Path

from patchkin.errors import InputError

# What editors and spreadsheets save. Among all code pages, a few accented letters are too little to tell by.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")

_INVISIBLE = dict.fromkeys(
    [*range(0x09), *range(0x0E, 0x1C), 0x7F, 0x200B, 0xFEFF, 0xFFFE, 0xFFFF, *range(0xD800, 0xE000)]
)


def read_bytes(path: Path, megabytes: int) -> bytes:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > megabytes * 10**6:
        raise InputError(f"{path} is larger than the limit of {megabytes} MB.")
    return path.read_bytes()


def read_text(path: Path, megabytes: int) -> str:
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


def folded(text: str) -> str:
    """What is left to compare once case, spacing and letter width are set aside."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()
