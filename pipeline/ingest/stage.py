"""The ingest stage: bring the catalogue, the feature cache and the graph up to date with a folder."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import FileRecord
from patchkin.graphstore.workspace.features import FeatureCache
from patchkin.graphstore.workspace.repair import restore_tables
from patchkin.graphstore.workspace.settings import Settings
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.graphstore.workspace.writer import Writer, writing
from patchkin.pipeline.encode.cache import cannot_encode_again, choose_cache, encode_photos, lacking_photos
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.ingest.changes import Known, Survey, reconcile, survey
from patchkin.pipeline.ingest.rename import follow_merges
from patchkin.pipeline.ingest.tables import publish_photos, with_other_regions
from patchkin.pipeline.ingest.tagging import with_file_tags, with_folder_tags
from patchkin.pipeline.inputs.folders import Listing, find_photos
from patchkin.pipeline.inputs.tags.advice import merges, worries
from patchkin.pipeline.inputs.tags.reading import read_tags
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary, edited_tags, photo_labels
from patchkin.pipeline.options import Options, chosen, remember
from patchkin.pipeline.reporting import Reporter, counted, some_of
from patchkin.pipeline.results import Ingested


def dry_run(storage: Storage, reporter: Reporter, photos: Path, tags: Path | None, options: Options) -> Ingested:
    """Say what `ingest` would do. Nothing is written."""
    known = Known({}, [], FeatureCache(storage.root), Vocabulary({}, chosen(Settings(), options)), False)
    if storage.exists:
        with storage.reading() as reader:
            remember(reader, options)
            known = _known(reader)
    return _look(find_photos(photos), tags, options, known, reporter, thorough=True)[1]


def ingest(
    storage: Storage, reporter: Reporter, photos: Path, tags: Path | None, options: Options, *, fill_graph: bool = True
) -> Ingested:
    """Training brings the graph up to date, so `fill_graph` is wasted if that follows."""
    listing = find_photos(photos)
    with writing(storage, create=True) as writer:
        earlier_labels, lost = photo_labels(writer), not restore_tables(writer)  # under the old rules and store
        earlier_settings = writer.settings
        remember(writer, options)
        renamed = follow_merges(writer, earlier_settings)
        writer.check_store()
        seen, expected = _look(listing, tags, options, known := _known(writer), reporter, thorough=False)
        if tags:
            writer.state.note_tag_file()

        sources = seen.placement.sources
        switched = choose_cache(writer, {f.digest: sources[f.source] / f.path for f in reconcile(seen)[0]}, reporter)
        encoded = _encode_what_is_lacking(writer, seen, options.get("scheduler"), reporter, switched=switched)

        files, report = reconcile(seen)
        if not files:
            raise InputError(f"None of the photos in {photos} can be used.")
        report.unmatched, report.warnings, report.encoded = expected.unmatched, expected.warnings, len(encoded)
        report.tags = {path: labels for path, labels in expected.tags.items() if path not in report.skipped}
        again = [] if switched or lost else [photo for photo in writer.photos() if photo.digest in encoded]
        redrawn = with_other_regions(writer, again) | _record_resaved(writer, seen.resaved, files)
        report.batch = _record(writer, sources, files)
        publish_photos(
            writer,
            earlier_labels,
            reporter,
            afresh=switched or lost,
            redrawn=redrawn,
            renamed=renamed,
            fill_graph=fill_graph,
        )
        storage.ledger.pass_on(seen.resaved)
        unused = {file.digest for file in known.files} - {file.digest for file in files}
        writer.after_commit += [partial(writer.cache.discard, unused), writer.cache.discard_other_presets]
    return report


def _known(reader: Reader) -> Known:
    return Known(reader.sources(), reader.files(), reader.cache, Vocabulary.of(reader), reader.state.tags_from_files)


def _look(
    listing: Listing, tag_file: Path | None, layout: Options, known: Known, reporter: Reporter, *, thorough: bool
) -> tuple[Survey, Ingested]:
    """The quick first half: read the folder and the tags, and say what was understood."""
    vocabulary = known.vocabulary
    tags = read_tags(tag_file, listing, layout, reporter, known.sources.values()) if tag_file else None
    if tags:
        vocabulary.extend(tag for written in tags.by_path.values() for tag in written)  # refuses too many, early
    seen = survey(listing, known, reporter, thorough=thorough)
    seen = with_file_tags(seen, tags, known, reporter) if tags else with_folder_tags(seen, known, reporter)
    files, report = reconcile(seen)
    vocabulary.extend(tag for file in files for tag in file.tags or ())

    scanned = {(file.source, file.path) for file in seen.found}
    report.unmatched = tags.unmatched if tags else []
    report.tags = {
        file.path: sorted(vocabulary.names[value] for value in vocabulary.values(own))
        for file in files
        if (own := edited_tags(file)) is not None and (file.source, file.path) in scanned
    }
    report.warnings = list(_warnings(files, report, vocabulary))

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
    return seen, report


def _warnings(files: list[FileRecord], report: Ingested, vocabulary: Vocabulary) -> Iterator[str]:
    """About the whole collection as it will be."""
    if report.missing:
        yield (
            f"No longer in the folder, but kept: {some_of(report.missing)}. `patchkin remove --missing` takes them out."
        )
    for label, spellings in merges((tag for file in files for tag in file.tags or ()), vocabulary).items():
        yield f"Merged {some_of([repr(spelling) for spelling in spellings])} into {label!r}."
    labels = vocabulary.photo_labels(files)
    if labels and (untagged := [file.path for file in files if file.digest not in labels]):
        yield f"Untagged, so their labels will be predicted: {some_of(untagged)}."
    yield from worries(labels, vocabulary.names)


def _encode_what_is_lacking(
    writer: Writer, seen: Survey, scheduler: str | None, reporter: Reporter, *, switched: bool
) -> set[str]:
    """Returns the digests of the photos that it encoded."""
    sources, (files, report) = seen.placement.sources, reconcile(seen)
    # A photo whose name another has taken is still known by that name, until this ingest is done.
    paths = set(report.missing)
    missing = {file.digest for file in files if file.source == seen.placement.source and file.path in paths}
    files = [file for file in files if file.digest not in missing]
    files += [file for file in seen.placement.files if file.digest in missing]
    lacking = lacking_photos(writer.cache, [(file.digest, sources[file.source] / file.path) for file in files])
    if switched:
        reporter.warn(f"The regions or features change, so {counted(len(lacking), 'photo')} must be encoded again.")
    failed = encode_photos(writer, lacking, scheduler, reporter)

    for file in seen.placement.files:
        if file.digest in failed:
            raise cannot_encode_again(lacking[file.digest], failed[file.digest])
    late = {file.path: failed[file.digest] for file in seen.found if file.digest in failed}
    reporter.skipped(late)
    seen.skipped.update(late)
    return lacking.keys() - failed.keys()


def _record_resaved(writer: Writer, resaved: Mapping[str, str], files: list[FileRecord]) -> set[int]:
    """A picture that was saved again keeps its id, and so its fixes, unless a copy still has it. Returns those ids."""
    kept, ids = {file.digest for file in files}, {photo.digest: photo.id for photo in writer.photos()}
    successors = {ids[old]: new for new, old in resaved.items() if new in kept and old not in kept}
    for photo, digest in successors.items():
        writer.update_photo(photo, digest, *Encoded.read(writer.cache, digest, "size").size)
    return set(successors)


def _record(writer: Writer, sources: dict[str, Path], files: list[FileRecord]) -> int | None:
    """Enter the files, and give new photos and labels their numbers. Returns the new photos' batch."""
    for value, name in Vocabulary.of(writer).extend(tag for file in files for tag in file.tags or ()).items():
        writer.add_label(value, name)

    known = {photo.digest for photo in writer.photos()}
    new = [digest for digest in dict.fromkeys(file.digest for file in files) if digest not in known]
    batch = writer.state.new_batch() if new else None
    for digest in new:
        writer.add_photo(digest, *Encoded.read(writer.cache, digest, "size").size)
    writer.replace_files(sources, files)
    return batch
