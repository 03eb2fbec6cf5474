"""A photo's tag edits: making them, and carrying them through an ingest.

A removal names the very spellings that it took away, so a later merge cannot make it take away another tag.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from patchkin.graphstore.workspace.catalogue import FileRecord, TagEdit
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, edited_tags

Edits = tuple[TagEdit, ...]


class Row(NamedTuple):
    """A file that an ingest found, and what it was before, unless it is new."""

    earlier: FileRecord | None
    file: FileRecord


def edits_after(files: Sequence[FileRecord], add: set[int], remove: set[int], vocabulary: Vocabulary) -> Edits:
    """The edits of the photo that these files hold, once it has gained and lost these labels."""
    tags = [tag for file in files for tag in edited_tags(file) or ()]
    taken = [TagEdit(tag, False) for tag in tags if vocabulary.meaning(tag) in remove]
    given = [TagEdit(vocabulary.names[value], True) for value in sorted(add)]
    kept = [edit for edit in files[0].edits if vocabulary.meaning(edit.tag) not in (remove if edit.added else add)]
    return tuple(dict.fromkeys([*kept, *taken, *given]))


def with_edits(
    files: Iterable[FileRecord],
    known: Iterable[FileRecord],
    rows: Iterable[Row],
    resaved: Mapping[str, str],
    vocabulary: Vocabulary,
) -> list[FileRecord]:
    """The files after an ingest, each with those of its picture's edits that no changed row contradicts."""
    edited = by_photo(file for file in known if file.edits)
    edited |= {new: edited[old] for new, old in resaved.items() if old in edited}
    found: dict[str, list[Row]] = {digest: [] for digest in edited}
    for row in rows:
        if row.file.digest in edited:
            found[row.file.digest].append(row)
    edits = {digest: _standing(edited[digest], found[digest], vocabulary) for digest in edited}
    return [file._replace(edits=edits[file.digest]) if file.digest in edits else file for file in files]


def by_photo(files: Iterable[FileRecord]) -> dict[str, list[FileRecord]]:
    """The files of each digest."""
    grouped = defaultdict(list)
    for file in files:
        grouped[file.digest].append(file)
    return dict(grouped)


def _standing(known: Sequence[FileRecord], rows: Sequence[Row], vocabulary: Vocabulary) -> Edits:
    """A tag that a row has gained or lost is newer than any edit. One that is only spelled otherwise is not."""

    def meanings(tags: Iterable[str] | None) -> set[int | str]:
        return set(map(vocabulary.meaning, tags or ()))

    written = meanings(tag for file in known for tag in file.tags or ())
    gained, lost = set[int | str](), set[int | str]()
    for earlier, file in rows:
        gained |= meanings(file.tags) - (meanings(earlier.tags) if earlier else written)
        lost |= meanings(earlier.tags if earlier else None) - meanings(file.tags)
    kept = [edit for edit in known[0].edits if vocabulary.meaning(edit.tag) not in (lost if edit.added else gained)]

    removed = written - gained - meanings(tag for file in known for tag in edited_tags(file) or ())
    respelled = [
        TagEdit(tag, False) for row in rows for tag in row.file.tags or () if vocabulary.meaning(tag) in removed
    ]
    return tuple(dict.fromkeys([*kept, *respelled]))
