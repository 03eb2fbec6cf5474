"""Choosing the feature cache for an ingest and, for hand-made features, learning its codebook."""

from collections.abc import Mapping
from pathlib import Path

from graphstore.catalogue import Settings
from graphstore.errors import InputError
from graphstore.storage import Storage
from pipeline.arrays import Pixels
from pipeline.encoding import CODEBOOK, HAND_MADE, PREVIEW_SIDE, hand_made
from pipeline.folders import digest_of
from pipeline.photos import UnreadableError, decode
from pipeline.recipes import Recipe
from pipeline.reporting import Reporter
from pipeline.workers import PhotoFile, for_each

SAMPLE_PHOTOS = 200
ENOUGH_PHOTOS = 100
"""A codebook from fewer is learned again each time the collection doubles. Any other is kept for good."""


def choose_encoding(
    storage: Storage, settings: Settings, recipe: Recipe, photos: Mapping[str, Path], reporter: Reporter
) -> str:
    """The name of the cache to use. `photos` are the whole collection's files, by digest."""
    if recipe.features not in HAND_MADE:
        return recipe.encoding
    outgrown = settings.codebook_photos < ENOUGH_PHOTOS and len(photos) >= 2 * settings.codebook_photos
    if (
        settings.encoding.startswith(f"{recipe.encoding}-")
        and CODEBOOK in storage.features(settings.encoding)
        and not outgrown
    ):
        return settings.encoding

    sample = sorted(photos)[:SAMPLE_PHOTOS]  # digests are in no order that matters
    with reporter.stage("Learning a codebook"):
        decoded = for_each(_pixels, [photos[digest] for digest in sample])
        if not (readable := [pixels for pixels in decoded if not isinstance(pixels, UnreadableError)]):
            raise InputError("None of the photos can be read.")
        codebook = hand_made(recipe).learn(readable, recipe.patches)
    # Named by its content, so that one that is learned again never meets photos that another one encoded.
    encoding = f"{recipe.encoding}-{digest_of(b''.join(part.tobytes() for part in codebook.values()))[:8]}"
    storage.features(encoding)[CODEBOOK] = codebook
    settings.codebook_photos = len(sample)
    return encoding


def _pixels(path: Path) -> Pixels:
    return decode(PhotoFile(path).read(), PREVIEW_SIDE).pixels
