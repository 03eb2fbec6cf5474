"""Admitting only Cypher that reads the graph.

Neither store's read-only mode is enough: both still read files or URLs, and Ladybug's also writes them.
"""

import re
from dataclasses import dataclass

from graphstore.errors import QueryError

MAX_LENGTH = 100_000

_TOKEN = re.compile(
    r"""(?P<comment>//[^\r\n]*|/\*.*?\*/)
    | (?P<space>\s+)
    | (?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")
    | (?P<quoted>`[^`]*`)
    | (?P<number>\d+(?:\.\d+)?(?:[eE]-?\d+)?(?![\w]))
    | (?P<word>[^\W\d]\w*)
    | (?P<sign>\.\.|(?!/\*)[-+*/%^=<>!~&|.,:;$(){}\[\]])""",
    re.VERBOSE | re.DOTALL,
)
_OPENING_CLAUSES = {"MATCH", "OPTIONAL", "WITH", "UNWIND", "RETURN"}
# Every other clause that either grammar allows after one of those.
_OTHER_CLAUSES = {
    *("CALL", "LOAD", "USE", "SHOW", "TERMINATE", "FOREACH"),
    *("CREATE", "INSERT", "MERGE", "SET", "REMOVE", "DELETE", "DETACH"),
}


@dataclass(frozen=True)
class UserQuery:
    cypher: str
    limits_midway: bool
    """Whether more clauses follow a LIMIT or a SKIP."""
    seconds: float
    max_rows: int | None

    def too_slow(self) -> QueryError:
        return QueryError(f"The query was stopped at its time limit of {self.seconds:g} seconds.")


def admit(cypher: str, seconds: float, max_rows: int | None = None) -> UserQuery:
    """The query without its comments, if it is one statement made of reading clauses."""
    if len(cypher) > MAX_LENGTH:
        raise QueryError(f"A query may have {MAX_LENGTH:,} characters at most.")
    if seconds <= 0:
        raise QueryError("A query's time limit must be above zero.")
    tokens = _tokens(cypher)
    while tokens and (tokens[-1].isspace() or tokens[-1] == ";"):
        tokens.pop()
    code = [token.upper() for token in tokens if not token.isspace()]
    if not code or code[0] not in _OPENING_CLAUSES:
        raise QueryError("A query starts with MATCH, OPTIONAL MATCH, WITH, UNWIND or RETURN, and only reads the graph.")
    if ";" in code:
        raise QueryError("Give one statement at a time.")

    keywords = []
    for before, token, after in zip(["", *code], code, [*code[1:], ""], strict=False):
        if after == "(" and (before == "." or (token[0] == "`" and "." in token)):
            raise QueryError("Functions with a dot in their name are not allowed: plug-ins can reach beyond the graph.")
        if before not in (".", ":", "$") and after != ":":  # else it names a property, label, parameter or key
            keywords.append(token)
    if refused := _OTHER_CLAUSES.intersection(keywords):
        raise QueryError(
            f"{min(refused)} is not allowed: a query only reads the graph. As a name, put it in backticks."
        )
    first_limit = next((at for at, word in enumerate(keywords) if word in ("LIMIT", "SKIP")), len(keywords))
    return UserQuery("".join(tokens), "RETURN" in keywords[first_limit:], seconds, max_rows)


def _tokens(cypher: str) -> list[str]:
    # Neo4j expands these before it looks for quotes, so one could end a string where we see none.
    if re.search(r"\\u", cypher.replace("\\\\", "")):
        raise QueryError(r"\u escapes are not allowed; type the character, or pass the text as a parameter.")
    tokens, position = [], 0
    while position < len(cypher):
        match = _TOKEN.match(cypher, position)
        if not match:
            raise QueryError(f"The query is not valid Cypher from {cypher[position : position + 20]!r} on.")
        tokens.append(" " if match.lastgroup == "comment" else match.group())
        position = match.end()
    return tokens
