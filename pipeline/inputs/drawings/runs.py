"""Decoding run-length codes. Damage raises a ValueError, which pycocotools' decoder cannot be relied on to do."""

import numpy as np

from patchkin.pipeline.inputs.annotations.shapes import Brush, Runs, Size
from patchkin.pipeline.maths.arrays import Bools, Ints

_DAMAGED = "its RLE is damaged, or is for a frame of another size"


def run_lengths(runs: Runs) -> Ints:
    counts = _uncompressed(runs.counts) if isinstance(runs.counts, str) else np.array(runs.counts, np.int64)
    area = runs.size[0] * runs.size[1]
    if not counts.size or counts.min() < 0 or counts.max() > area or counts.sum() != area:
        raise ValueError(_DAMAGED)
    return counts


def runs_mask(runs: Runs) -> Bools:
    """Of the runs' window."""
    counts = run_lengths(runs)
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(runs.size, order="F" if runs.by_column else "C")


def brush_mask(brush: Brush, frame: Size) -> Bools:
    """The code is a stream of bits: a header, then blocks that repeat one value or list several.

    The header has the number of values (32 bits), the width of a value less 1 (5), and four widths of a block's length,
    each less 1 (4). A block has a bit for repeating, a choice among those widths (2), and its length less 1.
    """
    code, at = brush.code, 0

    def take(bits: int) -> int:
        nonlocal at
        start, at = at // 8, at + bits
        if at > 8 * len(code):
            raise ValueError(_DAMAGED)
        return int.from_bytes(code[start : (at + 7) // 8]) >> (-at % 8) & ((1 << bits) - 1)

    total, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * frame[0] * frame[1] or value_bits != 8:
        raise ValueError(_DAMAGED)
    alpha, done = np.zeros(total // 4, np.uint8), 0  # every fourth value
    while done < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        if done + length > total:
            raise ValueError(_DAMAGED)
        alpha[done // 4 : (done + length) // 4] = (
            take(8) if repeats else np.frombuffer(take(8 * length).to_bytes(length), np.uint8)[3 - done % 4 :: 4]
        )
        done += length
    return (alpha > alpha.max() // 2).reshape(frame)  # strokes have soft edges


def _uncompressed(text: str) -> Ints:
    """COCO writes a signed number five bits a character, low bits first, with a sixth that says whether more follow.

    From the fourth on, each is the difference from the count two places before.
    """
    digits = np.frombuffer(text.encode(errors="replace"), np.uint8).astype(np.int64) - ord("0")
    if not text or not text.isascii() or digits.min() < 0 or digits.max() > 63 or digits[-1] & 32:
        raise ValueError(_DAMAGED)
    ends = np.flatnonzero(digits < 32)
    lengths = np.diff(ends, prepend=-1)
    if lengths.max() > 7:  # more than any frame has pixels
        raise ValueError(_DAMAGED)
    starts = ends - lengths + 1
    counts = np.add.reduceat((digits & 31) << 5 * (np.arange(len(digits)) - starts.repeat(lengths)), starts)
    counts -= (digits[ends] >> 4) << 5 * lengths
    counts[1::2], counts[2::2] = counts[1::2].cumsum(), counts[2::2].cumsum()
    return counts
