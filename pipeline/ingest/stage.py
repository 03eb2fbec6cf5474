"""The ingest stage: bring the catalogue, the feature cache and the graph up to date with a folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import Catalogue, FileRecord, Settings
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.encode.cache import cannot_encode_again, choose_encoding, encode_photos, lacking_photos
from patchkin.pipeline.encode.encoder import choose_weights
from patchkin.pipeline.ingest.changes import Known, Survey, survey, warnings
from patchkin.pipeline.ingest.tables import publish_photos, with_other_regions
from patchkin.pipeline.inputs.folders import Listing, find_photos
from patchkin.pipeline.inputs.tags.columns import Layout
from patchkin.pipeline.inputs.tags.reading import read_tags
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, remember_rules
from patchkin.pipeline.recipes import choose_recipe
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.results import Ingested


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
    known = Known(Settings(), {}, [], {}, storage.features(""))
    if storage.exists:
        with storage.reading() as catalogue:
            known = _known(storage, catalogue)
    return _understand(listing, options, known, reporter, thorough=True)[1]


def ingest(storage: Storage, photos: Path, options: IngestOptions, reporter: Reporter) -> Ingested:
    listing = find_photos(photos)
    with storage.writing(create=True) as catalogue:
        settings, known = catalogue.settings, _known(storage, catalogue)
        earlier_labels = Vocabulary(known.labels, settings).photo_labels(known.files)
        lost = not storage.restore_tables(settings)
        storage.choose_store(settings, options.store)
        recipe = choose_recipe(settings, options.preset, options.parts)
        choose_weights(settings, options.weights)
        found, expected = _understand(listing, options, known, reporter, thorough=False)

        locations = {file.digest: found.placement.sources[file.source] / file.path for file in found.outcome()[0]}
        encoding = choose_encoding(storage, settings, recipe, locations, reporter)
        redrawn, settings.encoding = settings.encoding not in ("", encoding), encoding
        cache = storage.features(encoding)
        encoded = _encode_what_is_lacking(found, settings, cache, options.scheduler, reporter, redrawn=redrawn)

        files, report = found.outcome()
        if not files:
            raise InputError(f"None of the photos in {photos} can be used.")
        report.unmatched, report.warnings, report.encoded = expected.unmatched, expected.warnings, len(encoded)
        report.tags = {path: tags for path, tags in expected.tags.items() if path not in report.skipped}
        again = [] if redrawn or lost else [photo for photo in catalogue.photos() if photo.digest in encoded]
        redone = with_other_regions(storage, settings, again) | _record_resaved(catalogue, found.resaved, files, cache)
        report.batch = _record(catalogue, found.placement.sources, files, cache)
        publish_photos(
            storage,
            catalogue,
            earlier_labels,
            reporter,
            redrawn=redrawn or lost,
            redone=redone,
            fill_graph=not options.training_follows,
        )
        cache_leavers = {file.digest for file in known.files} - {file.digest for file in files}
        storage.after_commit(partial(cache.discard, cache_leavers), cache.discard_other_presets)
    return report


def _known(storage: Storage, catalogue: Catalogue) -> Known:
    settings = catalogue.settings
    return Known(
        settings, catalogue.sources(), catalogue.files(), catalogue.labels(), storage.features(settings.encoding)
    )


def _understand(
    listing: Listing, options: IngestOptions, known: Known, reporter: Reporter, *, thorough: bool
) -> tuple[Survey, Ingested]:
    remember_rules(known.settings, options.ignore_tags, options.merge_tags)
    vocabulary = Vocabulary(known.labels, known.settings)
    tags = read_tags(options.tags, listing, options.layout, reporter, known.sources.values()) if options.tags else None
    if tags:
        vocabulary.extend(tag for written in tags.by_path.values() for tag in written)  # refuses too many, early
    found = survey(listing, tags, known, reporter, thorough=thorough)
    known.settings.tags_from_files |= bool(tags)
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
    found: Survey, settings: Settings, cache: FeatureCache, scheduler: str | None, reporter: Reporter, *, redrawn: bool
) -> set[str]:
    """Returns the digests of the photos that it encoded."""
    sources, (files, report) = found.placement.sources, found.outcome()
    # A photo whose name another has taken is still known by that name, until this ingest is done.
    paths = set(report.missing)
    missing = {file.digest for file in files if file.source == found.placement.source and file.path in paths}
    files = [file for file in files if file.digest not in missing]
    files += [file for file in found.placement.files if file.digest in missing]
    lacking = lacking_photos(cache, [(file.digest, sources[file.source] / file.path) for file in files])
    if redrawn:
        reporter.warn(f"The regions or features change, so {counted(len(lacking), 'photo')} must be encoded again.")
    failed = encode_photos(lacking, settings, cache, scheduler, reporter)

    for file in found.placement.files:
        if file.digest in failed:
            raise cannot_encode_again(lacking[file.digest], failed[file.digest])
    late = {file.path: failed[file.digest] for file in found.found if file.digest in failed}
    reporter.skipped(late)
    found.skipped.update(late)
    return lacking.keys() - failed.keys()


def _record_resaved(
    catalogue: Catalogue, resaved: Mapping[str, str], files: list[FileRecord], cache: FeatureCache
) -> set[int]:
    """A picture that was saved again keeps its id, and so its fixes, unless a copy still has it. Returns those ids."""
    kept, ids = {file.digest for file in files}, {photo.digest: photo.id for photo in catalogue.photos()}
    successors = {ids[old]: new for new, old in resaved.items() if new in kept and old not in kept}
    for photo, digest in successors.items():
        height, width = cache.read(digest, "size")["size"].tolist()
        catalogue.update_photo(photo, digest, width, height)
    return set(successors)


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
