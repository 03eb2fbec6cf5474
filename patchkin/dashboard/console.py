"""The Cypher console. Images, regions and communities in its answers appear as pictures."""

import time
from typing import Any, NamedTuple

from flask import Blueprint, render_template, request

from patchkin.dashboard.site import site
from patchkin.errors import InputError, QueryError
from patchkin.queries.named import named_queries
from patchkin.values import cell_text, plain_rows, query_parameters

routes = Blueprint("console", __name__)

MAX_ROWS = 200
SECONDS = 10
MAX_PICTURES_IN_CELL = 24
MAX_CHARACTERS_IN_CELL = 2_000
KINDS = ("image", "region", "community")
EXAMPLE = """MATCH (photo:Image)-[:HAS_REGION]->(region:Region)
WHERE region.label <> 'background'
RETURN photo, region, region.confidence AS confidence
ORDER BY confidence, region.id
LIMIT 12"""


class Cell(NamedTuple):
    text: str
    pictures: list[tuple[str, int]]
    """The kind and id of each."""


@routes.route("/cypher", methods=["GET", "POST"])
def cypher() -> tuple[str, int]:
    question, parameters = request.form.get("question", EXAMPLE), request.form.get("parameters", "")
    shown: dict[str, Any] = {}
    if request.method == "POST":
        try:
            shown = _answer(question, parameters)
        except (InputError, QueryError) as error:
            shown = {"error": str(error)}
    page = render_template("cypher.html", question=question, parameters=parameters, named=named_queries(), **shown)
    return page, 400 if "error" in shown else 200


def _answer(question: str, parameters: str) -> dict[str, Any]:
    started, lines = time.perf_counter(), [line.strip() for line in parameters.splitlines() if line.strip()]
    values = query_parameters(question, lines)
    answer = site().workspace.query(question, values, seconds=SECONDS, max_rows=MAX_ROWS + 1)
    columns = list(answer.columns)
    return {
        "columns": columns,
        "rows": [list(map(_cell, columns, row, strict=True)) for row in plain_rows(answer.head(MAX_ROWS))],
        "cut": len(answer) > MAX_ROWS,
        "seconds": time.perf_counter() - started,
    }


def _cell(column: str, value: Any) -> Cell:
    pictures, text = _pictures(column, value), cell_text(value)
    if len(pictures) > MAX_PICTURES_IN_CELL:
        return Cell(f"and {len(pictures) - MAX_PICTURES_IN_CELL:,} more", pictures[:MAX_PICTURES_IN_CELL])
    if pictures:
        return Cell(str(value.get("path") or value.get("label") or "") if isinstance(value, dict) else "", pictures)
    return Cell(text[:MAX_CHARACTERS_IN_CELL] + "…" * (len(text) > MAX_CHARACTERS_IN_CELL), [])


def _pictures(column: str, value: Any) -> list[tuple[str, int]]:
    """Nodes, also within lists and paths, and the ids in a column that is named after a kind of node."""
    match value:
        case {"_label": str(kind), "id": int(number)} if kind.lower() in KINDS and number >= 0:
            return [(kind.lower(), number)]
        case {"nodes": list(items)} | list(items):
            return [picture for item in items for picture in _pictures(column, item)]
        case int(number) if column.lower() in KINDS and number >= 0:
            return [(column.lower(), int(number))]
    return []
