"""Taking photos out of a workspace. The photos' own files are never touched."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from graphstore.catalogue import FileRecord
from graphstore.errors import InputError
from graphstore.storage import Storage
from pipeline.photo_tables import publish_photos
from pipeline.reporting import Reporter, some_of
from pipeline.tags.vocabulary import Vocabulary


def remove(storage: Storage, paths: Sequence[Path], *, missing: bool, reporter: Reporter) -> list[str]:
    """Forget these files and folders, and with `missing` every file that is no longer on disk. Returns their paths."""
    if not paths and not missing:
        raise InputError("Name the photos or folders to remove, or give --missing.")
    with storage.writing() as catalogue:
        storage.choose_store(catalogue.settings, None)
        sources, files = catalogue.sources(), catalogue.files()
        leaving = _named(paths, sources, files)
        if missing:
            if away := [str(folder) for folder in sources.values() if not folder.is_dir()]:
                reporter.warn(
                    f"Kept the photos of {some_of(away)}, which is away as a whole. To remove them, name the folder."
                )
            leaving |= {
                file
                for file in files
                if sources[file.source].is_dir() and not (sources[file.source] / file.path).exists()
            }
        staying = [file for file in files if file not in leaving]

        cache = storage.features(catalogue.settings.encoding)
        earlier_labels = Vocabulary(catalogue.labels(), catalogue.settings).photo_labels(files)
        catalogue.replace_files(sources, staying)
        publish_photos(storage, catalogue, cache, earlier_labels, reporter, redrawn=False)
        storage.after_commit(
            partial(cache.discard, {file.digest for file in leaving} - {file.digest for file in staying})
        )
    return sorted(file.path for file in leaving)


def _named(paths: Sequence[Path], sources: dict[str, Path], files: list[FileRecord]) -> set[FileRecord]:
    """A path is a place on disk or, failing that, a path within a source, as the graph shows it."""
    within: dict[Path, list[FileRecord]] = {}
    for file in files:
        location, relative = sources[file.source] / file.path, Path(file.path)
        for place in (location, *location.parents, relative, *relative.parents[:-1]):
            within.setdefault(place, []).append(file)

    named: set[FileRecord] = set()
    for path in paths:
        matches = within.get(path.parent.resolve() / path.name) or within.get(path.resolve())
        if not matches:
            matches = within.get(path, [])
            if len(folders := sorted({str(sources[file.source] / path) for file in matches})) > 1:
                raise InputError(f"{path} could mean {some_of(folders)}; give its path in full.")
        if not matches:
            raise InputError(f"The workspace has no photo at {path}.")
        named.update(matches)
    return named
