"""Every Cypher statement, one a file.

`training` and `explore` run on both stores. `embedded` and `neo4j` hold each store's way of loading a table.
"""

from functools import cache
from pathlib import Path
from string import Template

FOLDER = Path(__file__).parent


class _Statement(Template):
    delimiter = "@"  # Cypher has taken the dollar for its parameters


@cache
def statement(name: str, **identifiers: str) -> str:
    """The text of `name`.cypher, with each @placeholder replaced by names from the schema, never by a value."""
    return _Statement((FOLDER / f"{name}.cypher").read_text(encoding="utf-8")).substitute(identifiers)
