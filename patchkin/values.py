"""Values to and from text, as the command line and the dashboard both need them."""

import json
from typing import TYPE_CHECKING, Any

from patchkin.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    if malformed := [text for text in texts or () if "=" not in text]:
        raise InputError(f"{option} takes two parts with = between them, not {malformed[0]!r}.")
    return dict(text.split("=", 1) for text in texts or ())


def numbers(option: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, not {text!r}.") from None


def query_parameters(question: str, texts: list[str] | None) -> dict[str, Any]:
    """A named query declares its parameters' types. For Cypher they must be guessed."""
    given = pairs("--param", texts)
    return given if len(question.split()) == 1 else {name: _cypher_value(text) for name, text in given.items()}


def _cypher_value(text: str) -> Any:
    """A number, list or quoted string if the text is JSON, and otherwise the text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def plain_rows(frame: pd.DataFrame) -> list[list[Any]]:
    """Python's own values, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


def cell_text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return "" if cell is None else str(cell)
