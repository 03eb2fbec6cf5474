"""Finding the workspace's photo that a mask or an annotation is for. Names are matched as rows of tags are."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from patchkin.errors import InputError
from patchkin.pipeline.inputs.folders import Listing
from patchkin.pipeline.inputs.tags.names import PhotoNames
from patchkin.pipeline.reporting import some_of

_REMEDY = "name it with its folders, as the workspace does"


class Target(NamedTuple):
    """One of the workspace's files."""

    path: str
    """As the workspace shows it: under its source's name when there are several sources."""
    location: Path
    """Absolute. The file may be away."""
    size: tuple[int, int]
    """Upright height and width."""


class TargetNames:
    def __init__(self, targets: Sequence[Target]) -> None:
        self.targets = targets
        self._by_path = {target.path: target for target in targets}
        self._exact = {str(target.location): target for target in targets} | self._by_path
        roots = {_split(target, 0)[0] for target in targets}
        root = roots.pop() if len(roots) == 1 else Path(targets[0].location.anchor)
        self._shown = PhotoNames(Listing(root, list(self._by_path)))

    def __contains__(self, name: object) -> bool:
        return name in self._exact or name in self._shown

    def meant(self, names: Iterable[str]) -> dict[str, Target]:
        """The target of each name that has one."""
        names = list(dict.fromkeys(names))
        # Shown paths go along, as they tell which folders are meant. A location could pass for another source's.
        loose = self._shown.meant((name for name in names if name in self._by_path or name not in self._exact), _REMEDY)
        found = {name: self._by_path[path] for name, path in loose.items()}
        found |= {name: self._exact[name] for name in names if name in self._exact}
        return found or self._within_sources(names)

    def no_match(self, where: Path, kind: str, example: str) -> InputError:
        return InputError(
            f"No {kind} in {where} matches a photo: it has {example!r}, and the photos have names like"
            f" {self.targets[0].path!r}. Ingest its photos first, or give it their names."
        )

    def _within_sources(self, names: list[str]) -> dict[str, Target]:
        """For names such as `images/1.jpg`, whose folder stands for a source that the workspace calls otherwise."""
        sources: dict[Path, dict[str, Target]] = defaultdict(dict)
        for target in self.targets:
            folder, path = _split(target, 1 if "/" in target.path else 0)
            sources[folder][path] = target
        names = [name for name in names if name.replace("\\", "/").rpartition("/")[2] in self._shown]
        found: dict[str, list[Target]] = defaultdict(list)
        for folder, targets in sources.items():
            for name, path in PhotoNames(Listing(folder, list(targets)), sources).meant(names, _REMEDY).items():
                found[name].append(targets[path])
        for name, options in found.items():
            if len(options) > 1:
                raise InputError(f"{name!r} could mean {some_of([target.path for target in options])}; {_REMEDY}.")
        return {name: options[0] for name, options in found.items()}


def _split(target: Target, depth: int) -> tuple[Path, str]:
    """The folder that the first `depth` parts of a target's path lead to, and the rest of the path."""
    rest = target.path.split("/")[depth:]
    return target.location.parents[: len(rest)][-1], "/".join(rest)
