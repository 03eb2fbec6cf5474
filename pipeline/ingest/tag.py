"""Adding tags to the workspace's photos, and taking them away. No tag file is touched."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.storage import Storage
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.ingest.sources import named_files
from patchkin.pipeline.ingest.tables import publish_edit
from patchkin.pipeline.ingest.tag_edits import by_photo, edits_after
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND, Vocabulary
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.results import Tagged


def tag(
    storage: Storage, reporter: Reporter, paths: Sequence[Path], add: Sequence[str], remove: Sequence[str]
) -> Tagged:
    """An edit belongs to the photo, so it holds for all of its files."""
    if not paths:
        raise InputError("Name the photos or folders to tag.")
    if not add and not remove:
        raise InputError("Give --add NAME or --remove NAME.")
    add, remove = list(map(tidy, add)), list(map(tidy, remove))
    with writing(storage) as writer:
        sources, files, vocabulary = writer.sources(), writer.files(), Vocabulary.of(writer)
        before, digests = vocabulary.photo_labels(files), {file.digest for file in named_files(paths, sources, files)}
        _check(add, remove, vocabulary, set().union(*before.values()))
        writer.check_store()
        new_labels = vocabulary.extend(add)
        for value, name in new_labels.items():
            writer.add_label(value, name)

        given, taken = vocabulary.values(add), vocabulary.values(remove)
        photos = by_photo(file for file in files if file.digest in digests)
        edits = {digest: edits_after(own, given, taken, vocabulary) for digest, own in photos.items()}
        files = [file._replace(edits=edits[file.digest]) if file.digest in edits else file for file in files]
        writer.replace_files(sources, files)
        publish_edit(writer, before, reporter)

    def counts(values: Iterable[int]) -> dict[str, int]:
        return dict(sorted(Counter(vocabulary.names[value] for value in values).items()))

    after = vocabulary.photo_labels(file for file in files if file.digest in digests)
    tagged = [file for file in files if file.digest in after]
    return Tagged(
        changed=[file.path for file in tagged if after[file.digest] != before.get(file.digest)],
        tags={file.path: sorted(vocabulary.names[value] for value in after[file.digest]) for file in tagged},
        added=counts(value for digest in after for value in after[digest] - before.get(digest, set())),
        removed=counts(value for digest in after for value in before.get(digest, set()) - after[digest]),
        new_labels=list(new_labels.values()),
    )


def _check(add: Sequence[str], remove: Sequence[str], vocabulary: Vocabulary, in_use: set[int]) -> None:
    if not all((*add, *remove)):
        raise InputError("A tag needs a name.")
    for name in add:
        if folded(name) == BACKGROUND:
            raise InputError(f"{name!r} is no tag. To say that a photo shows no label, remove its tags.")
        if vocabulary.spelling(name) is None:
            raise InputError(f"The tag {name!r} is ignored; lift that with `ingest --merge-tag TAG=TAG`.")
        if vocabulary.meaning(name) in map(vocabulary.meaning, remove):
            raise InputError(f"{name!r} would be both added and removed.")
    for name in remove:
        if not vocabulary.values([name]):
            names = some_of(sorted(vocabulary.names[value] for value in in_use), 30)
            raise InputError(f"There is no label {name!r}" + (f"; choose from {names}." if names else "."))
