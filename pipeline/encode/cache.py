"""Choosing the feature cache, learning a codebook if it needs one, and encoding the photos that it lacks."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import Settings
from patchkin.graphstore.workspace.features import Arrays, FeatureCache
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.encode.encoder import CODEBOOK, HAND_MADE, PREVIEW_SIDE, Encoder, hand_made
from patchkin.pipeline.inputs.folders import digest_of
from patchkin.pipeline.inputs.photos import UnreadableError, decode
from patchkin.pipeline.maths.arrays import Pixels
from patchkin.pipeline.recipes import Recipe
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.workers import PhotoFile, for_each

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


def lacking_photos(cache: FeatureCache, files: list[tuple[str, Path]]) -> dict[str, Path]:
    """Of these digests and locations, a file for each digest that is not in the cache."""
    lacking = [(digest, path) for digest, path in files if digest not in cache]
    reachable = {digest: path for digest, path in lacking if path.is_file()}
    if away := [str(path) for digest, path in lacking if digest not in reachable]:
        raise InputError(
            f"These photos must be encoded again, but are missing: {some_of(away)}. Restore or remove them."
        )
    return reachable


def encode_photos(
    photos: Mapping[str, Path], settings: Settings, cache: FeatureCache, scheduler: str | None, reporter: Reporter
) -> dict[str, str]:
    """Returns the reasons for those that failed, by digest. Each is cached at once, so an interruption loses none."""
    encoder = Encoder.of(settings, cache)
    if photos and not scheduler:
        encoder.prepare(reporter)
    cache.discard_partial_files()
    tasks = ((PhotoFile(path), digest) for digest, path in photos.items())
    results = reporter.track("Encoding photos", for_each(partial(encode_file, encoder), tasks, scheduler), len(photos))
    failed = {}
    for result, digest in zip(results, photos, strict=True):
        if isinstance(result, UnreadableError):
            failed[digest] = str(result)
        else:
            cache[digest] = result
    return failed


def cannot_encode_again(path: Path, reason: str) -> InputError:
    return InputError(f"{path} must be encoded again, but {reason}. Restore it, or remove it from the workspace.")


def encode_file(encoder: Encoder, task: tuple[PhotoFile, str]) -> Arrays:
    """The per-photo work of an ingest, wherever it runs."""
    file, digest = task
    content = file.read()
    if digest_of(content) != digest:
        raise UnreadableError("it has changed since it was looked at")
    return encoder.encode(decode(content)).arrays
