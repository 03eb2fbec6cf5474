"""Finding the pictures that go with photos, such as their true masks, by name."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from graphstore.errors import InputError
from pipeline.folders import find_photos
from pipeline.reporting import some_of
from pipeline.text import folded

_ENDING = re.compile(r"[_.-](gt|mask|label|labels|seg)$")


def find_companions(folder: Path, paths: Sequence[str], stems: Sequence[str], kind: str) -> dict[str, Path]:
    """The file of each photo that has one: under the photo's name, perhaps with an ending such as _GT."""
    listing = find_photos(folder)
    exact, shortened = defaultdict(list), defaultdict(list)
    for path in listing.paths:
        stem = folded(str(PurePosixPath(path).with_suffix("")))
        exact[stem].append(path)
        shortened[_ENDING.sub("", stem)].append(path)

    found = {}
    for path, stem in zip(paths, stems, strict=True):
        # The ending goes first, so that a photo beside its companion is not taken for it.
        namesakes = shortened.get(folded(stem)) or exact.get(folded(stem)) or exact.get(folded(path), [])
        matches = [name for name in namesakes if name not in exact.get(folded(stem), [])] or namesakes
        if len(matches) > 1:
            raise InputError(f"The {kind} of {path} could be {some_of(matches)}; keep only one.")
        if matches:
            found[path] = listing.folder / matches[0]
    if not found:
        raise InputError(
            f"No {kind} in {folder} matches a photo: it has {listing.paths[0]!r},"
            f" and the photos have names like {paths[0]!r}."
        )
    return found
