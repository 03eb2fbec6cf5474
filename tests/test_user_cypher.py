import pytest

from graphstore.user_cypher import admit
from patchkin import QueryError


@pytest.mark.parametrize(
    "cypher",
    [
        "CREATE (:Image)",
        "MATCH (n) DETACH DELETE n",
        "match (n) set n.x = 1 return n",
        "MATCH (n) /* harmless */ MERGE (m:X) RETURN m",
        "LOAD FROM 'notes.csv' RETURN *",
        "WITH 1 AS x LOAD CSV FROM 'file:///notes.csv' AS row RETURN row",
        "MATCH (n) WHERE n.id = 1LOAD FROM 'notes.csv' RETURN *",
        "MATCH (n) // a comment\rCALL db.labels() YIELD label RETURN label",
        "COPY (MATCH (n) RETURN n) TO 'out.csv'",
        "CHECKPOINT",
        "RETURN 1; EXPORT DATABASE 'there'",
        "RETURN some.plugin.function('x')",
        "RETURN `some`.`function` ('x')",
        "RETURN `some.function`('x')",
        r"WITH 'a\u0027 AS x CALL db.labels() YIELD label RETURN label //' AS x RETURN x",
        "RETURN 'never closed",
        "",
    ],
)
def test_anything_but_reading_is_refused(cypher):
    with pytest.raises(QueryError):
        admit(cypher, seconds=1)


@pytest.mark.parametrize(
    "cypher",
    [
        "MATCH (l:Label {name: 'set; delete // x'}) RETURN l.name AS `call`",
        "MATCH (n:Load)-[*1..2]->(m) WHERE n.set = $create RETURN {merge: 1.5e-3}",
        "UNWIND [1, 2] AS größe RETURN größe",
    ],
)
def test_keywords_in_text_and_names_are_only_text(cypher):
    assert admit(cypher + " ;\n", seconds=1).cypher == cypher
