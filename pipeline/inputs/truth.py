"""Reading masks, to score against or to teach from, and the file that names their classes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from patchkin.errors import InputError, UnreadableError
from patchkin.pipeline.inputs.photos import opened
from patchkin.pipeline.inputs.tags.vocabulary import MAX_LABELS, VOID
from patchkin.pipeline.inputs.text import File, folded, read_bytes, read_text, tidy
from patchkin.pipeline.maths.arrays import Ints
from patchkin.pipeline.reporting import Reporter, some_of

MAX_ZIPPED_MASK_MEGABYTES = 500
MOST_OTHER_MASKS = 200
"""Masks that match no photo still show what their folder means by 255. This many of them are looked at."""
_BLACK, _WHITE = 0x000000, 0xFFFFFF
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
    def read(cls, path: File) -> Self:
        """Line n names value n. A name may be followed by its red, green and blue."""
        lines = [tidy(line) for line in read_text(path, megabytes=1).splitlines() if not line.startswith("# label:")]
        coloured = {value: match for value, line in enumerate(lines) if (match := _COLOURED_LINE.fullmatch(line))}
        classes = cls.named([coloured[at]["name"] if at in coloured else line for at, line in enumerate(lines)], path)
        positions, by_colour = {folded(name): at for at, name in enumerate(classes.names)}, dict[int, int]()
        for match in coloured.values():
            levels = [int(level) for level in re.findall(r"\d+", match["colour"])]
            position = positions.get(folded(match["name"]), IGNORED)
            if max(levels) > 255 or by_colour.setdefault(int.from_bytes(levels), position) != position:
                raise InputError(f"{path} has a colour that is impossible, or already taken, in {match[0]!r}.")
        return replace(classes, by_colour=by_colour)

    @classmethod
    def named(cls, names: Sequence[str], source: object) -> Self:
        """From the name of each value in turn, or an empty one where a value is not used."""
        if len(names) > 2 * MAX_LABELS:
            raise InputError(f"{source} has more than the limit of {2 * MAX_LABELS:,} lines.")
        kept, positions, by_value = list[str](), {"void": IGNORED}, {VOID: IGNORED}
        for value, name in enumerate(names):
            if name:
                if folded(name) not in positions:
                    positions[folded(name)] = len(kept)
                    kept.append(name)
                by_value.setdefault(value, positions[folded(name)])
        if not kept:
            raise InputError(f"{source} names no classes.")
        return cls(kept, by_value, {})


def read_truth(path: File, classes: Classes) -> Ints:
    """Each pixel's position in `classes.names`, or IGNORED."""
    codes, indexed = _codes(path, classes)
    meanings = {IGNORED: IGNORED} | (classes.by_value if indexed else classes.by_colour)
    known = np.array(sorted(meanings))
    nearest = np.searchsorted(known, codes).clip(max=len(known) - 1)
    if len(unknown := codes[known[nearest] != codes]):
        code = int(unknown[0])
        what = f"value {code}" if indexed else f"colour {' '.join(map(str, code.to_bytes(3)))}"
        raise InputError(f"{path} has the {what}, which the classes file does not name.")
    return np.array([meanings[code] for code in known.tolist()], np.int32)[nearest]


def settle_white(
    classes: Classes,
    masks: Sequence[File],
    others: Sequence[File],
    reporter: Reporter,
    *,
    written_as_void: bool = False,
) -> Classes:
    """The classes, with 255 as one of them if the folder's masks are just black and white. Otherwise it stays void.

    `masks` are those that will be used, and `others` the rest of their folder. With `written_as_void` the folder is
    known to have had 255 as void, so a class in white is in doubt.
    """
    two_classes, white, numbered = set(classes.by_value) == {0, 1, VOID}, list[str](), False
    for mask, values in _values(masks, classes):
        if values - {0, VOID}:
            if VOID in values or not two_classes:
                return classes
            numbered = True
        elif VOID in values:
            white.append(str(mask))
    if not white:
        return classes
    if numbered or any(values - {0, VOID} for _, values in _values(others[:MOST_OTHER_MASKS], classes)):
        reporter.warn(f"Other masks number their classes, so 255 is read as void in {some_of(white, 3)}.")
        return classes

    if {_BLACK, _WHITE} <= classes.by_colour.keys():
        meanings = {0: classes.by_colour[_BLACK], VOID: classes.by_colour[_WHITE]}
    elif two_classes and not written_as_void:
        meanings = {VOID: classes.by_value[1]}
    elif len(classes.names) == 1 and folded(classes.names[0]) == "background":
        return classes
    else:
        raise InputError(
            f"{white[0]} has only 0 and 255, so 255 could be void or a class;"
            " give --classes a file of two lines: background, then that class or void."
        )
    if meanings[VOID] != IGNORED:
        reporter.say(f"The masks have only 0 and 255, so 255 is read as {classes.names[meanings[VOID]]!r}.")
    return replace(classes, by_value=classes.by_value | meanings)


def _values(masks: Sequence[File], classes: Classes) -> Iterator[tuple[File, set[int]]]:
    """The values in each mask of indices. What cannot be read as one is refused later, if it is needed."""
    for mask in masks:
        with suppress(InputError):
            codes, indexed = _codes(mask, classes)
            if not indexed:
                return
            if (values := set(np.unique(codes).tolist()) - {IGNORED}) <= classes.by_value.keys():
                yield mask, values


def _codes(path: File, classes: Classes) -> tuple[Ints, bool]:
    """Each pixel's value or 0xRRGGBB, or IGNORED where it is transparent; and whether they are values."""
    try:
        with opened(path if isinstance(path, Path) else read_bytes(path, MAX_ZIPPED_MASK_MEGABYTES)) as image:
            indexed = len(image.getbands()) == 1 and not (image.mode == "P" and classes.by_colour)
            stored = np.asarray(image if indexed else image.convert("RGB"))
            clear = np.asarray(image.getchannel("A")) == 0 if image.mode in ("RGBA", "LA") else None
    except UnreadableError as error:
        raise InputError(f"Cannot use the mask {path}: {error}.") from error
    if stored.dtype.kind == "f" and not (np.isfinite(stored) & (stored == stored.round())).all():
        raise InputError(f"{path} holds fractions, and a mask's values must be whole numbers.")

    codes = stored.astype(np.int32)
    if clear is not None:
        codes[clear] = 0  # whatever colour an editor left there
    if not indexed and not classes.by_colour:
        if (codes != codes[..., :1]).any():
            raise InputError(
                f"{path} is in colour, so the classes file must give each class's colour, as in `cow 0 0 128`."
            )
        codes, indexed = codes[..., 0], True  # indices, saved three times over
    if not indexed:
        codes = codes[..., 0] << 16 | codes[..., 1] << 8 | codes[..., 2]
    if clear is not None:
        codes[clear] = IGNORED
    return codes, indexed
