"""Check the geometric-context estimate against photos whose sky, horizontal and vertical surfaces are labelled."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.harness import headline
from patchkin.pipeline.encode.regions import region_means, watershed_regions
from patchkin.pipeline.evaluate.scoring import summarise, tally
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.inputs.truth import Classes, read_truth
from patchkin.pipeline.learn.graphlets.surfaces import KINDS, estimated_surfaces
from patchkin.pipeline.maths.arrays import resampled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with images/, masks/ and classes.txt")
    data = parser.parse_args().data
    classes = Classes.read(data / "classes.txt")
    kind_of = np.array([*(KINDS.index(name) if name in KINDS else -1 for name in classes.names), -1])

    photos, counts = sorted((data / "images").iterdir()), {"the estimate": 0, "height alone": 0}
    for path in photos:
        pixels, truth = decode(path).pixels, kind_of[read_truth(data / "masks" / f"{path.stem}.png", classes)]
        regions = watershed_regions(pixels, 80)
        depth = region_means(regions, np.indices(regions.shape)[0]) / len(regions)
        by_height = np.select([depth < 0.25, depth > 0.7], [0, 1], 2)
        for name, kinds in zip(counts, [estimated_surfaces(pixels, regions).argmax(axis=1), by_height], strict=True):
            counts[name] += tally(truth, resampled(kinds[regions], *truth.shape), len(KINDS))
    for name, counted in counts.items():
        print(f"{name}: {headline(summarise(counted, KINDS, len(photos)))}")


if __name__ == "__main__":
    main()
