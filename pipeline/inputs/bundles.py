"""The files of a folder, of a zip, or one file alone, behind one interface. A zip is read in place, never unpacked."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from patchkin.errors import InputError, first_line
from patchkin.pipeline.inputs.folders import SYSTEM_FOLDERS, files_below
from patchkin.pipeline.inputs.text import File, Zipped

MAX_ZIP_FILES = 200_000
MAX_ZIP_MEGABYTES = 20_000
_UTF8_NAMES = 0x800


@dataclass(frozen=True)
class Bundle:
    where: Path
    files: dict[str, File]
    """By path within the folder or zip, with forward slashes, sorted."""
    zipped: bool = False

    @property
    def single(self) -> bool:
        return not self.zipped and self.where.is_file()

    def with_suffix(self, suffixes: Collection[str]) -> dict[str, File]:
        return {name: file for name, file in self.files.items() if PurePosixPath(name).suffix.lower() in suffixes}

    def nearest(self, names: Sequence[str], member: str, above: int) -> File | None:
        """A file with one of `names` in a member's folder or one around it, at most `above` folders past the bundle."""
        inside = (self.files.get(str(folder / name)) for folder in PurePosixPath(member).parents for name in names)
        if found := next(filter(None, inside), None):
            return found
        where = self.where.resolve()
        folders = where.parents[: above + where.is_file()]
        return next((folder / name for folder in folders for name in names if (folder / name).is_file()), None)


@contextmanager
def open_bundle(where: Path) -> Iterator[Bundle]:
    if where.is_dir():
        yield Bundle(where, {name: where / name for name in files_below(where)})
    elif not where.is_file():
        raise InputError(f"There is no file or folder {where}.")
    elif where.suffix.lower() != ".zip":
        yield Bundle(where, {where.name: where})
    else:
        try:
            archive = zipfile.ZipFile(where)
        except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
            raise InputError(f"{where} is not a readable zip: {first_line(error)}.") from error
        with archive:
            yield Bundle(where, _members(where, archive), zipped=True)


def _members(where: Path, archive: zipfile.ZipFile) -> dict[str, File]:
    if len(archive.infolist()) > MAX_ZIP_FILES:
        raise InputError(f"{where} has more than the limit of {MAX_ZIP_FILES:,} files; unpack it first.")
    if sum(entry.file_size for entry in archive.infolist()) > MAX_ZIP_MEGABYTES * 10**6:
        raise InputError(f"{where} unpacks to more than the limit of {MAX_ZIP_MEGABYTES:,} MB; leave the photos out.")
    files: dict[str, File] = {}
    for entry in archive.infolist():
        name = entry.filename.replace("\\", "/")
        if not entry.flag_bits & _UTF8_NAMES:
            with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
                name = name.encode("cp437").decode()
        parts = PurePosixPath(name.lstrip("/")).parts
        if parts and not name.endswith("/") and not any(part[0] == "." or part in SYSTEM_FOLDERS for part in parts):
            files["/".join(parts)] = Zipped(archive, entry, f"{where}/{name}")
    return dict(sorted(files.items()))
