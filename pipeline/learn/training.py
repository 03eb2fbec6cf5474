"""What a method's stage is given: the collection as arrays, and the tables and graph that it reads and writes."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from patchkin.errors import DamagedError
from patchkin.graphstore.engines.graph import GraphWriter
from patchkin.graphstore.schema import ADJACENT_TO, HAS_REGION, IMAGE, LABEL, REGION, REGIONS_PER_PHOTO, TAGGED, Edges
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


class Training:
    """Photos, regions and labels are in order of id."""

    def __init__(
        self, writer: Writer, generation: Generation, graph: GraphWriter, fixes: Fixes, reporter: Reporter
    ) -> None:
        self.writer, self.generation, self.graph, self.reporter = writer, generation, graph, reporter
        self.recipe, self.background = recipe_of(writer.settings), writer.settings.background
        self.digests = [photo.digest for photo in writer.photos()]
        self.marks = self._placed(fixes.marks)
        """By photo."""
        self.answered = [fix.target for fix in fixes.records if fix.kind == "community"]
        """The ids of the communities that have an answer."""
        self.values = np.unique(generation[TAGGED].target)
        """Those of the labels that are tags."""
        self.classes = np.union1d(
            [0, *self.values], [mark.value for marks in self.marks.values() for mark in marks]
        ).astype(int)
        """The mask values of the background and all labels."""
        names = writer.labels()
        generation[LABEL] = {"value": self.classes[1:], "name": [names[value] for value in self.classes[1:]]}
        generation.fill(graph, [IMAGE, LABEL, REGION, HAS_REGION, TAGGED, ADJACENT_TO])
        images, table = generation[IMAGE], generation[REGION]
        self.photo_ids, self.region_ids = images.id.to_numpy(), table.id.to_numpy()
        self.regions = self._regions(table)

        present = self.pull("photo_tags", self.photo_ids, self.values).astype(bool).toarray()
        self.given_tags = Tags(present, images.tagged.to_numpy() & (self.background | present.any(axis=1)))
        """They restrict each photo's mask."""
        self.tags = self._without_featureless(self.given_tags, images.path)
        """They teach."""
        self.has_contrast = len(np.unique(present[self.given_tags.known], axis=0)) > 1

    def encoded(self, photo: int, *names: str) -> Encoded:
        return Encoded.read(self.writer.cache, self.digests[photo], *names)

    def pull(self, query: str, row_ids: Ints, column_ids: Ints, **parameters: int) -> sparse.coo_array:
        """A matrix out of the graph, by one of queries/training. Rows and columns follow the ids."""
        entries = self.graph.read(statement(f"training/{query}"), parameters)
        rows, columns = positions(row_ids, entries.row_key), positions(column_ids, entries.column_key)
        ours = (rows >= 0) & (columns >= 0)  # users may have added nodes of their own to a server
        places = rows[ours], columns[ours]
        return sparse.coo_array((entries.entry[ours].to_numpy(np.int64), places), (len(row_ids), len(column_ids)))

    def region_edges(self, table: Edges) -> sparse.csr_array:
        """(regions, regions), directed as they are stored."""
        edges, ids = self.generation[table], self.region_ids
        return adjacency(positions(ids, edges.source), positions(ids, edges.target), len(ids))

    def _regions(self, table: pd.DataFrame) -> Regions:
        wanted = ["descriptors"] if self.recipe.hand_made else ["descriptors", "attention"]
        read = [self.encoded(photo, *wanted).arrays for photo in range(len(self.digests))]
        cached = {name: np.concatenate([arrays.pop(name) for arrays in read]) for name in wanted}
        if len(cached["descriptors"]) != len(table):  # photos were encoded again by a command that was cut short
            raise DamagedError(self.generation.folder.parent)
        return Regions(
            packed=cached["descriptors"],
            photo=positions(self.photo_ids, table.id // REGIONS_PER_PHOTO),
            area=table.area.to_numpy(),
            at_frame=((table.left == 0) | (table.top == 0) | (table.right == 1) | (table.bottom == 1)).to_numpy(),
            attention=cached.get("attention"),
            histograms=self.recipe.histograms,
        )

    def _without_featureless(self, tags: Tags, paths: pd.Series[str]) -> Tags:
        """Tiny, thin or blank photos all look alike and like nothing else, so a few would become their tag."""
        checks = in_threads(lambda photo: _is_featureless(self.encoded(photo, "size", "preview")), range(len(paths)))
        featureless, present = np.fromiter(checks, bool), tags.present
        needy = present[~featureless].sum(axis=0) < FEWEST_ORDINARY * present.sum(axis=0)
        out = featureless & present.any(axis=1) & ~present[:, needy].any(axis=1)
        if names := some_of(paths[out].tolist()):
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
