"""Finding the tags in a table: a list column, 0/1 columns, or one row a pair."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any

from patchkin.errors import InputError
from patchkin.pipeline.inputs.tags.grids import SEPARATORS, Grid, heading
from patchkin.pipeline.inputs.tags.names import Rows, TagList, has_photo_suffix
from patchkin.pipeline.inputs.text import folded
from patchkin.pipeline.reporting import counted, some_of

Layout = Mapping[str, Any]
"""The user's `tag_column` and `tag_separator`. What is not given is worked out from the table."""

ITEM_END = "\x1e"
"""Follows each item of a list that a JSON file has already split."""

TAG_HEADERS = (
    "tags?",
    "(label|class)(es|s)?names?",
    "labels?",
    "class(es)?",
    "keywords?",
    "categor(y|ies)",
    "objects?",
)
"""Most telling first."""
TRUTH_WORDS = dict.fromkeys(["true", "yes", "y", "x", "✓", "✔"], True) | dict.fromkeys(
    ["", "false", "no", "n", "-"], False
)
TRUTH_NUMBERS: dict[float | None, bool] = {1: True, 0: False, -1: False}
_QUOTED_ITEM = re.compile(r"'([^']*)'" r'|"([^"]*)"')


def table_tags(grid: Grid, layout: Layout) -> TagList:
    width = max(len(grid.header), *(len(cells) for _, cells in grid.lines))
    others = [column for column in range(width) if column != grid.photo_column]
    if (wanted := layout.get("tag_column")) is not None:
        chosen = [column for column in others if folded(_name(grid, column)) == folded(wanted)]
        if not chosen:
            raise InputError(f"There is no tag column {wanted!r}; the columns are {some_of(grid.header, 20)}.")
        return _listed(grid, chosen, layout)
    if not grid.header:
        return _listed(grid, _unheaded(grid, others), layout)

    headed = [
        column
        for column in others
        if _name(grid, column) and not re.fullmatch(r"unnamed\d*|confidence", heading(_name(grid, column)))
    ]
    flags = [column for column in headed if _is_flag(grid, column)]
    texts = [column for column in headed if column not in flags]
    filled_flags = [column for column in flags if any(_cells(grid, column))]
    for pattern in TAG_HEADERS:
        named = [
            column for column in headed if re.fullmatch(rf"(image|photo)?{pattern}\d*", heading(_name(grid, column)))
        ]
        if named and (set(named) - set(filled_flags) or len(flags) < 2):
            return _listed(grid, named, layout)
    if len(filled_flags) > 1 or (filled_flags and not texts):
        return _flagged(grid, flags, texts)
    if len(texts) == 1 and not filled_flags:
        return _listed(grid, texts, layout)
    raise InputError(f"Cannot tell which of the columns {some_of(grid.header, 20)} holds the tags; give --tag-column.")


def _name(grid: Grid, column: int) -> str:
    return grid.header[column] if column < len(grid.header) else ""


def _cells(grid: Grid, column: int) -> Iterable[str]:
    return (cells[column] if column < len(cells) else "" for _, cells in grid.lines)


def _unheaded(grid: Grid, columns: list[int]) -> list[int]:
    filled = [column for column in columns if any(_cells(grid, column))]
    if not filled:
        raise InputError("The tag file names photos but has no column of tags.")
    if len(filled) > 1 and all(_is_flag(grid, column) for column in filled):
        raise InputError("The tag file has 0/1 columns but no header row that names their labels.")
    return filled


def _is_flag(grid: Grid, column: int) -> bool:
    """Whether it is mostly yes or no. `_flagged` then refuses the exceptions, which would be typing errors."""
    cells = Counter(cell for cell in _cells(grid, column) if cell)
    return 3 * sum(count for cell, count in cells.items() if _truth(cell) is not None) >= 2 * cells.total()


@lru_cache(maxsize=1024)
def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _truth(cell: str) -> bool | None:
    return TRUTH_WORDS.get(cell.lower(), TRUTH_NUMBERS.get(_number(cell)))


def _raised_flags(grid: Grid, line: int, cells: list[str], flags: list[int]) -> Iterator[str]:
    if cells[grid.photo_column] not in grid.photos:  # such as a row of totals
        return
    for column in flags:
        truth = column < len(cells) and _truth(cells[column])
        if truth is None:
            raise InputError(
                f"Row {line} has {cells[column]!r} in the column {_name(grid, column)!r}, where 0 or 1 belongs."
            )
        if truth:
            yield _name(grid, column)


