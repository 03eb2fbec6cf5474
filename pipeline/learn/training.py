"""What a method's stage is given: the collection as arrays, and the tables that it reads and writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from patchkin.errors import DamagedError
from patchkin.graphstore.engines.embedded import read_draft
from patchkin.graphstore.schema import (
    ADJACENT_TO,
    COMMUNITY,
    IMAGE,
    LABEL,
    LABEL_HEALTH,
    MEMBER_OF,
    REGION,
    REGIONS_PER_PHOTO,
    TAGGED,
)
from patchkin.graphstore.workspace.features import Arrays
from patchkin.graphstore.workspace.generations import Generation
from patchkin.graphstore.workspace.ledger import Fixes, Mark
from patchkin.graphstore.workspace.writer import Writer
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.collection import Regions, Tags
from patchkin.pipeline.learn.marks import Marked, marks_by_photo
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.maths.normalised_cut import adjacency
from patchkin.pipeline.recipes import recipe_of
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.workers import in_threads
from patchkin.queries import statement

SHORTEST_SIDE = 24
LONGEST_RATIO = 32
FAINTEST_CONTRAST = 6
"""In levels of 255."""
FEWEST_ORDINARY = 0.1
"""Of a label's photos. With fewer, such photos are what the label looks like."""

SIDES = {"left": 0, "top": 0, "right": 1, "bottom": 1}
MOST_SAMPLED = 4_000
"""Photos whose descriptors are in memory together. The number of communities stops growing at half as many."""


@dataclass(frozen=True)
class Subset:
    """Some of the photos, with their regions' descriptors."""

    photos: Ints
    rows: Ints
    """Where its photos and its regions stand among the collection's, in rising order."""
    regions: Regions


