"""Train on a data set's train split from tags alone, score another split without its tags, and time each stage."""

import tempfile
from pathlib import Path

from benchmarks.harness import Stopwatch, arguments, headline, opened, score


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--preset")
    parser.add_argument("--part", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--method")
    parser.add_argument("--store")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        watch, train = Stopwatch(), options.data / "train"
        workspace = opened(options, scratch, watch)
        with watch.stage("run, in all"):
            workspace.run(
                train / "images", train / "tags.csv", Path(scratch, "out"), background=options.background,
                preset=options.preset, method=options.method, store=options.store, full=True,
                parts=dict(part.split("=") for part in options.part),
            )  # fmt: skip
        scores = score(workspace, options.data, options.split)
        print(f"{options.data.name}, {workspace.status().photos:,} photos; {options.split}: {headline(scores)}")
        watch.show()


if __name__ == "__main__":
    main()
