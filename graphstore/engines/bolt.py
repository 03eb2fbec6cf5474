"""A connection to Neo4j, whose failures are one clear line."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import unquote, urlsplit

import neo4j
import pandas as pd
from neo4j.exceptions import AuthError, DriverError, Neo4jError
from neo4j.graph import Node, Path, Relationship

from patchkin.errors import InputError, QueryError, StoreError, first_line
from patchkin.graphstore.engines.graph import frame
from patchkin.graphstore.engines.user_cypher import UserQuery, out_of_memory, within_limit

SCHEMES = ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")
CONNECT_SECONDS = 5


class Bolt:
    def __init__(self, address: str) -> None:
        if "@" in address:  # and so it is not repeated below
            raise InputError("Give the user and password in NEO4J_USERNAME and NEO4J_PASSWORD, not in the address.")
        self.address = address
        self._user = os.environ.get("NEO4J_USERNAME", "neo4j")
        self._password = os.environ.get("NEO4J_PASSWORD")
        try:
            parts = urlsplit(address)
            if parts.scheme not in SCHEMES or not parts.hostname or parts.port == 0 or "/" in parts.path.strip("/"):
                raise ValueError(address)
        except ValueError:
            raise InputError(
                f"A store is 'embedded' or an address such as bolt://localhost:7687, not {address!r}."
            ) from None
        self._database = _database(unquote(parts.path.strip("/")))
        # On a cluster, a session sees what an earlier one wrote or read only through its bookmarks.
        self._bookmarks = neo4j.GraphDatabase.bookmark_manager()
        with self._explained():
            self._driver = neo4j.GraphDatabase.driver(
                parts._replace(path="").geturl(),
                auth=(self._user, self._password) if self._password else None,
                connection_timeout=CONNECT_SECONDS,
                connection_acquisition_timeout=2 * CONNECT_SECONDS,
                telemetry_disabled=True,
                notifications_min_severity="OFF",
            )

    def run(self, cypher: str, parameters: Mapping[str, Any] | None = None) -> list[neo4j.Record]:
        """One transaction, never retried: after a failure, the next update compares and writes what is missing."""
        with self._explained(), self._session() as session:
            return list(session.run(cypher, dict(parameters or {})))

    def read(self, cypher: str, parameters: Mapping[str, Any], limits: UserQuery | None = None) -> pd.DataFrame:
        with self._explained(), self._session(default_access_mode=neo4j.READ_ACCESS, fetch_size=10_000) as session:
            try:
                result = session.run(neo4j.Query(cypher, timeout=limits.seconds if limits else None), dict(parameters))
                columns, rows = list(result.keys()), ([_plain(value) for value in record] for record in result)
                return frame(columns, within_limit(islice(rows, limits.max_rows)) if limits else list(rows))
            except Neo4jError as error:
                if limits and re.search("OutOfMemory|MemoryLimit", error.code):
                    raise out_of_memory("the server's memory limit") from error
                if limits and "TransactionTimedOut" in error.code:
                    raise limits.too_slow() from error
                if ".Statement." in error.code:
                    raise QueryError(f"Neo4j reports: {_gist(error)}") from error
                raise

    def close(self) -> None:
        self._driver.close()

    def _session(self, **options: Any) -> neo4j.Session:
        return self._driver.session(database=self._database, bookmark_manager=self._bookmarks, **options)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except AuthError as error:
            cause = f"refused the password of {self._user!r}" if self._password else "wants a password"
            raise StoreError(f"Neo4j at {self.address} {cause}; set NEO4J_USERNAME and NEO4J_PASSWORD.") from error
        except Neo4jError as error:
            raise StoreError(f"Neo4j at {self.address} reports: {_gist(error)}") from error
        except (DriverError, OSError) as error:
            raise StoreError(f"Cannot reach Neo4j at {self.address}; is it running? ({first_line(error)})") from error


def _database(in_address: str) -> str | None:
    """None is the user's home database."""
    in_environment = os.environ.get("NEO4J_DATABASE")
    if in_address and in_environment and in_address.lower() != in_environment.lower():
        raise InputError(f"The address names the database {in_address!r}, but NEO4J_DATABASE is {in_environment!r}.")
    return in_address or in_environment or None


def _gist(error: Neo4jError) -> str:
    """The message on one line, without the quoted query that follows a position."""
    return " ".join(re.sub(r"(?s)( \(offset: \d+\)\))\s*\n\".*", ")", error.message or str(error)).split())


def _plain(value: Any) -> Any:
    """The value in Python's own types."""
    match value:
        case int() | float() | str() | None:
            return value
        case Node():
            return {"_label": min(value.labels, default=None), **value}
        case Relationship():
            return {"_label": value.type, **value}
        case Path():
            return {"nodes": _plain(list(value.nodes)), "relationships": _plain(list(value.relationships))}
        case list():
            return [_plain(item) for item in value]
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return value.to_native() if hasattr(value, "to_native") else value
