"""What a user may say about a table of tags."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """Whatever is None is worked out from the table."""

    column: str | None = None
    separator: str | None = None
    """The text between tags in a cell, or "space" or "none"."""
