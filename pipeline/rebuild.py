"""Making again whatever patchkin derived and has since been lost or damaged: features, tables and the model."""

from patchkin.errors import DamagedError
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.encode.cache import cannot_encode_again, choose_encoding, encode_photos, lacking_photos
from patchkin.pipeline.ingest.tables import publish_photos, with_other_regions
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.learn.model import MODEL_FILE, Model
from patchkin.pipeline.learn.stage import TrainOptions, train
from patchkin.pipeline.recipes import recipe_of
from patchkin.pipeline.reporting import Reporter


def rebuild(storage: Storage, reporter: Reporter) -> None:
    """Check every derived file in one pass. What is intact stays as it is, and so do the communities if they can."""
    with storage.writing() as catalogue:
        settings = catalogue.settings
        trained, encoding = settings.trained, settings.encoding
        storage.features(encoding).discard_damaged()
        restore_features(storage, catalogue, reporter)
        redrawn = not storage.restore_tables(settings, thorough=True) or settings.encoding != encoding
        redone = set() if redrawn else with_other_regions(storage, settings, catalogue.photos())
        if redrawn or redone:
            labels = Vocabulary(catalogue.labels(), settings).photo_labels(catalogue.files())
            publish_photos(storage, catalogue, labels, reporter, redrawn=redrawn, redone=redone)
        retrain = trained and (redrawn or bool(redone) or not _has_model(storage, catalogue))
        settings.up_to_date &= not retrain
    if retrain:
        train(storage, TrainOptions(), reporter)


def restore_features(storage: Storage, catalogue: Catalogue, reporter: Reporter) -> None:
    """Encode the workspace's photos that are not in the cache."""
    settings, sources = catalogue.settings, catalogue.sources()
    files = [(file.digest, sources[file.source] / file.path) for file in catalogue.files()]
    if not files:
        return
    settings.encoding = choose_encoding(storage, settings, recipe_of(settings), dict(files), reporter)
    lacking = lacking_photos(cache := storage.features(settings.encoding), files)
    for digest, reason in encode_photos(lacking, settings, cache, None, reporter).items():
        raise cannot_encode_again(lacking[digest], reason)


def _has_model(storage: Storage, catalogue: Catalogue) -> bool:
    try:
        Model.load(storage.folder(catalogue.settings) / MODEL_FILE)
    except DamagedError:
        return False
    return True
