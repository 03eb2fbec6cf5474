"""What in a collection's tags will make labels hard to learn, and which photos would help."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.reporting import counted, some_of

FEWEST_PHOTOS = 5
NEARLY_ALL = 0.95


def merges(tags: Iterable[str], vocabulary: Vocabulary) -> dict[str, list[str]]:
    """For each label, the other spellings that were taken to mean it."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for tag in sorted(set(tags)):
        for value in vocabulary.values([tag]):
            if vocabulary.names[value] != tag:
                spellings[vocabulary.names[value]].append(tag)
    return dict(spellings)


def worries(photo_labels: Mapping[str, set[int]], names: Mapping[int, str]) -> Iterator[str]:
    photos: dict[str, set[str]] = defaultdict(set)
    for photo, values in photo_labels.items():
        for value in values:
            photos[names[value]].add(photo)
    if not photos:
        yield "No photo has a label yet. Give --tags FILE, or put each label's photos in a subfolder of its name."
    labels = sorted(photos)

    if rare := [f"{label!r} ({len(photos[label])})" for label in labels if len(photos[label]) < FEWEST_PHOTOS]:
        yield (
            f"Too rare to learn well: {some_of(rare, 10)}."
            f" Add photos until each has {FEWEST_PHOTOS}, or use --merge-tag or --ignore-tag."
        )
    for label in labels:
        if len(photos[label]) >= NEARLY_ALL * len(photo_labels):
            share = f"{len(photos[label]):,} of {counted(len(photo_labels), 'tagged photo')}"
            yield f"{label!r} is on {share}, so there is little to contrast it with. Add photos without it."

    companions: dict[frozenset[str], list[str]] = defaultdict(list)
    for label in labels:
        companions[frozenset(photos[label])].append(repr(label))
    if groups := [" + ".join(group[:5]) for group in companions.values() if len(group) > 1]:
        yield (
            f"Always together, so they cannot be told apart: {some_of(groups)}."
            " Add photos that show one without the other."
        )