class Training:
    """Photos, regions and labels are in order of id. Of all regions it holds only a few numbers each."""

    def __init__(self, writer: Writer, generation: Generation, fixes: Fixes, reporter: Reporter) -> None:
        self.writer, self.generation, self.reporter = writer, generation, reporter
        self.recipe, self.background = recipe_of(writer.settings), writer.settings.background
        self.digests = [photo.digest for photo in writer.photos()]
        self.marks = self._placed(fixes.marks)
        """By photo."""
        self.answered = [fix.target for fix in fixes.records if fix.kind == "community"]
        """The ids of the communities that have an answer."""
        images, tagged, table = generation[IMAGE], generation[TAGGED], generation.read(REGION, "id", "area", *SIDES)
        self.values = np.unique(tagged.target)
        """Those of the labels that are tags."""
        self.classes = np.union1d(
            [0, *self.values], [mark.value for marks in self.marks.values() for mark in marks]
        ).astype(int)
        """The mask values of the background and all labels."""
        names, health = writer.labels(), generation.read(LABEL, "value", *LABEL_HEALTH)
        labels = pd.DataFrame({"value": self.classes[1:], "name": [names[value] for value in self.classes[1:]]})
        generation[LABEL] = labels.merge(health, "left")

        self.photo_ids, self.paths, self.region_ids = images.id.to_numpy(), images.path, table.id.to_numpy()
        self.starts = np.append(self.region_ids.searchsorted(self.photo_ids * REGIONS_PER_PHOTO), len(table))
        """Photo i has the regions from starts[i] up to starts[i + 1]."""
        self.photo_of = np.repeat(np.arange(len(images)), np.diff(self.starts))
        self.area, self.at_frame = table.area.to_numpy(), (table[list(SIDES)] == SIDES).any(axis=1).to_numpy()

        present = np.zeros((len(images), len(self.values)), bool)
        present[positions(self.photo_ids, tagged.source), self.values.searchsorted(tagged.target)] = True
        self.given_tags = Tags(present, images.tagged.to_numpy() & (self.background | present.any(axis=1)))
        """They restrict each photo's mask."""
        self.has_contrast = len(np.unique(np.packbits(present[self.given_tags.known], axis=1), axis=0)) > 1
        self._sample: Subset | None = None

    @cached_property
    def tags(self) -> Tags:
        """Those that train the readout."""
        return self._without_featureless(self.given_tags)

    def labels_of(self, photo: int) -> set[int] | None:
        return set(self.values[self.given_tags.present[photo]].tolist()) if self.given_tags.known[photo] else None

    def encoded(self, photo: int, *names: str) -> Encoded:
        return Encoded.read(self.writer.cache, self.digests[photo], *names)

    def pull(self, query: str, row_ids: Ints, column_ids: Ints, **parameters: int) -> sparse.coo_array:
        """A matrix out of the graph, by one of queries/training. Rows and columns follow the ids."""
        entries = read_draft(self.generation, statement(f"training/{query}"), parameters)
        places = positions(row_ids, entries.row_key), positions(column_ids, entries.column_key)
        return sparse.coo_array((entries.entry.to_numpy(np.int64), places), (len(row_ids), len(column_ids)))

    def membership(self) -> Ints:
        """Each region's community, by its place in that table, or -1."""
        members, membership = self.generation[MEMBER_OF], np.full(len(self.region_ids), -1)
        communities = positions(self.generation[COMMUNITY].id.to_numpy(), members.target)
        membership[self.region_ids.searchsorted(members.source)] = communities
        return membership

    def adjacent(self, subset: Subset, photos: Ints) -> sparse.csr_array:
        """(its regions, its regions): the ADJACENT_TO edges of these of its photos, directed as they are stored."""
        edges = self.generation.read(ADJACENT_TO, *ADJACENT_TO.keys, photos=self.photo_ids[photos])
        ids = self.region_ids[subset.rows]
        return adjacency(positions(ids, edges.source), positions(ids, edges.target), len(ids))

    def sample(self, membership: Ints, also: Ints | None = None) -> Subset:
        """All photos or a draw from them. If there are communities, only photos in them, and one of each."""
        photos = self.given_tags.draw(MOST_SAMPLED)
        if membership.max() >= 0:
            photos = photos[membership[self.starts[photos]] >= 0]
            lacking = (membership >= 0) & ~np.isin(membership, membership[np.isin(self.photo_of, photos)])
            photos = np.union1d(photos, self.photo_of[lacking][np.unique(membership[lacking], return_index=True)[1]])
        photos = photos if also is None else np.union1d(photos, also)
        if not (self._sample and np.array_equal(self._sample.photos, photos)):
            self._sample = self._subset(photos)
        return self._sample

    def descriptors(self, photo: int, *others: str) -> Arrays:
        arrays = self.encoded(photo, "descriptors", *others).arrays
        if len(arrays["descriptors"]) != self.starts[photo + 1] - self.starts[photo]:
            raise DamagedError(self.generation.folder.parent)  # it was encoded again by a command that was cut short
        return arrays

    def _subset(self, photos: Ints) -> Subset:
        others = [] if self.recipe.hand_made else ["attention"]
        read, rows = [self.descriptors(photo, *others) for photo in photos], np.isin(self.photo_of, photos).nonzero()[0]
        cached = {name: np.concatenate([arrays.pop(name) for arrays in read]) for name in ("descriptors", *others)}
        regions = Regions(
            packed=cached["descriptors"],
            photo=photos.searchsorted(self.photo_of[rows]),
            area=self.area[rows],
            at_frame=self.at_frame[rows],
            attention=cached.get("attention"),
            histograms=self.recipe.histograms,
        )
        return Subset(photos, rows, regions)

    def _without_featureless(self, tags: Tags) -> Tags:
        """Tiny, thin or blank photos all look alike and like nothing else, so a few would become their tag."""
        photos = range(len(self.digests))
        checks = in_threads(lambda photo: _is_featureless(self.encoded(photo, "size", "preview")), photos)
        featureless, present = np.fromiter(checks, bool), tags.present
        needy = present[~featureless].sum(axis=0) < FEWEST_ORDINARY * present.sum(axis=0)
        out = featureless & present.any(axis=1) & ~present[:, needy].any(axis=1)
        if names := some_of(self.paths[out].tolist()):
            self.reporter.warn(f"Too small, thin or blank to learn from, though they get masks: {names}.")
        return Tags(present & ~out[:, None], tags.known & ~out)

    def _placed(self, fixes: Mapping[int, Sequence[Mark]]) -> dict[int, list[Marked]]:
        """The marks on the workspace's photos. Any new label among them gets its value."""
        vocabulary, digests = Vocabulary.of(self.writer), set(self.digests)
        labels = (mark.label for marks in fixes.values() for mark in marks if mark.photo in digests)
        for value, name in vocabulary.extend(
            label for label in sorted(set(labels)) if not vocabulary.values([label])
        ).items():
            self.writer.add_label(value, name)
        marks = marks_by_photo(fixes, vocabulary, background=self.background)
        return {photo: marks[digest] for photo, digest in enumerate(self.digests) if digest in marks}


def positions(ids: Ints, wanted: ArrayLike) -> Ints:
    """Where each wanted id stands among `ids`, or -1."""
    return pd.Index(ids).get_indexer(pd.Index(np.asarray(wanted))).astype(np.int32)


def _is_featureless(photo: Encoded) -> bool:
    short, long = sorted(photo.size)
    if short < SHORTEST_SIDE or long > LONGEST_RATIO * short:
        return True
    small = cv2.imdecode(photo.arrays["preview"], cv2.IMREAD_REDUCED_COLOR_4)
    return all(np.ptp(channel) < FAINTEST_CONTRAST for channel in cv2.split(small))