def _flagged(grid: Grid, flags: list[int], unused: list[int]) -> TagList:
    flags = [column for column in flags if heading(_name(grid, column)) not in ("unlabeled", "unlabelled")]
    rows = [
        (cells[grid.photo_column], list(_raised_flags(grid, line, cells, flags)))
        for line, cells in grid.lines
        if cells[grid.photo_column]
    ]
    names = [repr(_name(grid, column)) for column in unused]
    doubts = [f"Not read as labels, as they hold more than 0 and 1: the columns {some_of(names)}."] if names else []
    return TagList(rows, f"{grid.description}; {counted(len(flags), '0/1 column')}", doubts, grid.passed_over)


def _listed(grid: Grid, columns: list[int], layout: Layout) -> TagList:
    confidence = next((at for at, name in enumerate(grid.header) if heading(name) == "confidence"), None)
    # Tags typed without quotes spill over the end of the header.
    spills = columns[-1] == max((at for at, name in enumerate(grid.header) if name), default=-1)
    rows: Rows = []
    for line, cells in grid.lines:
        values = [cells[column] for column in columns if column < len(cells)] + cells[columns[-1] + 1 :] * spills
        if grid.header and not spills and any(cells[len(grid.header) :]):
            raise InputError(f"Row {line} has more cells than the header; put its list of tags in quotes.")
        if confidence is not None and confidence < len(cells) and _number(cells[confidence]) == 0:
            values = []  # a verified absence
        if cells[grid.photo_column] or any(values):
            rows.append((cells[grid.photo_column] or f"(row {line}, which names no photo)", list(filter(None, values))))

    split, how, doubts = _splitter(rows, layout.get("tag_separator"))
    where = f"column {some_of([repr(_name(grid, column)) for column in columns])}" if grid.header else "no header"
    rows = [(name, [tag for value in values for tag in split(value)]) for name, values in rows]
    return TagList(rows, f"{grid.description}; {where}, {how}", doubts, grid.passed_over)


def _splitter(rows: Rows, separator: str | None) -> tuple[Callable[[str], list[str]], str, list[str]]:
    """A function from a cell to its tags, its description, and any doubt about it."""
    values = {value for _, row_values in rows for value in row_values}
    if any(ITEM_END in value for value in values):
        return lambda value: value.split(ITEM_END), "as lists", []
    if separator is not None:
        sign = {"space": " ", "none": ITEM_END}.get(separator, separator) or ITEM_END
        return lambda value: value.split(sign), f"split by {separator!r}", []
    if values and all(re.fullmatch(r"\[[\s,]*\]", _QUOTED_ITEM.sub("", value)) for value in values):
        return lambda value: ["".join(item) for item in _QUOTED_ITEM.findall(value)], "as lists", []

    signs = [sign for sign in (";", "|", "\n", "\t", ",") if any(sign in value for value in values)]
    if len(signs) > 1 and signs[-1] == "," and not _commas_join_tags(values, signs[:-1]):
        signs.pop()
    if signs:
        pattern = re.compile("|".join(map(re.escape, signs)))
        return pattern.split, "split by " + " and ".join(SEPARATORS.get(sign, "line breaks") for sign in signs), []
    return _space_splitter(values, suffixless=not any(has_photo_suffix(name) for name, _ in rows))


def _commas_join_tags(values: set[str], other_signs: list[str]) -> bool:
    """Tell "cow, grass", whose words are tags elsewhere, from the one tag "bolt, hex"."""
    items = {folded(item) for value in values for item in re.split("|".join(map(re.escape, other_signs)), value)}
    return any(folded(part) in items for item in items if "," in item for part in item.split(",") if part.strip())


def _space_splitter(values: set[str], *, suffixless: bool) -> tuple[Callable[[str], list[str]], str, list[str]]:
    """Tell Kaggle's "haze primary", whose words combine freely, from "traffic light"."""
    phrases = {tuple(folded(value).split()) for value in values}
    uses = Counter(word for phrase in phrases for word in set(phrase))
    longer = sorted(phrase for phrase in phrases if len(phrase) > 1)
    free = [phrase for phrase in longer if all(uses[word] > 1 for word in phrase)]
    of_whole_tags = [phrase for phrase in longer if all((word,) in phrases for word in phrase)]
    many_lengths = len({len(phrase) for phrase in phrases}) > 1
    if longer and (
        2 * len(of_whole_tags) > len(longer)
        or (many_lengths and 2 * len(free) > len(longer) and (suffixless or len(phrases) > len(uses)))
        or (many_lengths and suffixless and free and max(map(len, longer)) > 2)
    ):
        return str.split, "split by spaces", []
    doubts = (
        [f"{' '.join(free[0])!r} is read as one tag; if it is several, give --tag-separator space."] if free else []
    )
    return lambda value: [value], "one tag a cell", doubts
