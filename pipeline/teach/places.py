"""The marks of a fix that names one label and one place: a point, a box, a region or a community."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from patchkin.errors import InputError
from patchkin.graphstore.schema import COMMUNITY, MEMBER_OF, REGION, REGIONS_PER_PHOTO
from patchkin.graphstore.workspace.catalogue import Catalogue, PhotoRecord
from patchkin.graphstore.workspace.ledger import ANSWER, BOX, PIXELS, POINT, FixRecord, Mark
from patchkin.graphstore.workspace.storage import Reader, Storage
from patchkin.pipeline.encode.encoder import Encoded
from patchkin.pipeline.ingest.sources import one_photo
from patchkin.pipeline.inputs.tags.vocabulary import BACKGROUND, Vocabulary, photo_labels
from patchkin.pipeline.inputs.text import folded, tidy
from patchkin.pipeline.learn.extents import box_pixels
from patchkin.pipeline.learn.marks import run_lengths

Numbers = Sequence[float]


def proposed(
    storage: Storage,
    label: str,
    *,
    region: int | None,
    community: int | None,
    photo: Path | None,
    at: Numbers | None,
    box: Numbers | None,
) -> tuple[FixRecord, list[Mark]]:
    """A fix and its marks, checked but not yet recorded."""
    places = [place for place in (region, community, at, box) if place is not None]
    if len(places) != 1 or (photo is None) != (at is None and box is None):
        raise InputError("A fix is for either one region or one community, or for one point or box in a photo.")
    storage.current()
    with storage.reading() as reader:
        label = _label_name(reader, label)
        if photo is not None:
            found, _ = one_photo(reader, photo)
            mark = _point(found, label, at) if box is None else _box(found, label, box)
            return FixRecord(kind="click" if box is None else "box", target=found.id, label=label, source=str(photo)), [
                mark
            ]
        if region is not None:
            if region not in reader.generation.read(REGION, "id", photos=[region // REGIONS_PER_PHOTO]).id.to_numpy():
                raise InputError(f"There is no Region with the id {region}.")
            kind, target, regions, was = "region", int(region), [int(region)], None
        else:
            kind, target = "community", int(community or 0)
            regions, was = _members(reader, target, label)
        digests = {photo.id: photo.digest for photo in reader.photos()}

    marks = []
    for number, own in groupby(sorted(regions), lambda region: region // REGIONS_PER_PHOTO):
        pixels = np.isin(
            Encoded.read(reader.cache, digests[number], "regions").regions(), np.array([*own]) % REGIONS_PER_PHOTO
        )
        marks.append(Mark(digests[number], ANSWER if was else PIXELS, label, run_lengths(pixels), was))
    return FixRecord(kind=kind, target=target, label=label, regions=len(regions)), marks


def box_mark(photo: PhotoRecord, label: str, box: Numbers) -> Mark:
    """`box` is in fractions of the frame. Background has no outline to find, so it takes all of its box."""
    if label == BACKGROUND:
        return Mark(photo.digest, PIXELS, label, run_lengths(box_pixels(box, (photo.height, photo.width))))
    return Mark(photo.digest, BOX, label, [float(side) for side in box])


def _label_name(catalogue: Catalogue, label: str) -> str:
    """As the workspace spells it, if it has that label."""
    vocabulary, label = Vocabulary.of(catalogue), tidy(label)
    if folded(label) == BACKGROUND:
        if not catalogue.settings.background:
            raise InputError("This workspace is trained with --no-background, so every pixel needs a label.")
        return BACKGROUND
    if folded(label) in ("", "void"):
        raise InputError(f"{label!r} cannot be the name of a label.")
    if not (spelling := vocabulary.spelling(label)):
        raise InputError(f"The tag {label!r} is ignored; lift that with `ingest --merge-tag TAG=TAG`.")
    return min((vocabulary.names[value] for value in vocabulary.values([label])), default=spelling)


def _point(photo: PhotoRecord, label: str, at: Numbers | None) -> Mark:
    point, sides = _numbers(at, "X,Y"), [photo.width, photo.height]
    if not ((point >= 0) & (point < sides)).all():
        raise InputError(f"{_spelled(point)} is outside the photo, which is {photo.width} x {photo.height} upright.")
    return Mark(photo.digest, POINT, label, ((np.floor(point) + 0.5) / sides).tolist())


def _box(photo: PhotoRecord, label: str, box: Numbers) -> Mark:
    sides, limits = _numbers(box, "LEFT,TOP,RIGHT,BOTTOM"), [photo.width, photo.height] * 2
    if not ((sides >= 0) & (sides <= limits)).all():
        raise InputError(f"{_spelled(sides)} is outside the photo, which is {photo.width} x {photo.height} upright.")
    if (sides[2:] - sides[:2] < 1).any() or (sides.max() <= 1 and (sides % 1).any()):
        raise InputError(f"A box is LEFT,TOP,RIGHT,BOTTOM in pixels, and {_spelled(sides)} holds none.")
    return box_mark(photo, label, (sides / limits).tolist())


def _numbers(given: object, form: str) -> np.ndarray:
    try:
        return np.array(given, float).reshape(form.count(",") + 1)
    except TypeError, ValueError:
        raise InputError(f"Expected {form} in pixels, not {given!r}.") from None


def _spelled(numbers: np.ndarray) -> str:
    return ",".join(f"{number:g}" for number in numbers)


def _members(reader: Reader, community: int, label: str) -> tuple[list[int], str]:
    """The regions that an answer is about, which are those that carry the community's label, and that label."""
    reader.require_model()
    if reader.settings.method != "communities":
        raise InputError("The graphlet cut has no communities; fix a --region instead.")
    generation = reader.generation
    communities, members, regions = generation[COMMUNITY], generation[MEMBER_OF], generation.read(REGION, "id", "label")
    if not (found := communities.label[communities.id == community].tolist()):
        raise InputError(f"There is no Community with the id {community}. A full cut gives them all new ids.")
    own = regions[regions.id.isin(members.source[members.target == community])]
    if (carrying := own.id[own.label == found[0]]).empty:
        raise InputError(f"Community {community} has changed since training; run `patchkin train` first.")

    values, labels = Vocabulary.of(reader).values([label]), photo_labels(reader)
    against = [photo.id for photo in reader.photos() if not values <= labels.get(photo.digest, values)]
    agreeing = carrying[~(carrying // REGIONS_PER_PHOTO).isin(against)]
    # Tags weed out the stray members. If they are against most, and no member has the label, they are overruled.
    overruled = 2 * len(agreeing) < len(carrying) and label not in set(own.label)
    chosen = carrying if overruled else agreeing
    return (chosen if len(chosen) else own.id[own.label == label]).tolist(), found[0]
