"""Answering users' questions about the graph."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from graphstore.errors import QueryError
from graphstore.storage import Storage
from graphstore.user_cypher import admit
from queries import statement
from queries.named import named_queries

if TYPE_CHECKING:
    import networkx as nx


def ask(
    storage: Storage, question: str, parameters: Mapping[str, Any], seconds: float, max_rows: int | None = None
) -> pd.DataFrame:
    """`question` is Cypher, or the name of one of the queries for exploring."""
    if named := named_queries().get(question.strip().replace("_", "-")):
        try:
            values = named.bind(parameters)
        except ValueError as error:
            raise QueryError(str(error)) from error
        return storage.consult(lambda graph: graph.read(named.cypher, values), either_store=True)[:max_rows]
    if len(question.split()) == 1 and "(" not in question:
        raise QueryError(f"There is no named query {question!r}; `patchkin query --list` shows them.")
    query = admit(question, seconds, max_rows)
    return storage.consult(lambda graph: graph.ask(query, parameters))


def region_graph(storage: Storage, image: int) -> "nx.Graph[int]":
    graph = _network(storage, "region", {"image": int(image)})
    if not graph:
        raise QueryError(f"There is no Image with the id {image}.")
    return graph


def community_graph(storage: Storage) -> "nx.Graph[int]":
    return _network(storage, "community", {})


def _network(storage: Storage, name: str, parameters: Mapping[str, Any]) -> "nx.Graph[int]":
    import networkx as nx

    nodes, edges = storage.consult(
        lambda graph: [graph.read(statement(f"networks/{name}_{part}"), parameters) for part in ("nodes", "edges")]
    )
    network = nx.from_pandas_edgelist(edges, edge_attr=list(edges.columns[2:]) or None)
    network.add_nodes_from(
        (node["id"], {key: value for key, value in node.items() if key != "_label"}) for node in nodes.node
    )
    return network
