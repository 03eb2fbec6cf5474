"""From regions to the points that a fix is stored as, and back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import cv2
import numpy as np

from graphstore.ledger import FixRecord, Point
from graphstore.schema import REGIONS_PER_PHOTO
from pipeline.arrays import Ints, Pixels


@dataclass(frozen=True)
class Fixes:
    """What the fixes say of each region of a collection. Both arrays have -1 where they say nothing."""

    column: Ints
    """The class, counted from the background's 0."""
    fix: Ints
    """The same number for the regions of one fix."""

    def __bool__(self) -> bool:
        return bool((self.column >= 0).any())


def points_inside(region_ids: Iterable[int], region_map: Callable[[int], Pixels]) -> list[Point]:
    """For each region, the point farthest from its border. Its centre might lie outside it."""
    points = []
    for photo, ids in groupby(sorted(region_ids), lambda region: region // REGIONS_PER_PHOTO):
        regions = region_map(photo)
        for region in ids:
            inside = np.pad(regions == region % REGIONS_PER_PHOTO, 1).view(np.uint8)
            depth = cv2.distanceTransform(inside, cv2.DIST_L1, 3)[1:-1, 1:-1]
            y, x = (np.add(np.unravel_index(depth.argmax(), depth.shape), 0.5) / depth.shape).round(5).tolist()
            points.append(Point(photo, x, y))
    return points


def place_fixes(
    records: Sequence[FixRecord],
    column_of: Callable[[str], int | None],
    region_map: Callable[[int], Pixels],
    region_ids: Ints,
) -> Fixes:
    """A later fix overrides an earlier one. Those whose photo or label has gone wait, in case it returns."""
    fixes = Fixes(np.full(len(region_ids), -1, np.int32), np.full(len(region_ids), -1, np.int32))
    photos, region_map = set(np.unique(region_ids // REGIONS_PER_PHOTO).tolist()), cache(region_map)
    for number, record in enumerate(records):
        if (column := column_of(record.label)) is None:
            continue
        for photo, x, y in record.points:
            if photo in photos:
                regions = region_map(photo)
                under = int(regions[int(y * regions.shape[0]), int(x * regions.shape[1])])
                row = region_ids.searchsorted(photo * REGIONS_PER_PHOTO + under)
                fixes.column[row], fixes.fix[row] = column, number
    return fixes
