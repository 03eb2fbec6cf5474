"""Users' Cypher: admitting only what reads the graph, and holding it to limits of time and memory.

Neither store's read-only mode is enough: both still read files or URLs, and Ladybug's also writes them.
The tokens here follow both stores' grammars. Where those differ, the text is rewritten or refused.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from sys import getsizeof
from typing import Any, NamedTuple

from patchkin.errors import QueryError

MAX_LENGTH = 100_000

# It is matched against the query's outline, in which every character of a name that is not ASCII is a z or a $.
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\r\n]*|/\*.*?\*/)
    | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | (?P<name>[a-z_][\w$]*|(?:`[^`]*`)+)
    | (?P<parameter>\$(?:[a-z_][\w$]*|(?:`[^`]*`)+|\d+(?![\w$])))
    | (?P<number>(?>0x(?:_?[\da-f]){1,16}|0o(?:_?[0-7]){1,22}
        |(?=\.?\d)(?:_?\d)*(?:\.\d(?:_?\d)*)?(?:e[-+]?\d+)?)(?![\w$]))
    | (?P<sign>\.\.|\$(?=\()|(?!/\*)[-+*/%^=<>!~&|.,:;(){}\[\]])""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE | re.ASCII,
)
_OPENING_CLAUSES = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN"}
# Every other clause that either grammar allows after one of those.
_OTHER_CLAUSES = {
    *("CALL", "LOAD", "USE", "SHOW", "TERMINATE", "FOREACH"),
    *("CREATE", "INSERT", "MERGE", "SET", "REMOVE", "DELETE", "DETACH"),
}

MAX_QUERY_MEGABYTES = 2_000
"""For the process in which the embedded store answers."""
MAX_ANSWER_MEGABYTES = 500


class _Token(NamedTuple):
    kind: str
    text: str


@dataclass(frozen=True)
class UserQuery:
    cypher: str
    plain_numbers: str
    """The same with 0x1F as 31 and 1e+3 as 1e3, which is all that Ladybug reads."""
    parameters: frozenset[str]
    limits_midway: bool
    """Whether more clauses follow a LIMIT or a SKIP."""
    seconds: float
    max_rows: int | None

    def too_slow(self) -> QueryError:
        return QueryError(f"The query was stopped at its time limit of {self.seconds:g} seconds.")


def admit(cypher: str, seconds: float, max_rows: int | None = None) -> UserQuery:
    """The query with its comments blanked, if it is one statement made of reading clauses."""
    if len(cypher) > MAX_LENGTH:
        raise QueryError(f"A query may have {MAX_LENGTH:,} characters at most.")
    if not seconds > 0:
        raise QueryError("A query's time limit must be above zero.")
    tokens = list(_tokens(cypher))
    while tokens and (tokens[-1].kind == "space" or tokens[-1].text == ";"):
        tokens.pop()
    keywords = _keywords([text.upper() for kind, text in tokens if kind != "space"])
    if refused := _OTHER_CLAUSES.intersection(keywords):
        raise QueryError(
            f"{min(refused)} is not allowed: a query only reads the graph. As a name, put it in backticks."
        )
    first_limit = next((at for at, word in enumerate(keywords) if word in ("LIMIT", "SKIP")), len(keywords))
    return UserQuery(
        "".join(text for _, text in tokens),
        "".join(_plain_number(text) if kind == "number" else text for kind, text in tokens),
        frozenset(_unquoted(text[1:]) for kind, text in tokens if kind == "parameter"),
        "RETURN" in keywords[first_limit:],
        seconds,
        max_rows,
    )


def _keywords(code: list[str]) -> list[str]:
    """The tokens that stand where a clause could start."""
    if not code or code[0] not in _OPENING_CLAUSES:
        raise QueryError("A query starts with MATCH, OPTIONAL MATCH, WITH, UNWIND or RETURN, and only reads the graph.")
    if ";" in code:
        raise QueryError("Give one statement at a time.")
    keywords = []
    for before, token, after in zip(["", *code], code, [*code[1:], ""], strict=False):
        if after == "(" and (before == "." or (token[0] == "`" and "." in token)):
            raise QueryError("Functions with a dot in their name are not allowed: plug-ins can reach beyond the graph.")
        if before not in (".", ":") and after != ":":  # else it names a property, label or key
            keywords.append(token)
    return keywords


def _tokens(cypher: str) -> Iterator[_Token]:
    # Neo4j expands these before it looks for quotes, so one could end a string where we see none.
    if re.search(r"\\u", cypher.replace("\\\\", "")):
        raise QueryError(r"\u escapes are not allowed; type the character, or pass the text as a parameter.")
    outline, position = "".join(map(_stand_in, cypher)), 0
    while position < len(cypher):
        if not (match := _TOKEN.match(outline, position)):
            line = cypher.count("\n", 0, position) + 1
            raise QueryError(f"The query is not valid Cypher at line {line}, from {cypher[position:][:20]!r} on.")
        kind, text, position = str(match.lastgroup), cypher[position : match.end()], match.end()
        # The grammars differ on what is a space and where a comment ends. Errors keep their line and column.
        yield _Token(kind, re.sub(r"[^\n]", " ", text) if kind == "space" else text)


def _stand_in(character: str) -> str:
    """The ASCII character that plays the same part. Both grammars let a currency sign continue a name."""
    if character.isascii():
        return character
    if f"a{character}".isidentifier():
        return "z"
    return {"Sc": "$", "Zs": " ", "Zl": " ", "Zp": " "}.get(unicodedata.category(character), "?")


def _plain_number(text: str) -> str:
    return str(int(text, 0)) if text[:2].lower() in ("0x", "0o") else text.replace("_", "").replace("+", "")


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name[0] == "`" else name


def out_of_memory(limit: str) -> QueryError:
    return QueryError(f"The query was stopped at {limit}; narrow it, return fewer properties, or add a LIMIT.")


def within_limit(rows: Iterable[list[Any]]) -> list[list[Any]]:
    """Collect an answer's rows, unless they outgrow the limit."""
    kept, size = [], 0
    for row in rows:
        size += _size(row)
        if size > MAX_ANSWER_MEGABYTES * 10**6:
            raise out_of_memory(f"the memory limit of {MAX_ANSWER_MEGABYTES} MB for an answer")
        kept.append(row)
    return kept


def _size(value: Any) -> int:
    if isinstance(value, dict):
        return getsizeof(value) + sum(map(getsizeof, value)) + sum(map(_size, value.values()))
    return getsizeof(value) + (sum(map(_size, value)) if isinstance(value, list) else 0)
