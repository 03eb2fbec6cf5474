"""Giving a label another name under the same mask value, by `rename` or by a merge into a name that is no label.

Either way the old name is merged into the new one, so tag files, class folders and stored fixes can stay as they are.
"""

from collections import Counter
from collections.abc import Mapping

from patchkin.errors import InputError
from patchkin.graphstore.schema import LABEL
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.settings import Settings
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.ingest.tables import publish_edit
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND, Vocabulary, edited_tags, photo_labels, with_rules
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.results import Renamed


def rename(storage: Storage, reporter: Reporter, old: str, new: str) -> Renamed:
    """The model knows labels by value, so it stays as it is."""
    if not (new := tidy(new)):
        raise InputError("A label needs a name.")
    if folded(new) in (BACKGROUND, "void"):
        raise InputError(f"{new!r} has a meaning of its own in masks, so no label can have that name.")
    with writing(storage) as writer:
        vocabulary, labels = Vocabulary.of(writer), photo_labels(writer)
        value = _label_to_rename(vocabulary, _in_use(writer, labels), old, new)
        if (old := vocabulary.names[value]) != new:
            writer.check_store()
            lifted = with_rules(writer.settings, (), {new: new})  # it may be one of the label's old names
            writer.settings = with_rules(lifted, (), {old: new})
            publish_edit(writer, labels, reporter, renamed=_give_names(writer, {value: new}))
    return Renamed(old, new, value)


def follow_merges(catalogue: Catalogue, earlier: Settings) -> dict[str, str]:
    """Rename each label whose tags have come to be read as a name that no label has. Returns new names by old ones.

    Of several labels that are merged into one such name, the one with the most files gives it its value.
    """
    if catalogue.settings.merged_tags == earlier.merged_tags:
        return {}
    before, after = Vocabulary(catalogue.labels(), earlier, catalogue.former_names()), Vocabulary.of(catalogue)
    tags = {value: Counter[str]() for value in before.names}
    for tag, uses in Counter(tag for file in catalogue.files() for tag in edited_tags(file) or ()).items():
        for value in before.values([tag]):
            tags[value][tag] = uses

    taken, names = set(map(folded, before.names.values())), {}
    for value in sorted(tags, key=lambda value: -tags[value].total()):
        # Its own name may have been merged away. Or else its tags were, as when such a merge is lifted again.
        heirs = [after.spelling(before.names[value])]
        used = [after.spelling(tag) for tag, _ in tags[value].most_common()]
        if heirs[0] == before.names[value] and folded(before.names[value]) not in map(folded, filter(None, used)):
            heirs = used
        if name := next((heir for heir in heirs if heir and folded(heir) not in taken), None):
            taken.add(folded(name))
            names[value] = name
    return _give_names(catalogue, names)


def _in_use(reader: Reader, labels: Mapping[str, set[int]]) -> set[int]:
    """The labels of some photo, and any others that the graph has."""
    return set[int](reader.generation[LABEL].value if reader.state.generation else ()).union(*labels.values())


def _label_to_rename(vocabulary: Vocabulary, in_use: set[int], old: str, new: str) -> int:
    if not (values := vocabulary.values([old])):
        names = some_of(sorted(vocabulary.names[value] for value in in_use), 30)
        raise InputError(f"There is no label {old!r}" + (f"; choose from {names}." if names else "."))
    if vocabulary.spelling(new) is None:
        raise InputError(f"The tag {new!r} is ignored; lift that with `ingest --merge-tag TAG=TAG`.")
    if others := vocabulary.values([new]) & in_use - values:
        own, other = vocabulary.names[min(values)], vocabulary.names[min(others)]
        what = "is another label" if folded(new) == folded(other) else f"stands for the label {other!r}"
        raise InputError(f"{new!r} {what}. To make one label of the two, ingest with --merge-tag {own}={other}.")
    return min(values)


def _give_names(catalogue: Catalogue, names: Mapping[int, str]) -> dict[str, str]:
    """Returns new names by old ones. An unused label that has such a name gives it up, and keeps its value."""
    labels, wanted = catalogue.labels(), set(map(folded, names.values()))
    displaced = {value: f"{name}~{value}" for value, name in labels.items() if folded(name) in wanted}
    changes = {value: name for value, name in displaced.items() if value not in names} | dict(names)
    for value, name in changes.items():
        catalogue.rename_label(value, name)
    return {labels[value]: name for value, name in changes.items()}
