import re
from contextlib import closing, suppress

import ladybug
import neo4j
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from patchkin import QueryError
from patchkin.graphstore.engines.user_cypher import admit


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
        "WITH 1 AS a$ LOAD FROM 'notes.csv' RETURN *",
        "WITH 1 AS a€ CALL show_tables() RETURN *",
        "WITH 1 AS a WHERE a = $1CALL show_tables() RETURN *",
        "WITH 1 AS a WHERE a = 0xDELETE a",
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
        "WITH 1e+0 AS a$, 0x1F AS मूल्य, 1_000 AS `a``b` RETURN *",
    ],
)
def test_keywords_in_text_and_names_are_only_text(cypher):
    assert admit(cypher + " ;\n", seconds=1).cypher == cypher


GAPS = st.sampled_from(
    ["", " ", " ", " ", "\n", "\r", "\x1c", "\x85", "\xa0", "\u180e", "\u2028", "/**/", "/***/", "//\r", "//\u2028"]
)
NAMES = st.lists(st.sampled_from(["a", "a", "é", "_", "$", "€", "²", "\u0301", "1", "`", "``", ".", ":"]), max_size=2)
VALUES = st.lists(
    st.sampled_from(["1", "0", "0x", "e", "+", ".", "_", "F", "$", "$p", "'", "'", "''", '"', "\\", "\\'", "/*", "*/"]),
    min_size=1,
    max_size=3,
)
OPENINGS = st.one_of(
    NAMES.map(lambda name: f"WITH 1 AS a{''.join(name)}"),
    VALUES.map(lambda value: f"UNWIND [1] AS a WITH a WHERE a <> {''.join(value)}"),
)
ENDINGS = st.sampled_from(["", "", " //'", ' //"', " //`", " //*/"])
HARMLESS = "WITH 2 AS b"


@pytest.fixture(params=["embedded", "neo4j"])
def parser(request, tmp_path):
    """Clauses that do more than read the graph, and a function that gives a store's plan for a query, if it has one."""
    if request.param == "embedded":
        (notes := tmp_path / "notes.csv").write_text("secret\n1\n")
        with closing(ladybug.Database(":memory:", buffer_pool_size=2**26, max_db_size=2**28)) as database:
            connection = ladybug.Connection(database)
            connection.execute("CREATE NODE TABLE X (id INT64 PRIMARY KEY)")

            def plan(cypher):
                with suppress(RuntimeError):
                    return str(connection.execute(f"EXPLAIN {cypher}").get_all())

            yield [f"LOAD FROM '{notes}'", "CALL show_tables()", "CREATE (:X {id: 1})"], plan
        return
    server = request.getfixturevalue("server")
    with (
        neo4j.GraphDatabase.driver(server.address, auth=("neo4j", server.password)) as driver,
        driver.session() as session,
    ):

        def plan(cypher):
            with suppress(neo4j.exceptions.ClientError):
                return str(session.run(f"EXPLAIN {cypher}").consume().plan)

        yield ["LOAD CSV FROM 'file:///notes.csv' AS row", "CALL db.labels() YIELD label", "CREATE (:X)"], plan


def test_the_guard_agrees_with_the_real_parsers(parser):
    clauses, plan = parser
    beyond_reading = re.compile("READ_CSV|SHOW_TABLES|INSERT|LoadCSV|ProcedureCall|'Create@")
    assert all(beyond_reading.search(plan(f"WITH 1 AS a {clause} RETURN 1")) for clause in clauses)

    @settings(max_examples=400)
    @given(OPENINGS, GAPS, st.sampled_from([*clauses, HARMLESS]), ENDINGS)
    @example("WITH 1 AS a$", " ", clauses[0], "")
    def check(opening, gap, clause, ending):
        cypher = f"{opening}{gap}{clause} RETURN 1{ending}"
        try:
            query = admit(cypher, seconds=1)
        except QueryError:
            # Glued to a number or parted by a rare space, a harmless clause may be refused too.
            assert not (clause == HARMLESS and gap == " " and "\\" not in cypher and plan(cypher))
        else:
            assert not any(beyond_reading.search(plan(text) or "") for text in {query.cypher, query.plain_numbers})

    check()


@pytest.fixture
def query(project, store):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(3, 28)])
    project.ingest(store=store)
    return project.workspace.query


def test_numbers_parameters_and_errors_are_the_same_on_both_stores(query):
    assert query("RETURN 1e+0 AS a, 0x1F AS b, 1_000 AS c, 0o17 AS d").to_numpy().tolist() == [[1, 31, 1000, 15]]
    assert query("RETURN $größe AS a, '$c' AS b // $d", {"größe": 1, "spare": 2}).to_numpy().tolist() == [[1, "$c"]]
    with pytest.raises(QueryError, match=r"needs a value for \$path"):
        query("MATCH (i:Image {path: $path}) RETURN i.id", {"Path": "scene-00.jpg"})
    with pytest.raises(QueryError, match=r"(?i)(?=.*line 4, column 3)(?=.*invalid input 'RETRUN)") as error:
        query("/* two\nlines */ MATCH (i:Image)\nWHERE i.id > 1\n  RETRUN i.id")
    assert "\n" not in str(error.value)


def test_a_parameter_is_never_pasted_into_the_query(trained):
    value = '" AS a CALL show_tables() RETURN name, "'
    assert trained.query('WITH "to_json($x)" AS b RETURN b, $x AS x', {"x": value}).b.tolist() == ["to_json($x)"]


def test_an_answer_that_outgrows_the_memory_limit_is_stopped(query):
    with pytest.raises(QueryError, match="memory limit of 500 MB"):
        query("UNWIND range(1, 6000) AS n RETURN $text AS text", {"text": "x" * 100_000})


def test_a_query_that_outgrows_the_embedded_stores_memory_is_stopped(trained):
    with pytest.raises(QueryError, match="memory limit"):
        trained.query("MATCH (a:Region), (b:Region) RETURN a, b")


def test_the_stores_process_is_watched_for_memory_that_ladybug_does_not_count(trained, monkeypatch):
    monkeypatch.setattr("patchkin.graphstore.engines.embedded.MAX_QUERY_MEGABYTES", 150)
    with pytest.raises(QueryError, match="memory limit"):
        trained.query("RETURN range(1, 3000000) AS numbers")
