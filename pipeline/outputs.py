"""Where output files go, and never over anything of the user's."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from graphstore.errors import InputError
from graphstore.files import foreign_names, own, write_whole
from pipeline.text import folded

MASKS, OVERLAYS, CLASSES = "masks", "overlays", "classes.txt"


def check_output(folder: Path, names: Sequence[str] = (MASKS, OVERLAYS, CLASSES)) -> None:
    """A folder called `masks` that patchkin did not write may be somebody's hand-drawn truth."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the output needs a folder.")
    if taken := foreign_names(folder, names):
        raise InputError(
            f"{folder / taken[0]} was not written by patchkin and would be overwritten; choose another --out."
        )


def open_output(folder: Path, class_names: Sequence[str], names: Sequence[str] = (MASKS, OVERLAYS, CLASSES)) -> None:
    check_output(folder, names)
    own(folder, names)
    write_whole(folder / CLASSES, "".join(f"{name}\n" for name in class_names).encode())


def output_stems(paths: Sequence[str]) -> list[str]:
    """Each photo's path without its suffix, or with it where names would collide, even on a disk that ignores case."""
    stems = [str(PurePosixPath(path).with_suffix("")) for path in paths]
    while True:  # keeping one suffix can cause the next collision: 1.jpg, 1.png and 1.jpg.png
        uses = Counter(map(folded, stems))
        longer = [path if uses[folded(stem)] > 1 else stem for path, stem in zip(paths, stems, strict=True)]
        if longer == stems:
            return stems
        stems = longer
