"""Filling the feature cache with the photos that it lacks."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from graphstore.catalogue import Settings
from graphstore.errors import InputError
from graphstore.features import Arrays, FeatureCache
from pipeline.encoding import Encoder
from pipeline.folders import digest_of
from pipeline.photos import UnreadableError, decode
from pipeline.reporting import Reporter, some_of
from pipeline.workers import PhotoFile, for_each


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
