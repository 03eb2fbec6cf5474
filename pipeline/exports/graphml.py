"""The graph as GraphML, for Gephi, Cytoscape or networkx. It is written row by row, as it may have millions."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import pandas as pd

from patchkin.graphstore import schema
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.exports.selection import check_batch
from patchkin.pipeline.reporting import Reporter

_TYPES = {int: "long", float: "double", str: "string", bool: "boolean"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def export_graphml(storage: Storage, out: Path, batch: int | None, reporter: Reporter) -> None:
    with storage.reading() as reader:
        tables = {table: reader.generation[table] for table in schema.TABLES}
    check_batch(batch, set(tables[schema.IMAGE].batch))
    if batch is not None:
        _keep_batch(tables, batch)
    with reporter.stage("Exporting"), out.open("w", encoding="utf-8") as file:
        file.writelines(_lines(tables))


def _keep_batch(tables: dict[schema.Table, pd.DataFrame], batch: int) -> None:
    """The batch's photos, their regions and those regions' communities, all labels, and the edges among them."""
    images, regions, members, communities = (
        tables[t] for t in (schema.IMAGE, schema.REGION, schema.MEMBER_OF, schema.COMMUNITY)
    )
    tables[schema.IMAGE] = images = images[images.batch == batch]
    tables[schema.REGION] = regions = regions[(regions.id // schema.REGIONS_PER_PHOTO).isin(images.id)]
    tables[schema.COMMUNITY] = communities[communities.id.isin(members.target[members.source.isin(regions.id)])]
    for edges in schema.EDGES:
        rows, sources, targets = (
            tables[edges],
            tables[edges.source][edges.source.key],
            tables[edges.target][edges.target.key],
        )
        tables[edges] = rows[rows.source.isin(sources) & rows.target.isin(targets)]


def _lines(tables: Mapping[schema.Table, pd.DataFrame]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    of_nodes = {name: kind for nodes in schema.NODES for name, kind in nodes.columns.items()}
    of_edges = {name: kind for edges in schema.EDGES for name, kind in edges.properties.items()}
    for owner, properties in (("node", of_nodes), ("edge", of_edges)):
        for name, kind in {"kind": str, **properties}.items():
            yield f'<key id="{owner}.{name}" for="{owner}" attr.name="{name}" attr.type="{_TYPES[kind]}"/>\n'
    yield '<graph edgedefault="directed">\n'
    for nodes in schema.NODES:
        for row in tables[nodes].itertuples(index=False, name=None):
            data = _data("node", nodes.name, nodes.columns, row)
            yield f'<node id="{nodes.name}:{row[0]}">{data}</node>\n'
    for edges in schema.EDGES:
        for row in tables[edges].itertuples(index=False, name=None):
            data = _data("edge", edges.name, edges.properties, row[2:])
            yield f'<edge source="{edges.source.name}:{row[0]}" target="{edges.target.name}:{row[1]}">{data}</edge>\n'
    yield "</graph>\n</graphml>\n"


def _data(owner: str, table: str, columns: Mapping[str, type], row: tuple[Any, ...]) -> str:
    data = f'<data key="{owner}.kind">{table}</data>'
    for (name, kind), value in zip(columns.items(), row, strict=True):
        if not pd.isna(value):
            text = escape(_NOT_XML.sub("\ufffd", value)) if kind is str else str(kind(value)).lower()
            data += f'<data key="{owner}.{name}">{text}</data>'
    return data
