"""Text tables and workbooks as rows of text cells, and the photo column and header within them."""

import csv
import io
import re
import sys
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path

from patchkin.errors import InputError, first_line
from patchkin.pipeline.inputs.tags.names import PhotoNames, has_photo_suffix
from patchkin.pipeline.inputs.text import folded, read_bytes, read_text

MAX_TABLE_MEGABYTES = 100
MAX_COLUMNS = 4_200
VOTING_LINES = 200
MOST_UNMATCHED_CELLS = 500_000
"""Rows that mean no photo help to tell a table's layout. Beyond this many cells they are only counted."""
SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
PHOTO_HEADERS = re.compile(r"(image|img|photo|picture|file|source)*(name|path|id|url)?s?")

Line = tuple[int, list[str]]
"""A row's number in its file, and its cells."""
Reading = tuple[str, Callable[[], Iterable[Line]]]
"""One way to see a file as a table: its description, and its lines."""


@dataclass(frozen=True)
class Grid:
    header: list[str]
    """Empty where the table has none."""
    lines: list[Line]
    photo_column: int
    description: str
    photos: PhotoNames
    passed_over: int = 0


def text_grid(path: Path, photos: PhotoNames) -> Grid:
    text = read_text(path, MAX_TABLE_MEGABYTES).encode()  # a StringIO would take four bytes a character
    readings = [(f"cells split by {name}", partial(_text_lines, path, text, sign)) for sign, name in SEPARATORS.items()]
    return best_grid(path, readings, photos)


