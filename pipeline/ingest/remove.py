"""Taking photos out of a workspace. The photos' own files are never touched."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import FileRecord
from patchkin.graphstore.workspace.storage import Storage
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.ingest.sources import is_loose, named_files
from patchkin.pipeline.ingest.tables import publish_edit
from patchkin.pipeline.inputs.tags.vocabulary import photo_labels
from patchkin.pipeline.reporting import Reporter, some_of


def remove(storage: Storage, reporter: Reporter, paths: Sequence[Path], *, missing: bool) -> list[str]:
    """Forget these files and folders, and with `missing` every file that is no longer on disk. Returns their paths."""
    if not paths and not missing:
        raise InputError("Name the photos or folders to remove, or give --missing.")
    with writing(storage) as writer:
        sources, files, earlier_labels = writer.sources(), writer.files(), photo_labels(writer)
        writer.check_store()
        leaving = named_files(paths, sources, files)
        if missing:
            leaving |= _missing(sources, [file for file in files if file not in leaving], reporter)
        staying = [file for file in files if file not in leaving]
        writer.replace_files(sources, staying)
        publish_edit(writer, earlier_labels, reporter)  # only now, as those that leave may be beyond restoring
        unused = {file.digest for file in leaving} - {file.digest for file in staying}
        writer.after_commit.append(partial(writer.cache.discard, unused))
    return sorted(file.path for file in leaving)


def _missing(sources: dict[str, Path], files: list[FileRecord], reporter: Reporter) -> set[FileRecord]:
    """The files that were deleted. Those on a drive that is not mounted look much the same, and must stay."""
    if away := [str(folder) for folder in sources.values() if not folder.is_dir()]:
        reporter.warn(f"Kept the photos of {some_of(away)}, which is away as a whole. To remove them, name the folder.")
    files = [file for file in files if sources[file.source].is_dir()]
    gone = {file for file in files if not (sources[file.source] / file.path).exists()}

    emptied = {file.source for file in gone} - {file.source for file in files if file not in gone}
    folders = {sources[file.source] / folder for file in gone for folder in Path(file.path).parents}
    bare = {sources[name] for name in emptied if not is_loose(name)} | set(filter(_is_bare, folders))
    if bare:
        raise InputError(
            f"Nothing was removed: all photos of {some_of(sorted(map(str, bare)))} are missing, as they would be if its"
            " drive were not mounted. To remove them, name the folder."
        )
    return gone


def _is_bare(folder: Path) -> bool:
    """Whether it looks like a mount point without its drive, or is a link to one."""
    return not any(folder.glob("[!.]*")) if folder.is_dir() else folder.is_symlink()
