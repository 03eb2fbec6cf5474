"""Tagged photos in, pixel masks out, with the reasoning kept as a graph."""

from patchkin.errors import InputError, ModelError, PatchkinError, QueryError, StoreError, WorkspaceError
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.results import (
    Changes,
    ClassScore,
    Evaluation,
    Fix,
    Health,
    Ingested,
    LabelHealth,
    Renamed,
    Status,
    Tagged,
    Written,
)
from patchkin.workspace import Workspace

__all__ = [
    "Changes",
    "ClassScore",
    "Evaluation",
    "Fix",
    "Health",
    "Ingested",
    "InputError",
    "LabelHealth",
    "ModelError",
    "PatchkinError",
    "QueryError",
    "Renamed",
    "Reporter",
    "Status",
    "StoreError",
    "Tagged",
    "Workspace",
    "WorkspaceError",
    "Written",
]
