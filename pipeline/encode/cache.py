"""Choosing the feature cache, learning a codebook if it needs one, and encoding the photos that it lacks."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from patchkin.errors import InputError, UnreadableError
from patchkin.files import digest_of
from patchkin.graphstore.workspace.features import Arrays, FeatureCache
from patchkin.graphstore.workspace.writer import Writer
from patchkin.pipeline.encode.encoder import CODEBOOK, PREVIEW_SIDE, Encoder, hand_made
from patchkin.pipeline.inputs.folders import PhotoFile
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.recipes import Recipe, recipe_of
from patchkin.pipeline.reporting import Reporter, some_of
from patchkin.pipeline.workers import for_each

SAMPLE_PHOTOS = 200
ENOUGH_PHOTOS = 100
"""A codebook from fewer is learned again each time the collection doubles. Any other is kept for good."""


def choose_cache(writer: Writer, photos: Mapping[str, Path], reporter: Reporter) -> bool:
    """Switch to the cache that the settings need. Returns whether that leaves another. `photos` are all, by digest."""
    recipe, state, before = recipe_of(writer.settings), writer.state, writer.state.encoding
    outgrown = state.codebook_photos < ENOUGH_PHOTOS and len(photos) >= 2 * state.codebook_photos
    if not recipe.hand_made:
        state.note_encoding(recipe.encoding)
    elif outgrown or not (before.startswith(f"{recipe.encoding}-") and CODEBOOK in writer.cache):
        _learn_codebook(writer, recipe, photos, reporter)
    return before not in ("", state.encoding)


def _learn_codebook(writer: Writer, recipe: Recipe, photos: Mapping[str, Path], reporter: Reporter) -> None:
    sample = sorted(photos)[:SAMPLE_PHOTOS]  # digests are in no order that matters
    with reporter.stage("Learning a codebook"):
        decoded = for_each(lambda digest: decode(PhotoFile(photos[digest]).read(), PREVIEW_SIDE).pixels, sample)
        if not (readable := [pixels for pixels in decoded if not isinstance(pixels, UnreadableError)]):
            raise InputError("None of the photos can be read.")
        codebook = hand_made(recipe).learn(readable, recipe.patches)
    # Named by its content, so that one that is learned again never meets photos that another one encoded.
    content = b"".join(part.tobytes() for part in codebook.values())
    writer.state.note_encoding(f"{recipe.encoding}-{digest_of(content)[:8]}", len(sample))
    writer.cache[CODEBOOK] = codebook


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
    writer: Writer, photos: Mapping[str, Path], scheduler: str | None, reporter: Reporter
) -> dict[str, str]:
    """Returns the reasons for those that failed, by digest. Each is cached at once, so an interruption loses none."""
    encoder = Encoder.of(writer.settings, cache := writer.cache)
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


def restore_features(writer: Writer, reporter: Reporter) -> bool:
    """Encode the workspace's photos that are not in the cache. Returns whether that took another cache."""
    sources = writer.sources()
    if not (files := [(file.digest, sources[file.source] / file.path) for file in writer.files()]):
        return False
    switched = choose_cache(writer, dict(files), reporter)
    lacking = lacking_photos(writer.cache, files)
    for digest, reason in encode_photos(writer, lacking, None, reporter).items():
        raise cannot_encode_again(lacking[digest], reason)
    return switched


def cannot_encode_again(path: Path, reason: str) -> InputError:
    return InputError(f"{path} must be encoded again, but {reason}. Restore it, or remove it from the workspace.")


def encode_file(encoder: Encoder, task: tuple[PhotoFile, str]) -> Arrays:
    """The per-photo work of an ingest, wherever it runs."""
    file, digest = task
    content = file.read()
    if digest_of(content) != digest:
        raise UnreadableError("it has changed since it was looked at")
    return encoder.encode(decode(content)).arrays
