"""Photos that show too little to learn from: tiny, thread-thin or blank.

Stretched to the backbone's size they all look alike, and like nothing else, so a few of them would become their tag.
"""

import cv2
import numpy as np

from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.maths.arrays import Bools

SHORTEST_SIDE = 24
LONGEST_RATIO = 32
FAINTEST_CONTRAST = 6
"""In levels of 255."""
FEWEST_ORDINARY = 0.1
"""Of a label's photos. With fewer, such photos are what the label looks like."""


def is_featureless(photo: Encoded) -> bool:
    short, long = sorted(photo.size)
    if short < SHORTEST_SIDE or long > LONGEST_RATIO * short:
        return True
    small = cv2.imdecode(photo.arrays["preview"], cv2.IMREAD_REDUCED_COLOR_4)
    return all(np.ptp(channel) < FAINTEST_CONTRAST for channel in cv2.split(small))


def sitting_out(featureless: Bools, present: Bools) -> Bools:
    """Those whose labels can all be learned from other photos. `present` is (photos, labels)."""
    needy = present[~featureless].sum(axis=0) < FEWEST_ORDINARY * present.sum(axis=0)
    return featureless & present.any(axis=1) & ~present[:, needy].any(axis=1)
