"""The queries for exploring. A file's first comment describes it, and the next ones declare its parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from patchkin.queries import FOLDER, statement

_DECLARATION = re.compile(r"^// \$(?P<name>\w+): (?P<kind>int|str)(?: = (?P<default>.*))?$", re.MULTILINE)
LARGEST_NUMBER = 2**53
_KINDS: dict[str, type] = {"int": int, "str": str}


@dataclass(frozen=True)
class NamedQuery:
    name: str
    description: str
    cypher: str
    kinds: dict[str, type]
    defaults: dict[str, str]

    @property
    def signature(self) -> str:
        return " ".join(f"[{name}={self.defaults[name]}]" if name in self.defaults else name for name in self.kinds)

    def bind(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value, in its declared type."""
        values = {**self.defaults, **given}
        if wrong := values.keys() ^ self.kinds.keys():
            problem = "needs the" if min(wrong) in self.kinds else "has no"
            raise ValueError(f"{self.name} {problem} parameter {min(wrong)!r}; it takes: {self.signature or 'none'}.")
        for name, kind in self.kinds.items():
            try:
                values[name] = kind(values[name])
                if kind is int and not 0 <= values[name] <= LARGEST_NUMBER:
                    raise ValueError
            except TypeError, ValueError, OverflowError:
                raise ValueError(
                    f"The parameter {name!r} of {self.name} is a whole number from 0 up, not {values[name]!r}."
                ) from None
        return values


@cache
def named_queries() -> dict[str, NamedQuery]:
    found = {}
    for path in sorted((FOLDER / "explore").glob("*.cypher")):
        cypher = statement(f"explore/{path.stem}")
        declared = list(_DECLARATION.finditer(cypher))
        kinds = {match["name"]: _KINDS[match["kind"]] for match in declared}
        defaults = {match["name"]: match["default"].strip("'") for match in declared if match["default"] is not None}
        found[path.stem] = NamedQuery(path.stem, cypher.splitlines()[0].removeprefix("// "), cypher, kinds, defaults)
    return found
