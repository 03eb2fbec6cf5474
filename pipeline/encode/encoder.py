"""What is kept of a photo, so that it is decoded and encoded only once."""

import io
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Self

import cv2
import numpy as np
from PIL import Image

from patchkin.graphstore.workspace.features import Arrays, FeatureCache
from patchkin.graphstore.workspace.settings import Settings
from patchkin.pipeline.encode.backbone.dinov2 import Backbone, load_backbone
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL
from patchkin.pipeline.encode.hand_made import Description
from patchkin.pipeline.encode.regions import measure, pool, watershed_regions
from patchkin.pipeline.inputs.photos import Photo, image_bytes
from patchkin.pipeline.maths.arrays import Bools, Ints, Pixels, pack_directions, resampled, shrunk, stretched, unit
from patchkin.pipeline.recipes import JSEG_LEVELS, Recipe, recipe_of
from patchkin.pipeline.reporting import Reporter

PREVIEW_SIDE = 512
HAND_MADE = {
    "sift": "patchkin.pipeline.encode.hand_made.sift_words",
    "classic": "patchkin.pipeline.encode.hand_made.classic",
}
"""Modules with `learn` and `describe`. They are imported on use, as the default needs none of their libraries."""
CODEBOOK = "codebook"
"""Its name in the feature cache, beside the photos that it encoded."""


@dataclass(frozen=True)
class Encoded:
    """All that a mask is made from. It stands in for the photo, whose folder may be away."""

    arrays: Arrays
    digest: str = ""
    """Known if it comes from the cache."""

    @classmethod
    def read(cls, cache: FeatureCache, digest: str, *names: str) -> Self:
        """A cached photo, with the arrays that are named or with all."""
        return cls(cache.read(digest, *names), digest)

    @property
    def size(self) -> tuple[int, int]:
        """The full upright height and width."""
        height, width = self.arrays["size"].tolist()
        return height, width

    @property
    def tokens(self) -> Ints:
        """(rows, columns, width), packed."""
        return self.arrays["tokens"]

    def rgb(self) -> Pixels:
        return cv2.imdecode(self.arrays["preview"], cv2.IMREAD_COLOR_RGB)

    def regions(self) -> Pixels:
        return cv2.imdecode(self.arrays["regions"], cv2.IMREAD_UNCHANGED)

    def transparent(self, height: int, width: int) -> Bools | None:
        if "opacity" not in self.arrays:
            return None
        return resampled(np.asarray(Image.open(io.BytesIO(self.arrays["opacity"].tobytes()))), height, width) == 0


@dataclass(frozen=True)
class Encoder:
    """Small enough to send to another machine, which loads its own backbone."""

    recipe: Recipe
    weights: Path | None = None
    codebook: Arrays | None = None
    with_regions: bool = True
    threads: int = 1
    """For each photo. Many photos are quickest with one core each."""

    @classmethod
    def of(cls, settings: Settings, cache: FeatureCache) -> Self:
        recipe = recipe_of(settings)
        weights = Path(settings.weights) if settings.weights else None
        return cls(recipe, weights, cache.read(CODEBOOK) if recipe.hand_made else None)

    def prepare(self, reporter: Reporter) -> None:
        """Fetch and load the backbone now, so that a download is announced and a failure comes early."""
        if self.codebook is None:
            self._backbone(reporter)

    def encode(self, photo: Photo) -> Encoded:
        tokens, of_regions, attention = self._describe(photo.pixels)
        arrays: Arrays = {
            "size": np.array([photo.height, photo.width]),
            "tokens": pack_directions(tokens),
            "preview": _compressed(Image.fromarray(shrunk(photo.pixels, PREVIEW_SIDE)), "JPEG", quality=80),
        }
        if photo.opaque:
            arrays["opacity"] = _compressed(photo.opaque, "PNG")
        if self.with_regions:
            regions = self._regions(photo.pixels)
            descriptors = of_regions(regions) if of_regions else pool(regions, unit(arrays["tokens"]))
            arrays |= vars(measure(regions))
            arrays |= {"regions": cv2.imencode(".png", regions)[1], "descriptors": pack_directions(descriptors)}
            if attention is not None:
                arrays["attention"] = pool(regions, attention[..., None])[:, 0] / (arrays["areas"] * regions.size)
        return Encoded(arrays)

    def _describe(self, pixels: Pixels) -> Description:
        if self.codebook is not None:
            return hand_made(self.recipe).describe(pixels, self.recipe.patches, self.codebook)
        backbone = self._backbone(Reporter())
        tokens, attention = backbone.describe(pixels, self.recipe.patches)
        if self.recipe.mirrored_patches:
            # The coarser view knows better what a thing is, and the mirror evens out the errors of both.
            other, other_attention = backbone.describe(cv2.flip(pixels, 1), self.recipe.mirrored_patches)
            tokens = unit(tokens) + stretched(unit(other)[:, ::-1], *attention.shape)
            attention = (attention + stretched(other_attention[:, ::-1], *attention.shape)) / 2
        return Description(tokens, attention=attention)

    def _backbone(self, reporter: Reporter) -> Backbone:
        return load_backbone(DINOV2_SMALL, self.weights, reporter, gpu=self.recipe.gpu, threads=self.threads)

    def _regions(self, pixels: Pixels) -> Pixels:
        if self.recipe.regions not in JSEG_LEVELS:
            return watershed_regions(pixels, self.recipe.seeds)
        from patchkin.pipeline.encode.jseg import jseg_regions

        return jseg_regions(pixels, JSEG_LEVELS[self.recipe.regions])


def hand_made(recipe: Recipe) -> ModuleType:
    return import_module(HAND_MADE[recipe.features])


def _compressed(image: Image.Image, kind: str, **options: int) -> Pixels:
    return np.frombuffer(image_bytes(image, kind, **options), np.uint8)
