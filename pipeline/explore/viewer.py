"""Pictures of a workspace's photos, masks and regions. They come from the cache, and never from a path."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image

from patchkin.graphstore.schema import REGIONS_PER_PHOTO
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.inputs.photos import image_bytes
from patchkin.pipeline.masks.pictures import colours, tinted
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.maths.arrays import Ints, Pixels, resampled, resized, shrunk

THUMBNAIL_SIDE, CROP_SIDE = 320, 160
CROP_CONTEXT = 2.2
"""A crop is this many times as wide as its region."""
SURROUNDINGS = 0.7
"""How bright they are in a crop."""


class Viewer:
    """An id that the snapshot does not have is a KeyError."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot, self.names = snapshot, snapshot.class_names
        self.photos = {member.photo.id: member for member in reversed(snapshot.members)}

    def photo(self, image: int) -> bytes:
        return self._encoded(image, "preview").arrays["preview"].tobytes()

    def overlay(self, image: int) -> bytes:
        """The mask in its colours, clear where there is background."""
        mask = self._mask(image, self._encoded(image, "preview").rgb().shape[:2])
        picture = np.dstack([colours()[mask], 255 * (mask > 0).view(np.uint8)])
        return image_bytes(Image.fromarray(picture), "PNG", compress_level=1)

    def thumbnail(self, image: int) -> bytes:
        pixels = shrunk(self._encoded(image, "preview").rgb(), THUMBNAIL_SIDE)
        return _jpeg(tinted(pixels, self._mask(image, pixels.shape[:2])))

    def crop(self, region: int) -> bytes:
        return _jpeg(self._crop(region))

    def mosaic(self, regions: Sequence[int]) -> bytes:
        """Two by two crops, from across the list."""
        crops = [self._crop(regions[len(regions) * at // 4]) for at in range(4)]
        return _jpeg(np.vstack([np.hstack(crops[:2]), np.hstack(crops[2:])]))

    def outlines(self, image: int) -> tuple[tuple[int, ...], list[str]]:
        """The height and width of a photo's region map, and each region as an SVG path in it."""
        regions = self._encoded(image, "regions").regions()
        paths = []
        for number in range(int(regions.max()) + 1):
            # Grown by a pixel, the contour runs along the pixels' corners, and so neighbours share their border.
            inside = cv2.dilate(np.pad(regions == number, (0, 1)).view(np.uint8), np.ones((2, 2), np.uint8))
            contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
            paths.append("".join(f"M{' '.join(map(str, contour.ravel().tolist()))}Z" for contour in contours))
        return regions.shape, paths

    def _encoded(self, image: int, *names: str) -> Encoded:
        return Encoded.read(self.snapshot.cache, self.photos[image].photo.digest, *names)

    def _mask(self, image: int, size: tuple[int, ...]) -> Ints:
        return self.snapshot.segment(self._encoded(image), self.photos[image].labels, (size[0], size[1]))[0]

    def _crop(self, region: int) -> Pixels:
        image, number = divmod(region, REGIONS_PER_PHOTO)
        encoded = self._encoded(image, "preview", "regions")
        pixels = encoded.rgb()
        inside = (resampled(encoded.regions(), *pixels.shape[:2]) == number).view(np.uint8)
        if number > encoded.regions().max():
            raise KeyError(region)
        left, top, width, height = cv2.boundingRect(inside)
        side = min(max(round(CROP_CONTEXT * max(width, height)), CROP_SIDE // 2), *inside.shape)
        top, left = np.clip(
            [top + (height - side) // 2, left + (width - side) // 2], 0, np.subtract(inside.shape, side)
        )
        window = np.s_[top : top + side, left : left + side]
        crop = resized(pixels[window], CROP_SIDE, CROP_SIDE)
        inside = resampled(inside[window], CROP_SIDE, CROP_SIDE).view(np.uint8)
        crop = cv2.copyTo(crop, inside, cv2.convertScaleAbs(crop, alpha=SURROUNDINGS))
        contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return cv2.drawContours(crop, contours, -1, (255, 255, 255), 1, cv2.LINE_AA)


def _jpeg(pixels: Pixels) -> bytes:
    return image_bytes(Image.fromarray(pixels), "JPEG", quality=85)
