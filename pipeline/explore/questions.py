"""Answering users' questions about the graph."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from patchkin.errors import NotFoundError, QueryError
from patchkin.graphstore.engines.graph import Graph
from patchkin.graphstore.engines.user_cypher import admit
from patchkin.graphstore.schema import COMMUNITY, IMAGE, REGION
from patchkin.graphstore.workspace.consulting import consult
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND, Vocabulary
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.reporting import some_of
from patchkin.queries import statement
from patchkin.queries.named import named_queries

if TYPE_CHECKING:
    import networkx as nx

LABEL_PARAMETERS = ("label", "tag")
ID_PARAMETERS = {"image": IMAGE, "region": REGION, "community": COMMUNITY}


def ask(
    storage: Storage, question: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None = None
) -> pd.DataFrame:
    """`question` is Cypher, or the name of one of the queries for exploring."""
    if named := named_queries().get(question.strip().replace("_", "-")):
        try:
            values = named.bind(parameters)
        except ValueError as error:
            raise QueryError(str(error)) from error
        return _ask_named(storage, named.cypher, values)[:max_rows]
    if len(question.split()) == 1 and "(" not in question:
        raise QueryError(f"There is no named query {question!r}; `patchkin query --list` shows them.")
    query = admit(question, seconds, max_rows)
    if lacking := sorted(query.parameters - parameters.keys()):  # Ladybug would take it for null
        raise QueryError(f"The query needs a value for {some_of([f'${name}' for name in lacking])}.")
    return consult(storage, lambda graph: graph.ask(query, {name: parameters[name] for name in query.parameters}))


def _ask_named(storage: Storage, cypher: str, values: dict[str, Any]) -> pd.DataFrame:
    """A name or id that means nothing is an error, so that an empty answer can be believed."""
    values |= {name: _label_name(storage, values[name]) for name in LABEL_PARAMETERS if values.get(name)}

    def answer(graph: Graph) -> pd.DataFrame:
        rows = graph.read(cypher, values)
        for name in ID_PARAMETERS.keys() & values.keys() if rows.empty else ():
            if graph.read(statement("lookups/node", table=ID_PARAMETERS[name].name), {"id": values[name]}).empty:
                raise NotFoundError(f"There is no {name} with the id {values[name]}.")
        return rows

    return consult(storage, answer, either_store=True)


def _label_name(storage: Storage, tag: str) -> str:
    with storage.reading() as catalogue:
        vocabulary = Vocabulary.of(catalogue)
    if folded(tag) == BACKGROUND:
        return BACKGROUND
    if not (values := vocabulary.values([tag])):
        names = sorted(name for value, name in vocabulary.names.items() if value in vocabulary.values([name]))
        raise NotFoundError(f"There is no label {tag!r}; choose from {some_of(names, 30)}.")
    return vocabulary.names[values.pop()]


def region_graph(storage: Storage, image: int) -> nx.Graph[int]:
    graph = _network(storage, "region", {"image": int(image)})
    if not graph:
        raise QueryError(f"There is no Image with the id {image}.")
    return graph


def community_graph(storage: Storage) -> nx.Graph[int]:
    return _network(storage, "community", {})


def _network(storage: Storage, name: str, parameters: Mapping[str, Any]) -> nx.Graph[int]:
    import networkx as nx

    nodes, edges = consult(
        storage,
        lambda graph: [graph.read(statement(f"networks/{name}_{part}"), parameters) for part in ("nodes", "edges")],
    )
    network = nx.from_pandas_edgelist(edges, edge_attr=list(edges.columns[2:]) or None)
    network.add_nodes_from(
        (node["id"], {key: value for key, value in node.items() if key != "_label"}) for node in nodes.node
    )
    return network
