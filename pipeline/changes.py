"""Comparing a folder as it is now with the files that the catalogue knows."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePosixPath

from graphstore.catalogue import FileRecord
from pipeline.results import Ingested


def reconcile(
    known: Sequence[FileRecord], found: Sequence[FileRecord], gone: Collection[FileRecord], resaved: Mapping[str, str]
) -> tuple[list[FileRecord], Ingested]:
    """The files to keep, and what became of each found one.

    `gone` are the known files that are no longer on disk, and `resaved` has the earlier digest of each that still
    shows the same picture, by its new digest. A known file is dropped only if its picture was found again. A found
    file without tags keeps those that its picture had, under either name.
    """
    files = {(file.source, file.path): file for file in known}
    digests = {file.digest for file in known}
    found_at = {(file.source, file.path): file.digest for file in found}
    overwritten = [file for file in known if found_at.get((file.source, file.path), file.digest) != file.digest]
    vacated: dict[str, list[FileRecord]] = defaultdict(list)
    for file in (*sorted(gone, key=lambda file: file.path), *overwritten):
        vacated[file.digest].append(file)

    report, before = Ingested(), dict(files)
    for file in found:
        earlier = before.get((file.source, file.path))
        if earlier and earlier.digest == file.digest:
            kind = report.unchanged if file.tags in (None, earlier.tags) else report.retagged
        elif file.digest in vacated:
            earlier, kind = vacated[file.digest][0], report.moved
        elif earlier and resaved.get(file.digest) == earlier.digest:
            kind = report.changed
        else:
            earlier, kind = None, report.duplicates if file.digest in digests else report.new
        kind.append(file.path)
        digests.add(file.digest)
        files[file.source, file.path] = file._replace(tags=earlier.tags) if earlier and file.tags is None else file

    present = {*found_at.values(), *(resaved[file.digest] for file in found if file.digest in resaved)}
    for file in gone:
        del files[file.source, file.path]
    for file in (*gone, *map(_displaced, overwritten)):
        if file.digest not in present:
            files[file.source, file.path] = file
            report.missing.append(file.path)
    report.missing.sort()
    return sorted(files.values(), key=lambda file: (file.source, file.path)), report


def _displaced(file: FileRecord) -> FileRecord:
    """A photo whose name another has taken stays under a name that no file has."""
    path = PurePosixPath(file.path)
    return file._replace(path=str(path.with_stem(f"{path.stem}~{file.digest[:8]}")))
