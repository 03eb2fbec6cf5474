"""Which photos an export covers, and their masks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from patchkin.errors import InputError
from patchkin.pipeline.ingest.sources import Member
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.maths.arrays import Ints, Pixels
from patchkin.pipeline.reporting import Reporter
from patchkin.pipeline.workers import in_threads


def check_batch(batch: int | None, batches: set[int]) -> None:
    if batch is not None and batch not in batches:
        raise InputError(f"There is no batch {batch}; the workspace has {', '.join(map(str, sorted(batches)))}.")


@dataclass(frozen=True)
class Selection:
    trained: Snapshot
    batch: int | None
    reporter: Reporter

    def __post_init__(self) -> None:
        check_batch(self.batch, {member.photo.batch for member in self.trained.members})

    @property
    def members(self) -> list[Member]:
        return [member for member in self.trained.members if self.batch in (None, member.photo.batch)]

    @property
    def classes(self) -> dict[int, str]:
        """By mask value, those that the model can paint. A label that was merged, ignored or emptied is not one."""
        return {value: self.trained.class_names[value] for value in sorted(self.trained.model.classes.tolist())}

    def each[T](self, convert: Callable[[Member, Ints, Pixels], T]) -> Iterator[T]:
        """Convert each member's mask and confidence, on all cores and in order."""

        def work(member: Member) -> T:
            return convert(member, *self.trained.segment(self.trained.cached(member.photo.digest), member.labels))

        members = self.members
        return self.reporter.track("Exporting", in_threads(work, members), len(members))
