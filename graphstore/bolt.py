"""A connection to Neo4j, whose failures are one clear line."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import neo4j
import pandas as pd
from neo4j.exceptions import AuthError, ClientError, DriverError, Neo4jError
from neo4j.graph import Node, Path, Relationship

from graphstore.errors import InputError, QueryError, StoreError, first_line
from graphstore.graph import frame
from graphstore.user_cypher import UserQuery

SCHEMES = ("bolt", "bolt+s", "bolt+ssc", "neo4j", "neo4j+s", "neo4j+ssc")
CONNECT_SECONDS = 5


class Bolt:
    def __init__(self, address: str) -> None:
        if "@" in address:  # and so it is not repeated below
            raise InputError("Give the user and password in NEO4J_USERNAME and NEO4J_PASSWORD, not in the address.")
        self.address = address
        self._user = os.environ.get("NEO4J_USERNAME", "neo4j")
        self._password = os.environ.get("NEO4J_PASSWORD")
        self._database = os.environ.get("NEO4J_DATABASE", "neo4j")
        try:
            parts = urlsplit(address)
            if parts.scheme not in SCHEMES or not parts.hostname or parts.port == 0:
                raise ValueError(address)
        except ValueError:
            raise InputError(
                f"A store is 'embedded' or an address such as bolt://localhost:7687, not {address!r}."
            ) from None
        with self._explained():
            self._driver = neo4j.GraphDatabase.driver(
                address,
                auth=(self._user, self._password) if self._password else None,
                connection_timeout=CONNECT_SECONDS,
                connection_acquisition_timeout=2 * CONNECT_SECONDS,
                telemetry_disabled=True,
                notifications_min_severity="OFF",
            )

    def run(self, cypher: str, parameters: Mapping[str, Any] | None = None) -> list[neo4j.Record]:
        """One transaction, never retried: after a failure, the next edit compares and writes what is missing."""
        with self._explained(), self._driver.session(database=self._database) as session:
            return list(session.run(cypher, dict(parameters or {})))

    def read(self, cypher: str, parameters: Mapping[str, Any], limits: UserQuery | None = None) -> pd.DataFrame:
        session = self._driver.session(
            database=self._database, default_access_mode=neo4j.READ_ACCESS, fetch_size=10_000
        )
        with self._explained(), session:
            try:
                result = session.run(neo4j.Query(cypher, timeout=limits.seconds if limits else None), dict(parameters))
                columns = list(result.keys())
                records = result.fetch(limits.max_rows) if limits and limits.max_rows else result
                return frame(columns, [[_plain(value) for value in record] for record in records])
            except ClientError as error:
                if limits and "TransactionTimedOut" in error.code:
                    raise limits.too_slow() from error
                if ".Statement." in error.code:
                    raise QueryError(f"Neo4j reports: {_gist(error)}") from error
                raise

    def close(self) -> None:
        self._driver.close()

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


def _gist(error: Neo4jError) -> str:
    return error.message.splitlines()[0] if error.message else first_line(error)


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
