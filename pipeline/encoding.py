"""What is kept of a photo, so that it is decoded and encoded only once."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from graphstore.catalogue import Settings
from pipeline.arrays import Ints, Pixels, grid_shape, pack_directions, resized, shrunk, unit
from pipeline.backbone.dinov2 import PATCH, load_backbone
from pipeline.backbone.weights import local_weights
from pipeline.photos import Photo
from pipeline.pictures import image_bytes
from pipeline.presets import Preset, preset_named
from pipeline.regions import measure, pool, watershed_regions
from pipeline.reporting import Reporter

PREVIEW_SIDE = 512


@dataclass(frozen=True)
class Appearance:
    """All that a mask is made from. It stands in for the photo, whose folder may be away."""

    size: Ints
    """The full upright height and width."""
    tokens: Ints
    """(rows, columns, width): the packed direction of each patch token."""
    summary: Ints
    """The packed direction of the class token."""
    preview: Pixels
    """A small JPEG, whose edges guide the mask."""
    opacity: Pixels
    """A full-size one-bit PNG, or nothing if no pixel is fully transparent."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**{name: arrays[name] for name in cls.__dataclass_fields__})

    def grey(self) -> Pixels:
        return cv2.imdecode(self.preview, cv2.IMREAD_GRAYSCALE)

    def rgb(self) -> Pixels:
        return cv2.imdecode(self.preview, cv2.IMREAD_COLOR_RGB)


@dataclass(frozen=True)
class Encoder:
    """Small enough to send to another machine, which loads its own backbone."""

    preset: Preset
    weights: Path | None = None

    @classmethod
    def of(cls, settings: Settings, weights: Path | None = None) -> Self:
        """The workspace's encoder. A folder of weights is remembered, and used for as long as it is there."""
        preset = preset_named(settings.preset)
        if weights:
            local_weights(preset.checkpoint, weights)
            settings.weights = str(weights.resolve())
        return cls(preset, Path(settings.weights) if settings.weights else None)

    def prepare(self, reporter: Reporter) -> None:
        """Fetch and load the backbone now, so that a download is announced and a failure comes early."""
        load_backbone(self.preset.checkpoint, self.weights, reporter)

    def appearance(self, photo: Photo) -> Appearance:
        rows, columns = grid_shape(self.preset.tokens, photo.height, photo.width)
        backbone = load_backbone(self.preset.checkpoint, self.weights, Reporter())
        tokens = pack_directions(backbone.tokens(resized(photo.pixels, rows * PATCH, columns * PATCH)))
        preview = Image.fromarray(shrunk(photo.pixels, PREVIEW_SIDE))
        return Appearance(
            size=np.array([photo.height, photo.width]),
            tokens=tokens[-rows * columns :].reshape(rows, columns, -1),
            summary=tokens[0],
            preview=_compressed(preview, "JPEG", quality=80),
            opacity=_compressed(photo.opaque, "PNG") if photo.opaque else np.zeros(0, np.uint8),
        )

    def encode(self, photo: Photo) -> dict[str, NDArray[Any]]:
        """The appearance, the region map, and each region's descriptor and geometry, as named arrays."""
        appearance = self.appearance(photo)
        regions = watershed_regions(photo.pixels, self.preset.regions)
        return {
            **vars(appearance),
            **vars(measure(regions)),
            "regions": cv2.imencode(".png", regions)[1],
            "descriptors": pack_directions(pool(regions, unit(appearance.tokens))),
        }


def region_map(arrays: Mapping[str, NDArray[Any]]) -> Pixels:
    return cv2.imdecode(arrays["regions"], cv2.IMREAD_UNCHANGED)


def _compressed(image: Image.Image, kind: str, **options: int) -> Pixels:
    return np.frombuffer(image_bytes(image, kind, **options), np.uint8)
