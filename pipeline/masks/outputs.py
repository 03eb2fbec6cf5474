"""A folder of masks: whose it is, where each photo's files go, and what becomes of those that no longer belong."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from patchkin.errors import InputError
from patchkin.files import digest_of, foreign_names, own, owned_names
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.inputs.tags.vocabulary import Vocabulary
from patchkin.pipeline.masks.own_files import Entry, OwnFiles
from patchkin.pipeline.masks.pictures import certifies_itself

MASKS, OVERLAYS, CLASSES, SET_ASIDE = "masks", "overlays", "classes.txt", "set-aside"
RUN, PREDICT, EXPORT = "run", "predict", "export"
KEPT_AS_EDITED = "{} is not as patchkin wrote it, and is kept; delete it to have it made again"

Owner = tuple[str, str]
"""A workspace's id, and a digest of where it is. It stays the owner if it is moved, or deleted and made again."""


def owner_of(workspace: str, root: Path) -> Owner:
    return workspace, digest_of(bytes(root.resolve()))


def run_origin(workspace: str, photo: int) -> str:
    return f"{workspace}/{photo}"


def read_stamp(files: OwnFiles, name: str, workspace: str) -> str:
    """The stamp of an edited mask that this workspace has read as it is now."""
    return f"read by {workspace} as {files.checksum(name)}"


def check_names(folder: Path, names: Sequence[str]) -> None:
    """A folder called `masks` that patchkin did not write may be somebody's hand-drawn truth."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; the output needs a folder.")
    if taken := foreign_names(folder, names):
        raise InputError(
            f"{folder / taken[0]} was not written by patchkin and would be overwritten; choose another --out."
        )


def check_output(folder: Path, owner: Owner, names: Sequence[str] = (MASKS, OVERLAYS, CLASSES)) -> None:
    """The refusals that need no model, and so can come before any work."""
    check_names(folder, names)
    with OwnFiles(folder) as files:
        if files.owner:
            files.require(CLASSES)
            if set(files.owner).isdisjoint(owner) and any(files.exists(entry.name) for entry in _masks(files)):
                raise InputError(f"{folder} holds the masks of another workspace; choose another --out, or delete it.")


def follow_renames(storage: Storage, folder: Path) -> None:
    """Give the labels their present names in the workspace's own classes.txt, so that `open_output` knows them."""
    with storage.reading() as reader:
        workspace, former, names = reader.state.workspace, set(reader.former_names()), Vocabulary.of(reader).classes
    if not former or not (folder / CLASSES).is_file():
        return
    with OwnFiles(folder) as files:
        if workspace in files.owner and not files.is_foreign(CLASSES):
            lines = (folder / CLASSES).read_text(encoding="utf-8").splitlines()
            present = [names[value] if (value, line) in former else line for value, line in enumerate(lines)]
            if present == names[: len(present)]:  # a copy of the workspace may have given out other values
                files.write(Entry(CLASSES), _lines(present))


@contextmanager
def open_output(
    folder: Path, owner: Owner, class_names: Sequence[str], names: Sequence[str] = (MASKS, OVERLAYS, CLASSES)
) -> Iterator[OwnFiles]:
    check_output(folder, owner, names)
    classes = _lines(class_names)
    with OwnFiles(folder) as files:
        earlier = (folder / CLASSES).read_bytes() if (folder / CLASSES).is_file() else b""
        if not classes.startswith(earlier) and (not files.owner or any(files.exists(e.name) for e in _masks(files))):
            raise InputError(
                f"{folder / CLASSES} names other classes, so the masks beside it would change their meaning;"
                " choose another --out, or delete the folder."
            )
        if not files.owner:
            _adopt(files)
        own(folder, names)
        files.set_owner(owner)
        files.write(Entry(CLASSES), classes)
        yield files


def check_clashes(files: OwnFiles, wanted: Iterable[Entry], digest: Callable[[Entry], str]) -> None:
    """Refuse to replace what was written for another photo or purpose. `run` and `export` each manage their own."""
    for new in wanted:
        old = files.entries.get(new.name)
        if not old or not old.command or old.command == new.command != PREDICT or old.origin == new.origin:
            continue
        if files.exists(new.name) and (EXPORT in (old.command, new.command) or old.photo != digest(new)):
            of_what = "" if EXPORT in (old.command, new.command) else " for another photo"
            raise InputError(
                f"{files.folder / new.name} was written by `{old.command}`{of_what}, and would be overwritten;"
                " choose another --out."
            )


def still_runs(files: OwnFiles, entry: Entry) -> Entry:
    """Where `predict` replaces `run`'s file of the same photo, keep `run` as its owner, which may delete it."""
    old = files.entries.get(entry.name, entry)
    same = (old.command, entry.command, old.photo) == (RUN, PREDICT, entry.photo)
    return entry._replace(command=RUN, origin=old.origin) if same else entry


def tidy_run(files: OwnFiles, wanted: Sequence[Entry], *, overlays: bool) -> list[str]:
    """Leave only `wanted` of what `run` wrote. An edited file follows its photo, or is set aside. Returns those."""
    places = {entry.name: entry for entry in wanted}
    parked = []
    for entry in list(files.entries.values()):
        place = places.get(entry.name)
        if place and not entry.command:
            files.record(entry := place._replace(stamp="", checksum=entry.checksum))
        unwanted = place and not overlays and entry.name.startswith(OVERLAYS) and entry.stamp != place.stamp
        if entry.command != RUN or (place and _same_photo(entry, place) and not unwanted):
            continue
        if not files.is_foreign(entry.name):
            files.delete(entry.name)
        elif not entry.name.startswith(SET_ASIDE) and not (place and _same_photo(entry, place)):
            parked.append(_park(files, entry))  # first, as two photos may have swapped their names

    by_photo: dict[str, list[Entry]] = {}
    for place in wanted:
        for key in (place.photo, place.origin):
            by_photo.setdefault(key, []).append(place)
    for entry in [entry for entry in files.entries.values() if entry.name.startswith(SET_ASIDE)]:
        for place in by_photo.get(entry.photo) or by_photo.get(entry.origin, []):
            if Path(place.name).suffix == Path(entry.name).suffix and not files.is_foreign(place.name):
                files.move(entry.name, place._replace(previous=files.checksum(place.name) or ""))
                break
    return [name for name in parked if name in files.entries]


def _lines(names: Iterable[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode()


def _masks(files: OwnFiles) -> Iterator[Entry]:
    return (entry for entry in files.entries.values() if entry.name.startswith((f"{MASKS}/", f"{SET_ASIDE}/")))


def _same_photo(entry: Entry, place: Entry) -> bool:
    return entry.photo == place.photo or entry.origin == place.origin


def _park(files: OwnFiles, entry: Entry) -> str:
    own(files.folder, [SET_ASIDE])
    names = (f"{SET_ASIDE}/{number}/{entry.name}" for number in count(1))
    name = next(name for name in names if not files.exists(name))
    files.move(entry.name, entry._replace(name=name))
    return name


def _adopt(files: OwnFiles) -> None:
    """Enter what patchkin wrote here before it kept a record. Such files carry their own proof."""
    owned = owned_names(files.folder)
    if CLASSES in owned:
        files.record(Entry(CLASSES, checksum=files.checksum(CLASSES) or ""))
    for path in (path for name in owned & {MASKS, OVERLAYS} for path in (files.folder / name).rglob("[!.]*.*")):
        if path.is_file() and (name := path.relative_to(files.folder).as_posix()) not in files.entries:
            files.record(Entry(name, checksum=(certifies_itself(path) and files.checksum(name)) or ""))
