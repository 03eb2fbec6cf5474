"""The errors that patchkin reports to its users. Each message is one line that names the cause."""


class PatchkinError(Exception):
    """The root of every error that is not a fault in patchkin itself."""


class InputError(PatchkinError):
    """A photo, tag file, mask or option cannot be used as given."""


class WorkspaceError(PatchkinError):
    """The workspace is missing, busy, untrained or of an unknown format."""


class StoreError(PatchkinError):
    """The graph store cannot be reached or used."""


class QueryError(PatchkinError):
    """A Cypher query was refused, was malformed or ran out of time."""


class ModelError(PatchkinError):
    """The pretrained weights are unavailable."""


def first_line(error: BaseException) -> str:
    """The gist of a library's error, fit for a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)
