"""From the communities' scores to soft labels for the regions of tagged photos."""

import numpy as np
from scipy import sparse

from pipeline.arrays import Floats, Ints, blocks, softmax, unit
from pipeline.collection import Regions, Tags

SHARPNESS = 20
PROTOTYPE_SHARPNESS = 30
FRAME_PENALTY = 0.5
BACKGROUND_SCORE = 0.55
WEAKEST_BEST = 0.01


def soft_labels(
    regions: Regions, membership: Ints, centres: Floats, scores: Floats, tags: Tags, *, background: bool
) -> sparse.csr_array:
    """Each region's probabilities, (regions, 1 + labels), over the background and its photo's own tags.

    Rows of untagged photos are zero.
    """
    prototypes = unit(np.exp(PROTOTYPE_SHARPNESS * (scores - 1)).T @ centres)
    # What is tagged tends to be framed; its surroundings run out of the picture.
    at_frame = np.bincount(membership, regions.at_frame) / np.bincount(membership)

    labelled = []
    for some in blocks(regions.photo_count, 32):
        rows, starts = regions.of_photos(some)
        photo, community = regions.photo[rows], membership[rows]
        # Taken relative to the photo's best, every tag claims some of the photo, however weak its evidence.
        likeness = regions[rows] @ prototypes.T
        claims = (_relative(scores[community], starts, photo) + _relative(likeness, starts, photo)) / 2
        if background:
            claims -= FRAME_PENALTY * at_frame[community, None]
        rest = np.where(background | ~tags.known[photo], BACKGROUND_SCORE, -np.inf)
        claims = np.column_stack([rest, np.where(tags.present[photo], claims, -np.inf)])
        labelled.append(sparse.csr_array(softmax(SHARPNESS * claims) * tags.known[photo, None], dtype=np.float32))
    return sparse.vstack(labelled, format="csr")


def _relative(scores: Floats, starts: Ints, photo: Ints) -> Floats:
    """Each score as a share of the best for its label in its photo."""
    return scores / np.maximum(np.maximum.reduceat(scores, starts), WEAKEST_BEST)[photo - photo[0]]
