"""Reading true masks and the file that names their classes. Only scoring ever does."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from patchkin.errors import InputError, UnreadableError
from patchkin.pipeline.inputs.photos import opened
from patchkin.pipeline.inputs.tags.vocabulary import MAX_LABELS, VOID
from patchkin.pipeline.inputs.text import folded, read_text, tidy
from patchkin.pipeline.maths.arrays import Ints

IGNORED = -1
_COLOURED_LINE = re.compile(r"(?P<name>.+?)[\s:,;]+(?P<colour>\d{1,3}(?:[\s,;]+\d{1,3}){2})(?::.*)?")


@dataclass(frozen=True)
class Classes:
    names: list[str]
    """Each class once, void apart."""
    by_value: dict[int, int]
    by_colour: dict[int, int]
    """Both give a position in `names`, or IGNORED. A colour is 0xRRGGBB."""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Line n names value n. A name may be followed by its red, green and blue."""
        lines = [tidy(line) for line in read_text(path, megabytes=1).splitlines() if not line.startswith("# label:")]
        if len(lines) > 2 * MAX_LABELS:
            raise InputError(f"{path} has more than the limit of {2 * MAX_LABELS:,} lines.")
        names: dict[str, str] = {}
        by_value, by_colour = {VOID: IGNORED}, dict[int, int]()
        for value, line in enumerate(lines):
            if not line:
                continue
            coloured = _COLOURED_LINE.fullmatch(line)
            name = coloured["name"] if coloured else line
            if folded(name) != "void":
                names.setdefault(folded(name), name)
            position = list(names).index(folded(name)) if folded(name) in names else IGNORED
            by_value.setdefault(value, position)
            if coloured:
                levels = [int(level) for level in re.findall(r"\d+", coloured["colour"])]
                if max(levels) > 255 or by_colour.setdefault(int.from_bytes(levels), position) != position:
                    raise InputError(f"{path} has a colour that is impossible, or already taken, in {line!r}.")
        if not names:
            raise InputError(f"{path} names no classes.")
        return cls(list(names.values()), by_value, by_colour)


def read_truth(path: Path, classes: Classes) -> Ints:
    """Each pixel's position in `classes.names`, or IGNORED."""
    try:
        with opened(path) as image:
            indexed = len(image.getbands()) == 1 and not (image.mode == "P" and classes.by_colour)
            codes = np.asarray(image if indexed else image.convert("RGB")).astype(np.int32)
    except UnreadableError as error:
        raise InputError(f"Cannot use the mask {path}: {error}.") from error

    if not indexed and not classes.by_colour:
        if (codes != codes[..., :1]).any():
            raise InputError(
                f"{path} is in colour, so the classes file must give each class's colour, as in `cow 0 0 128`."
            )
        codes, indexed = codes[..., 0], True  # indices, saved three times over
    if not indexed:
        codes = codes[..., 0] << 16 | codes[..., 1] << 8 | codes[..., 2]

    meanings = classes.by_value if indexed else classes.by_colour
    known = np.array(sorted(meanings))
    nearest = np.searchsorted(known, codes).clip(max=len(known) - 1)
    if len(unknown := codes[known[nearest] != codes]):
        code = int(unknown[0])
        what = f"value {code}" if indexed else f"colour {' '.join(map(str, code.to_bytes(3)))}"
        raise InputError(f"{path} has the {what}, which the classes file does not name.")
    return np.array([meanings[code] for code in known], np.int32)[nearest]
