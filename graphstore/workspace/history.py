"""The stamp of every generation that a workspace has begun, committed or not.

A server names the generation that last wrote to it. If that is not here, another copy of the workspace did.
"""

from pathlib import Path

from patchkin.files import flush


class History:
    def __init__(self, path: Path) -> None:
        self._path = path

    def __contains__(self, stamp: str) -> bool:
        return self._path.is_file() and stamp.encode() in self._path.read_bytes().split()

    def add(self, *stamps: str) -> None:
        with self._path.open("a", encoding="ascii") as file:
            file.writelines(f"\n{stamp}" for stamp in stamps if stamp and stamp not in self)
        flush(self._path)
