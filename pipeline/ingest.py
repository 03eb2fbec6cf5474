"""The ingest stage: bring the catalogue, the feature cache and the graph up to date with a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from graphstore.catalogue import Catalogue, FileRecord, Settings
from graphstore.errors import InputError
from graphstore.features import Arrays, FeatureCache
from graphstore.storage import Storage
from pipeline.codebooks import choose_encoding
from pipeline.encoding import Encoder, choose_weights
from pipeline.folders import Listing, digest_of, find_photos
from pipeline.photo_tables import publish_photos
from pipeline.photos import UnreadableError, decode
from pipeline.recipes import choose_recipe
from pipeline.reporting import Reporter, counted, some_of
from pipeline.results import Ingested
from pipeline.survey import Survey, survey, warnings
from pipeline.tags.layout import Layout
from pipeline.tags.reading import read_tags
from pipeline.tags.vocabulary import Vocabulary, remember_rules
from pipeline.workers import PhotoFile, for_each


@dataclass(frozen=True)
class IngestOptions:
    """Whatever is None stays as the workspace remembers it."""

    tags: Path | None = None
    layout: Layout = field(default_factory=Layout)
    ignore_tags: Sequence[str] = ()
    merge_tags: Mapping[str, str] = field(default_factory=dict)
    store: str | None = None
    preset: str | None = None
    parts: Mapping[str, object] = field(default_factory=dict)
    weights: Path | None = None
    scheduler: str | None = None
    training_follows: bool = False
    """Training writes the whole graph, so writing it now would be wasted."""


def dry_run(storage: Storage, photos: Path, options: IngestOptions, reporter: Reporter) -> Ingested:
    """Say what `ingest` would do. Nothing is written."""
    listing = find_photos(photos)
    if not storage.exists:
        return _understand(listing, options, Settings(), {}, [], {}, reporter, thorough=True)[1]
    with storage.reading() as catalogue:
        known = catalogue.settings, catalogue.sources(), catalogue.files(), catalogue.labels()
    return _understand(listing, options, *known, reporter, thorough=True)[1]


def ingest(storage: Storage, photos: Path, options: IngestOptions, reporter: Reporter) -> Ingested:
    listing = find_photos(photos)
    with storage.writing(create=True) as catalogue:
        settings, known_files = catalogue.settings, catalogue.files()
        earlier_labels = Vocabulary(catalogue.labels(), settings).photo_labels(known_files)
        storage.choose_store(settings, options.store)
        recipe = choose_recipe(settings, options.preset, options.parts)
        choose_weights(settings, options.weights)
        known = settings, catalogue.sources(), known_files, catalogue.labels()
        found, expected = _understand(listing, options, *known, reporter, thorough=False)

        locations = {file.digest: found.placement.sources[file.source] / file.path for file in found.outcome()[0]}
        encoding = choose_encoding(storage, settings, recipe, locations, reporter)
        redrawn, settings.encoding = settings.encoding not in ("", encoding), encoding
        cache = storage.features(encoding)
        encoder = Encoder.of(settings, cache)
        cache.discard_partial_files()
        encoded = _encode_what_is_lacking(found, cache, encoder, options.scheduler, reporter, redrawn=redrawn)

        files, report = found.outcome()
        if not files:
            raise InputError(f"None of the photos in {photos} can be read.")
        report.unmatched, report.warnings, report.encoded = expected.unmatched, expected.warnings, encoded
        report.tags = {path: tags for path, tags in expected.tags.items() if path not in report.skipped}
        report.batch = _record(catalogue, found.placement.sources, files, cache)
        publish_photos(
            storage,
            catalogue,
            cache,
            earlier_labels,
            reporter,
            redrawn=redrawn,
            fill_graph=not options.training_follows,
        )
        cache_leavers = {file.digest for file in known_files} - {file.digest for file in files}
        storage.after_commit(partial(cache.discard, cache_leavers), cache.discard_other_presets)
    return report


def _understand(
    listing: Listing,
    options: IngestOptions,
    settings: Settings,
    sources: dict[str, Path],
    files: list[FileRecord],
    labels: dict[int, str],
    reporter: Reporter,
    *,
    thorough: bool,
) -> tuple[Survey, Ingested]:
    remember_rules(settings, options.ignore_tags, options.merge_tags)
    vocabulary = Vocabulary(labels, settings)
    tags = read_tags(options.tags, listing, options.layout, reporter) if options.tags else None
    if tags:
        vocabulary.extend(tag for written in tags.by_path.values() for tag in written)  # refuses too many, early
    found = survey(listing, tags, settings, sources, files, reporter, thorough=thorough)
    settings.tags_from_files |= bool(tags)
    files, report = found.outcome()
    vocabulary.extend(tag for file in files for tag in file.tags or ())

    scanned = {(file.source, file.path) for file in found.found}
    report.unmatched = tags.unmatched if tags else []
    report.tags = {
        file.path: sorted(vocabulary.names[value] for value in vocabulary.values(file.tags))
        for file in files
        if file.tags is not None and (file.source, file.path) in scanned
    }
    report.warnings = list(warnings(files, report, vocabulary))

    reporter.say(report.summary())
    if in_use := sorted({label for names in report.tags.values() for label in names}):
        reporter.say(f"{counted(len(in_use), 'label')}: {some_of(in_use, 30)}.")
    if listing.others:
        reporter.say(
            f"Not photos: {some_of([f'{count:,} {suffix}' for suffix, count in listing.others.most_common()])}."
        )
    reporter.skipped(report.skipped)
    for warning in report.warnings:
        reporter.warn(warning)
    return found, report


def _encode_what_is_lacking(
    found: Survey, cache: FeatureCache, encoder: Encoder, scheduler: str | None, reporter: Reporter, *, redrawn: bool
) -> int:
    """Each photo goes to the cache as soon as it is done, so an interrupted ingest loses none."""
    sources = found.placement.sources
    lacking = [file for file in found.outcome()[0] if file.digest not in cache]
    reachable = {file.digest: path for file in lacking if (path := sources[file.source] / file.path).is_file()}
    if away := [str(sources[file.source] / file.path) for file in lacking if file.digest not in reachable]:
        raise InputError(
            f"These photos must be encoded again, but are missing: {some_of(away)}. Restore or remove them."
        )
    if redrawn:
        reporter.warn(f"The regions or features change, so {counted(len(reachable), 'photo')} must be encoded again.")
    if reachable and not scheduler:
        encoder.prepare(reporter)

    tasks = ((PhotoFile(path), digest) for digest, path in reachable.items())
    results = reporter.track(
        "Encoding photos", for_each(partial(encode_file, encoder), tasks, scheduler), len(reachable)
    )
    failed = {}
    for result, digest in zip(results, reachable, strict=True):
        if isinstance(result, UnreadableError):
            failed[digest] = str(result)
        else:
            cache[digest] = result

    for file in found.placement.files:
        if file.digest in failed:
            raise InputError(
                f"{reachable[file.digest]} must be encoded again, but {failed[file.digest]}."
                " Ingest its folder, or remove it."
            )
    late = {file.path: failed[file.digest] for file in found.found if file.digest in failed}
    reporter.skipped(late)
    found.skipped.update(late)
    return len(reachable) - len(failed)


def encode_file(encoder: Encoder, task: tuple[PhotoFile, str]) -> Arrays:
    """The per-photo work of an ingest, wherever it runs."""
    file, digest = task
    content = file.read()
    if digest_of(content) != digest:
        raise UnreadableError("it has changed since it was looked at")
    return encoder.encode(decode(content)).arrays


def _record(catalogue: Catalogue, sources: dict[str, Path], files: list[FileRecord], cache: FeatureCache) -> int | None:
    """Enter the files, and give new photos and labels their numbers. Returns the new photos' batch."""
    vocabulary = Vocabulary(catalogue.labels(), catalogue.settings)
    for value, name in vocabulary.extend(tag for file in files for tag in file.tags or ()).items():
        catalogue.add_label(value, name)

    known = {photo.digest for photo in catalogue.photos()}
    new = [digest for digest in dict.fromkeys(file.digest for file in files) if digest not in known]
    catalogue.settings.batch += bool(new)
    for digest in new:
        height, width = cache.read(digest, "size")["size"].tolist()
        catalogue.add_photo(digest, width, height, catalogue.settings.batch)
    catalogue.replace_files(sources, files)
    return catalogue.settings.batch if new else None
