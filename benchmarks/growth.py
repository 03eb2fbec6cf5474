"""The cost and the accuracy of an update: run on the train split, add the val split, and compare with a fresh cut."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.harness import arguments, encode_once, headline, score, tags_of, timed_command, write_tags
from patchkin import Workspace


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--new-label", help="keep this label's photos out of the first batch")
    options = parser.parse_args()
    first, second = tags_of(options.data / "train"), tags_of(options.data / "val")
    first = {photo: tags for photo, tags in first.items() if options.new_label not in tags.split(";")}

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "photos").mkdir()

        def arrive(batch: dict[Path, str]) -> list[object]:
            for photo in batch:
                shutil.copy(photo, folder / "photos")
            write_tags(folder / "tags.csv", batch)
            return [folder / "photos", "--tags", folder / "tags.csv", "-w", folder / "workspace"]

        background = "--background" if options.background else "--no-background"
        run, _ = timed_command("run", *arrive(first), "--out", folder / "out", background)
        update = timed_command("ingest", *arrive(second))[0] + timed_command("train", "-w", folder / "workspace")[0]
        print(f"Run on {len(first):,}: {run:.0f} s. Adding {len(second):,}: {update:.0f} s, {update / run:.1%}.")

        workspace = Workspace(folder / "workspace")
        encode_once(workspace, options.data / "test/images")
        for title in ("Updated", "Cut afresh"):
            workspace.train(full=title == "Cut afresh")
            scores = score(workspace, options.data, "test")
            new = "".join(
                f"; IoU of {row.name} {row.iou:.1f}" for row in scores.classes if row.name == options.new_label
            )
            print(f"{title}: {headline(scores)}{new}")


if __name__ == "__main__":
    main()
