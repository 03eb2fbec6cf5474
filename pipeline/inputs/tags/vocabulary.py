"""From tags as people spell them to labels with lasting mask values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Self

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import Catalogue, FileRecord
from patchkin.graphstore.workspace.settings import Settings
from patchkin.pipeline.inputs.text import folded, tidy

BACKGROUND = "background"
VOID = 255
"""Most tools take this mask value for "ignore", so no label gets it."""
MAX_LABELS = 4_096


class Vocabulary:
    def __init__(self, labels: Mapping[int, str], settings: Settings, former: Iterable[tuple[int, str]] = ()) -> None:
        self.names = dict(labels)
        self._former = {folded(name): labels[value] for value, name in former}
        self._values = {folded(name): value for value, name in labels.items()}
        self._merged = settings.merged_tags
        self._ignored = {BACKGROUND, *settings.ignored_tags}

    @classmethod
    def of(cls, catalogue: Catalogue) -> Self:
        return cls(catalogue.labels(), catalogue.settings, catalogue.former_names())

    @property
    def classes(self) -> list[str]:
        """The name of each mask value in turn."""
        return [BACKGROUND, *(self.names.get(value, "void") for value in range(1, max(self.names, default=0) + 1))]

    def spelling(self, tag: str) -> str | None:
        """The tag after the user's merges, or None if it names no label."""
        while (key := folded(tag)) in self._merged and key not in self._ignored:
            tag = self._merged[key]
        return None if key in self._ignored else tag

    def values(self, tags: Iterable[str]) -> set[int]:
        """The labels among the tags. Unknown tags are left out.

        A label's former name means that label until another takes it, so stored fixes outlast the lifting of a merge.
        """
        keys = set(self._keys(tags))
        keys.update(self._keys([self._former[key] for key in keys if key in self._former and key not in self._values]))
        return {self._values[key] for key in keys if key in self._values}

    def meaning(self, tag: str) -> int | str:
        """Equal for tags that stand for the same, whether or not that is a label."""
        return min(self.values([tag]), default=folded(self.spelling(tag) or tag))

    def extend(self, tags: Iterable[str]) -> dict[int, str]:
        """Append a label for each new tag, in alphabetical order and under its commonest spelling. Returns them."""
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for tag, uses in Counter(tags).items():
            if (spelling := self.spelling(tag)) and folded(spelling) not in self._values:
                spellings[folded(spelling)][spelling] += uses
        if len(self.names) + len(spellings) > MAX_LABELS:
            raise InputError(
                f"These tags would make {len(self.names) + len(spellings):,} labels, and the limit is {MAX_LABELS:,}."
                " Is the right column read as tags?"
            )
        free = (value for value in count(max(self.names, default=0) + 1) if value != VOID)
        added = {}
        for key, value in zip(sorted(spellings), free, strict=False):
            added[value] = max(spellings[key], key=lambda name: (spellings[key][name], name))
            self._values[key] = value
        self.names |= added
        return added

    def photo_labels(self, files: Iterable[FileRecord]) -> dict[str, set[int]]:
        """The labels of each tagged photo, by digest: the union over its files, after the user's edits."""
        labels: dict[str, set[int]] = {}
        known: dict[tuple[str, ...], set[int]] = {}
        for file in files:
            if (tags := edited_tags(file)) is not None:
                if tags not in known:
                    known[tags] = self.values(tags)
                labels[file.digest] = labels.get(file.digest, set()) | known[tags]
        return labels

    def _keys(self, tags: Iterable[str]) -> Iterable[str]:
        return map(folded, filter(None, map(self.spelling, tags)))


def edited_tags(file: FileRecord) -> tuple[str, ...] | None:
    """A file's tags after the user's edits. None is untagged, which no photo with an edit is."""
    if not file.edits:
        return file.tags
    removed = {folded(tag) for tag, added in file.edits if not added}
    kept = (tag for tag in file.tags or () if folded(tag) not in removed)
    return (*kept, *(tag for tag, added in file.edits if added))


def with_rules(settings: Settings, ignore: Iterable[str], merge: Mapping[str, str]) -> Settings:
    """A tag's latest rule replaces its earlier one, so merging a tag into itself lifts any rule."""
    ignored, merged = set(settings.ignored_tags), dict(settings.merged_tags)
    for tag, target in merge.items():
        key, target = folded(tag), tidy(target)
        if not key or not target:
            raise InputError(f"A merge needs a tag on each side, as in puppy=dog, not {tag}={target}.")
        ignored.discard(key)
        merged.pop(key, None)
        if (end := folded(target)) != key:
            while end in merged:
                end = folded(merged[end])
            if end == key:
                raise InputError(
                    f"{target!r} is already merged into {tag!r}; lift that with --merge-tag {target}={target}."
                )
            merged[key] = target
    return replace(settings, ignored_tags=sorted({*ignored, *map(folded, ignore)}), merged_tags=merged)


def photo_labels(catalogue: Catalogue) -> dict[str, set[int]]:
    return Vocabulary.of(catalogue).photo_labels(catalogue.files())
