"""How far each label's masks can be trusted."""

from patchkin.graphstore.schema import IMAGE, LABEL
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.results import Health, LabelHealth


def health(storage: Storage) -> Health:
    """As the last training found it. It needs no database server."""
    with storage.reading() as reader:
        reader.require_model()
        labels, photos = reader.generation[LABEL].sort_values("name"), reader.generation[IMAGE]
    labels = labels.fillna({"marked_photos": 0}).astype({"marked_photos": int}).drop(columns="value")
    rows = labels.astype(object).where(labels.notna(), None).to_numpy().tolist()
    worth = photos[photos.priority > 0].nlargest(1, "priority").path
    return Health([LabelHealth(*row) for row in rows], next(iter(worth), None))
