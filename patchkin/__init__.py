"""Tagged photos in, pixel masks out, with the reasoning kept as a graph."""

from graphstore.errors import InputError, ModelError, PatchkinError, QueryError, StoreError, WorkspaceError
from patchkin.workspace import Workspace
from pipeline.reporting import Reporter
from pipeline.results import Changes, ClassScore, Evaluation, Fix, Ingested, Status, Written

__all__ = [
    "Changes",
    "ClassScore",
    "Evaluation",
    "Fix",
    "Ingested",
    "InputError",
    "ModelError",
    "PatchkinError",
    "QueryError",
    "Reporter",
    "Status",
    "StoreError",
    "Workspace",
    "WorkspaceError",
    "Written",
]
