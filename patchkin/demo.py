"""A small tagged set of composed scenes: cut-outs on textures, all from the photos inside scikit-image.

The astronaut is NASA's (public domain). The cat is Stefan van der Walt's and the cup Rachel Michetti's (CC0).
The brick and gravel are from CC0Textures, and the grass from linolafett (CC0).
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from skimage import data

from patchkin.errors import WorkspaceError
from patchkin.files import own
from patchkin.pipeline.inputs.photos import image_bytes
from patchkin.pipeline.masks.outputs import check_names
from patchkin.pipeline.masks.own_files import Entry, OwnFiles
from patchkin.pipeline.masks.pictures import mask_png
from patchkin.pipeline.maths.arrays import Floats, Pixels, resized
from patchkin.workspace import Workspace

DEMO_FOLDER = Path("patchkin-demo")
HEIGHT, WIDTH = 240, 320
CLASSES = ("background", "astronaut", "cat", "cup")
TINTS = {"brick": (1.25, 0.8, 0.65), "grass": (0.6, 1.05, 0.45), "gravel": (1.0, 0.97, 0.9)}


class Scene(NamedTuple):
    pixels: Pixels
    truth: Pixels
    """Positions in CLASSES."""
    tags: list[str]


def make_demo_set(folder: Path, count: int = 48, seed: int = 0) -> None:
    """Write photos/ and tags.csv, and masks/ and classes.txt to score against. Edited files are kept."""
    names = ("photos", "tags.csv", "masks", "classes.txt")
    check_names(folder, names)
    own(folder, names)
    rng, rows = np.random.default_rng(seed), ["image,tags"]
    things = CLASSES[1:]
    casts = [
        *([thing] for thing in things),
        *(list(pair) for pair in zip(things, things[1:] + things[:1], strict=True)),
        [],
    ]
    with OwnFiles(folder) as files:
        for number in range(count):
            scene, stem = compose(casts[number % len(casts)], rng), f"scene-{number:02}"
            files.write(Entry(f"photos/{stem}.jpg"), image_bytes(Image.fromarray(scene.pixels), "JPEG", quality=90))
            files.write(Entry(f"masks/{stem}.png"), mask_png(scene.truth, len(CLASSES)))
            rows.append(f"{stem}.jpg,{';'.join(scene.tags)}")
        files.write(Entry("tags.csv"), "".join(f"{row}\n" for row in rows).encode())
        files.write(Entry("classes.txt"), "".join(f"{name}\n" for name in CLASSES).encode())


def check_workspace(workspace: Workspace) -> None:
    """The demo must not add its scenes and labels to somebody's collection."""
    if workspace.exists and set(workspace.status().sources) - {str((DEMO_FOLDER / "photos").resolve())}:
        raise WorkspaceError(f"{workspace.folder} holds other photos; run the demo in another folder, or with -w DIR.")


def compose(things: list[str], rng: np.random.Generator) -> Scene:
    """Things side by side, in front of one texture above another."""
    upper, lower = (_texture(name, rng) for name in rng.permutation(list(TINTS))[:2])
    horizon = rng.integers(HEIGHT // 4, 3 * HEIGHT // 4)
    pixels, truth = np.concatenate([upper[:horizon], lower[horizon:]]), np.zeros((HEIGHT, WIDTH), np.uint8)

    for slot, thing in zip(rng.permutation(2), things, strict=False):
        cutout = _cutouts()[thing][:, :: rng.choice([-1, 1])]
        middle = (cutout.shape[1] / 2, cutout.shape[0] / 2)
        move = cv2.getRotationMatrix2D(middle, rng.uniform(-20, 20), rng.uniform(110, 160) / max(cutout.shape))
        move[:, 2] += np.array([WIDTH * (0.27 + 0.46 * slot), HEIGHT / 2]) + rng.uniform(-1, 1, 2) * (12, 40) - middle
        layer = cv2.warpAffine(np.ascontiguousarray(cutout), move, (WIDTH, HEIGHT))
        cover = layer[..., 3:] / 255
        pixels = pixels * (1 - cover) + layer[..., :3] * cover * rng.uniform(0.85, 1.15)
        truth[cover[..., 0] > 0.5] = CLASSES.index(thing)
    return Scene(pixels.clip(0, 255).astype(np.uint8), truth, sorted(things))


def _texture(name: str, rng: np.random.Generator) -> Floats:
    grey, scale = getattr(data, name)(), rng.uniform(0.9, 1.5)
    height, width = int(HEIGHT * scale), int(WIDTH * scale)
    top, left = rng.integers(grey.shape[0] - height), rng.integers(grey.shape[1] - width)
    crop = resized(grey[top : top + height, left : left + width], HEIGHT, WIDTH)
    return crop[..., None] * np.array(TINTS[name]) * rng.uniform(0.85, 1.15)


@cache
def _cutouts() -> dict[str, Pixels]:
    """RGBA pictures of each thing, within an outline in its source photo."""
    sources = {"astronaut": data.astronaut(), "cat": data.chelsea(), "cup": data.coffee()}
    outlines = {
        "astronaut": [
            (215, 17), (270, 27), (298, 75), (292, 115), (272, 150), (268, 190), (285, 232), (345, 270), (360, 345),
            (300, 385), (275, 430), (35, 430), (22, 330), (55, 250), (112, 212), (128, 170), (175, 148),
            (152, 95), (165, 45),
        ],
        "cat": [
            (45, 0), (385, 0), (372, 75), (358, 150), (340, 220), (300, 280), (240, 295), (150, 255), (65, 190),
            (30, 100),
        ],
        "cup": [
            (290, 17), (360, 32), (405, 75), (455, 130), (480, 220), (455, 310), (380, 372), (280, 390), (175, 365),
            (100, 300), (76, 215), (105, 135), (175, 80), (220, 32),
        ],
    }  # fmt: skip
    cutouts = {}
    for name, photo in sources.items():
        outline = np.array(outlines[name], np.int32)
        left, top, width, height = cv2.boundingRect(outline)
        alpha = cv2.fillPoly(np.zeros(photo.shape[:2], np.uint8), [outline], 255)
        cutouts[name] = resized(
            np.dstack([photo, alpha])[top : top + height, left : left + width], height // 2, width // 2
        )
    return cutouts
