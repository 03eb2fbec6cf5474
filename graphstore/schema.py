"""The graph's tables. Both stores, and the files that they are rebuilt from, follow these definitions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

REGIONS_PER_PHOTO = 1000
"""A region's id is its photo's id times this, plus its number within the photo."""


@dataclass(frozen=True, eq=False)
class Nodes:
    name: str
    columns: Mapping[str, type]
    """The first column is the key."""
    page: int
    """How wide a range of keys, with its edges, fits comfortably in one server transaction."""
    keys_per_photo: int = 0
    """For nodes that belong to a photo, its id is their key divided by this."""

    @property
    def key(self) -> str:
        return next(iter(self.columns))

    @property
    def keys(self) -> list[str]:
        return [self.key]

    @property
    def leading(self) -> Nodes:
        """The nodes whose key is the first column."""
        return self


@dataclass(frozen=True, eq=False)
class Edges:
    name: str
    source: Nodes
    target: Nodes
    properties: Mapping[str, type] = field(default_factory=dict)

    @property
    def columns(self) -> Mapping[str, type]:
        return {"source": int, "target": int, **self.properties}

    @property
    def keys(self) -> list[str]:
        return ["source", "target"]

    @property
    def leading(self) -> Nodes:
        return self.source


Table = Nodes | Edges

_LABELLED = {"label": str, "confidence": float}
_TRAINED = {"runner_up": str, "fixed": bool, "segment": int, "marked": float}
_PLACED = dict.fromkeys(("area", "x", "y", "left", "top", "right", "bottom"), float)

IMAGE_FINDINGS = {"background": float, "marked_area": float, "priority": float}
LABEL_HEALTH = {"marked_photos": int, "iou": float, "checked_on": str, "doubt": str}
"""Training fills in both."""

IMAGE = Nodes(
    "Image",
    {"id": int, "path": str, "width": int, "height": int, "batch": int, "tagged": bool, **IMAGE_FINDINGS},
    page=500,
    keys_per_photo=1,
)
REGION = Nodes(
    "Region",
    {"id": int, **_PLACED, **_LABELLED, **_TRAINED},
    page=100 * REGIONS_PER_PHOTO,
    keys_per_photo=REGIONS_PER_PHOTO,
)
COMMUNITY = Nodes("Community", {"id": int, "size": int, **_LABELLED, "priority": float}, page=200)
LABEL = Nodes("Label", {"value": int, "name": str, **LABEL_HEALTH}, page=100)

HAS_REGION = Edges("HAS_REGION", IMAGE, REGION)
TAGGED = Edges("TAGGED", IMAGE, LABEL)
SHOWS = Edges("SHOWS", IMAGE, LABEL, {"area": float, "pieces": int, "confidence": float, "regions": int})
ADJACENT_TO = Edges("ADJACENT_TO", REGION, REGION, {"homogeneity": float})
SIMILAR_TO = Edges("SIMILAR_TO", REGION, REGION, {"score": float})
MEMBER_OF = Edges("MEMBER_OF", REGION, COMMUNITY)
LINKED_TO = Edges("LINKED_TO", COMMUNITY, COMMUNITY, {"links": int})
CO_OCCURS_WITH = Edges("CO_OCCURS_WITH", LABEL, LABEL, {"cosine": float})
LABELED_AS = Edges("LABELED_AS", COMMUNITY, LABEL, {"initial": float, "score": float})

LEARNED_COLUMNS = [*_LABELLED, *_TRAINED]
"""Those of Region that training fills in."""

NODES = (IMAGE, LABEL, REGION, COMMUNITY)
EDGES = (HAS_REGION, TAGGED, SHOWS, ADJACENT_TO, SIMILAR_TO, MEMBER_OF, LINKED_TO, CO_OCCURS_WITH, LABELED_AS)
TABLES: tuple[Table, ...] = (*NODES, *EDGES)
"""In an order in which they can be loaded."""


def describe(table: Table) -> tuple[str, dict[str, str]]:
    """Whether a table holds "nodes" or "edges", and the names that a statement about any such table is given."""
    values = [f"item.{name}" for name in (table.properties if isinstance(table, Edges) else table.columns)]
    if isinstance(table, Nodes):
        return "nodes", {"table": table.name, "key": table.key, "values": ", ".join(values)}
    source, target = table.source, table.target
    names = {"source": source.name, "source_key": source.key, "target": target.name, "target_key": target.key}
    values = [f"source.{source.key}", f"target.{target.key}", *values]
    return "edges", {"table": table.name, **names, "values": ", ".join(values)}
