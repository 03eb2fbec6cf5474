"""The errors that patchkin reports to its users. Each message is one line that names the cause."""

from pathlib import Path


class PatchkinError(Exception):
    """The root of every error that is not a fault in patchkin itself."""


class InputError(PatchkinError):
    """A photo, tag file, mask or option cannot be used as given."""


class UnreadableError(InputError):
    """One file cannot be decoded. The message gives the reason, without the file's name."""


class NothingToLearnError(InputError):
    """Neither tags nor marks tell any label from the rest."""


class WorkspaceError(PatchkinError):
    """The workspace is missing, busy, untrained or of an unknown format."""


class BusyError(WorkspaceError):
    """Another writer has the workspace."""


class DamagedError(WorkspaceError):
    """A file that patchkin derived is lost or damaged. It can be made again."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path} is lost or damaged; `patchkin train` makes it again."


class StoreError(PatchkinError):
    """The graph store cannot be reached or used."""


class QueryError(PatchkinError):
    """A Cypher query was refused, was malformed, or ran out of time or memory."""


class NotFoundError(QueryError):
    """A query asks about a photo, region, community or label that is not there."""


class ModelError(PatchkinError):
    """The pretrained weights are unavailable."""


def first_line(error: BaseException) -> str:
    """The gist of a library's error, fit for a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
