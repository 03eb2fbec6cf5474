"""Making again whatever patchkin derived and has since been lost or damaged: features, tables and the model."""

from pathlib import Path

from patchkin.errors import DamagedError
from patchkin.graphstore.workspace.repair import restore_tables
from patchkin.graphstore.workspace.storage import Storage
from patchkin.graphstore.workspace.writer import writing
from patchkin.pipeline.encode.cache import restore_features
from patchkin.pipeline.ingest.tables import publish_photos, with_other_regions
from patchkin.pipeline.inputs.tags.vocabulary import photo_labels
from patchkin.pipeline.learn.model import Model
from patchkin.pipeline.learn.stage import train
from patchkin.pipeline.reporting import Reporter


def rebuild(storage: Storage, reporter: Reporter, cause: DamagedError) -> None:
    """Check every derived file in one pass. What is intact stays as it is, and so do the communities if they can."""
    reporter.warn(f"{cause.path} is lost or damaged. Checking the workspace, and rebuilding what it lacks.")
    with writing(storage) as writer:
        trained = writer.state.trained
        writer.cache.discard_damaged()
        switched = restore_features(writer, reporter)
        afresh = not restore_tables(writer, thorough=True) or switched
        redrawn = set() if afresh else with_other_regions(writer, writer.photos())
        if afresh or redrawn:
            publish_photos(writer, photo_labels(writer), reporter, afresh=afresh, redrawn=redrawn)
        models = [writer.model_file, *map(writer.earlier_model_file, writer.state.earlier_models)]
        if retrain := trained and (afresh or redrawn or not all(map(_loads, models))):
            writer.state.outdate("it is lost, or what it was fitted to")
    if retrain:
        train(storage, reporter, {})


def _loads(model_file: Path) -> bool:
    try:
        Model.load(model_file)
    except DamagedError:
        return False
    return True
