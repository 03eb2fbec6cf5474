"""Recording how far each label can be trusted, and where a person should look next."""

import numpy as np
import pandas as pd

from patchkin.graphstore.schema import COMMUNITY, IMAGE, LABEL, REGION, SHOWS
from patchkin.graphstore.workspace.ledger import ANSWER
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND
from patchkin.pipeline.learn.communities.review import Labelled
from patchkin.pipeline.learn.communities.stage import record_summaries
from patchkin.pipeline.learn.teaching.doubts import SURE_NEED, UNTAGGED, doubts_from_masks, photo_priorities
from patchkin.pipeline.learn.teaching.fitting import Lesson
from patchkin.pipeline.learn.training import Subset, Training, positions
from patchkin.pipeline.maths.arrays import Floats, Ints


def record_checks(training: Training, lesson: Lesson | None) -> None:
    """Write how many photos have marks of each label, and its IoU as those estimate it."""
    classes, photos = training.classes, np.zeros(len(training.classes), int)
    for marks in training.marks.values():
        photos[classes.searchsorted([mark.value for mark in marks if mark.kind != ANSWER])] += 1
    iou = lesson.iou if lesson else np.full(len(classes), np.nan)
    basis = np.where(lesson.from_spots if lesson else np.ones(len(classes), bool), "spots", "masks").astype(object)
    basis[np.isnan(iou)] = None
    checks = {"marked_photos": photos[1:], "iou": (100 * iou[1:]).round(1), "checked_on": basis[1:]}
    training.generation[LABEL] = training.generation[LABEL].assign(**checks)


def record_priorities(training: Training) -> None:
    """From the labelled regions: which labels are in doubt, and which photos and communities are worth a look."""
    generation, membership = training.generation, training.membership()
    labels, regions = generation[LABEL], generation.read(REGION, "label", "confidence", "marked")
    columns = pd.Index([BACKGROUND, *labels.name]).get_indexer(pd.Index(regions.label))
    doubts, checked = _doubts(training, training.sample(membership), columns), (labels.checked_on == "masks").to_numpy()
    generation[LABEL] = labels.assign(doubt=doubts)

    needs = np.where(checked, 1 - labels.iou / 100, np.where(pd.notna(doubts), 1, SURE_NEED))
    unsure = np.bincount(training.photo_of, training.area * (1 - regions.confidence))
    images = generation[IMAGE]
    priority = photo_priorities(
        _shown(training), needs / (1 + labels.marked_photos.to_numpy()), unsure, images.marked_area.to_numpy()
    )
    generation[IMAGE] = images.assign(priority=priority.round(3))
    if generation.count(COMMUNITY):
        labelled = Labelled(training.area, training.at_frame, columns, regions.marked.to_numpy())
        record_summaries(training, membership, labelled, np.append(False, pd.notna(doubts) & ~checked))


def _doubts(training: Training, sample: Subset, columns: Ints) -> np.ndarray:
    """For each label, why tags cannot pin it down, or None. `columns` has each region's class."""
    doubts, of_tags = np.full(len(training.classes), UNTAGGED, object), training.classes.searchsorted(training.values)
    labelled = positions(of_tags, columns[sample.rows])
    doubts[of_tags] = doubts_from_masks(sample.regions, training.given_tags, sample.photos, labelled)
    return doubts[1:]


def _shown(training: Training) -> Floats:
    """(photos, labels), with 1 where a photo has a label: by its tags if they can tell, or else by its mask."""
    edges, values, tags = training.generation[SHOWS], training.classes[1:], training.given_tags
    shown, of_tags = np.zeros((len(training.digests), len(values)), np.float32), values.searchsorted(training.values)
    shown[positions(training.photo_ids, edges.source), values.searchsorted(edges.target)] = 1
    shown[:, of_tags] = np.where(tags.known[:, None], tags.present, shown[:, of_tags])
    return shown