def workbook_grid(path: Path, photos: PhotoNames) -> Grid:
    import openpyxl

    content = io.BytesIO(read_bytes(path, MAX_TABLE_MEGABYTES))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > 5 * MAX_TABLE_MEGABYTES * 10**6:
            raise InputError(f"{path} unpacks to more than the limit of {5 * MAX_TABLE_MEGABYTES} MB.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not concern us
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # many writers state them wrongly
            rows = {sheet.title: [_cell_texts(row) for row in sheet.iter_rows(values_only=True)] for sheet in sheets}
    except InputError:
        raise
    except Exception as error:  # from the zip, the XML parser or openpyxl
        raise InputError(f"{path} is not a readable xlsx workbook: {first_line(error)}") from error
    return best_grid(path, [(f"sheet {title!r}", partial(enumerate, rows[title], 1)) for title in rows], photos)


def best_grid(path: Path, readings: Sequence[Reading], photos: PhotoNames) -> Grid:
    """The reading, and the column in it, under which most cells name a photo."""
    samples = [list(islice(_filled(lines()), VOTING_LINES)) for _, lines in readings]
    votes = [_photo_votes(sample, photos) for sample in samples]
    if not any(votes):  # the photos' rows may come late
        for at, sample in enumerate(samples):
            if at == 0 or any(len(cells) > 1 for _, cells in sample):
                late = dropwhile(lambda line: not any(map(photos.__contains__, line[1])), _filled(readings[at][1]()))
                votes[at] = _photo_votes(islice(late, VOTING_LINES), photos)
    if not any(votes):
        if not (cells := [cell for _, cells in samples[0][:5] for cell in cells if cell]):
            raise InputError(f"{path} has no rows.")
        raise no_match(path, next(filter(has_photo_suffix, cells), cells[0]), photos)

    best = max(range(len(votes)), key=lambda at: max(votes[at].values(), default=0))
    description, source = readings[best]
    column = _photo_column(votes[best], samples[best])
    lines, passed_over = _relevant(_filled(source()), column, photos)
    first = next(at for at, (_, cells) in enumerate(lines) if cells[column] in photos)
    header = _header_position([cells for _, cells in lines[:first]], lines[first][1], column)
    names = lines[header][1] if header >= 0 else []
    rows = [(number, cells) for number, cells in lines[header + 1 :] if cells != names]
    return Grid(names, rows, column, description, photos, passed_over)


def no_match(path: Path, example: str, photos: PhotoNames) -> InputError:
    return InputError(
        f"No row of {path} matches a photo: it has {example!r},"
        f" and the photos have names like {photos.paths[0]!r}, in the folder {photos.folder.name!r}."
    )


def heading(cell: str) -> str:
    """A column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", folded(cell))


def _text_lines(path: Path, text: bytes, separator: str) -> Iterator[Line]:
    file = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    reader, line = csv.reader(file, delimiter=separator, skipinitialspace=True), 0
    try:
        for cells in reader:
            # A quote left open swallows the lines after it, and those photos would silently go untagged.
            if reader.line_num > line + 1 and any(_swallowed_row(cell, separator) for cell in cells):
                raise InputError(f"{path} has a quote that is never closed, on or before line {reader.line_num}.")
            yield (line := reader.line_num), cells
    except csv.Error as error:
        raise InputError(f"{path} is not a table at line {reader.line_num}: {error}.") from error


def _swallowed_row(cell: str, separator: str) -> bool:
    return any(
        has_photo_suffix(part) for line in cell.splitlines()[1:] if separator in line for part in line.split(separator)
    )


def _cell_texts(row: Iterable[object]) -> list[str]:
    return [
        "" if cell is None else str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
        for cell in row
    ]


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    for number, cells in lines:
        if len(cells) > MAX_COLUMNS and any(cells[MAX_COLUMNS:]):
            raise InputError(f"Row {number} has more than the limit of {MAX_COLUMNS:,} columns.")
        if any(stripped := list(map(str.strip, cells[:MAX_COLUMNS]))):
            yield number, stripped


def _relevant(lines: Iterable[Line], column: int, photos: PhotoNames) -> tuple[list[Line], int]:
    """Each different row that names a photo, the first of those that do not, and how many more there are of these."""
    numbers: dict[tuple[str, ...], int] = {}
    unmatched_cells = passed_over = 0
    for number, cells in lines:
        if column >= len(cells):  # a title or a note
            continue
        if cells[column] not in photos:
            unmatched_cells += len(cells)
            if unmatched_cells > MOST_UNMATCHED_CELLS:
                passed_over += 1
                continue
        numbers.setdefault(tuple(map(sys.intern, cells)), number)
    return [(number, list(cells)) for cells, number in numbers.items()], passed_over


def _photo_votes(lines: Iterable[Line], photos: PhotoNames) -> Counter[int]:
    """How many different photos' names each column holds. Different, as a column of 1s may seem to name 1.jpg."""
    names = {(column, cell) for _, cells in lines for column, cell in enumerate(cells) if cell}
    known = {cell for cell in {cell for _, cell in names} if cell in photos}
    # A suffix makes sure; a bare number may as well be a row count.
    return Counter(column for column, cell in names if cell in known for _ in range(1 + 3 * has_photo_suffix(cell)))


def _photo_column(votes: Counter[int], lines: Sequence[Line]) -> int:
    def is_headed(column: int) -> bool:
        cells = (heading(cells[column]) for _, cells in lines[:10] if column < len(cells))
        return any(cell and PHOTO_HEADERS.fullmatch(cell) for cell in cells)

    contenders = [column for column in votes if 2 * votes[column] >= max(votes.values())]
    return max(contenders, key=lambda column: (is_headed(column), votes[column], -column))


def _header_position(above: Sequence[list[str]], first_match: list[str], column: int) -> int:
    """Which of the rows above the first photo's is the header, or -1. The others are titles or absent photos."""
    wide = [at for at, cells in enumerate(above) if sum(map(bool, cells)) > 1 and not has_photo_suffix(cells[column])]
    if named := [at for at in wide if above[at][column] and PHOTO_HEADERS.fullmatch(heading(above[at][column]))]:
        return named[-1]
    if not wide:
        return -1
    return wide[-1] if has_photo_suffix(first_match[column]) else wide[0]
