"""The stock way to the same masks: transformers and torch, a linear read-out, upsampling and PNG output.

It needs nothing of patchkin's, so it can run in an environment of its own. It prints its milliseconds a photo.
"""

import argparse
import time
from itertools import groupby
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel

MODEL = "facebook/dinov2-with-registers-small"
PATCH, PATCHES, BATCH, CLASSES = 14, 345, 8, 22
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406])[:, None, None], torch.tensor([0.229, 0.224, 0.225])[:, None, None]


def grid(path: Path) -> tuple[int, int]:
    with Image.open(path) as image:
        rows = round((PATCHES * image.height / image.width) ** 0.5)
    return rows, round(PATCHES / rows)


@torch.inference_mode()
def segment(model: torch.nn.Module, head: torch.nn.Module, paths: list[Path], out: Path) -> None:
    for (rows, columns), group in groupby(sorted(paths, key=grid), grid):  # a batch has one shape
        alike = list(group)
        for batch in (alike[start : start + BATCH] for start in range(0, len(alike), BATCH)):
            images = [Image.open(path).convert("RGB") for path in batch]
            resized = np.stack([image.resize((columns * PATCH, rows * PATCH)) for image in images])
            pixels = (torch.from_numpy(resized).permute(0, 3, 1, 2) / 255 - MEAN) / DEVIATION
            tokens = model(pixels.to(model.dtype)).last_hidden_state[:, -rows * columns :]
            logits = head(tokens.float()).unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
            for path, image, own in zip(batch, images, logits, strict=True):
                mask = torch.nn.functional.interpolate(own[None], image.size[::-1], mode="bilinear")[0].argmax(0)
                Image.fromarray(mask.byte().numpy()).save(out / f"{path.stem}.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("precision", choices=["float32", "bfloat16"])
    options = parser.parse_args()
    model = AutoModel.from_pretrained(MODEL, dtype=getattr(torch, options.precision)).eval()
    head, paths = torch.nn.Linear(model.config.hidden_size, CLASSES), sorted(options.photos.iterdir())
    options.out.mkdir(exist_ok=True)
    segment(model, head, paths[:1], options.out)
    started = time.perf_counter()
    segment(model, head, paths, options.out)
    print(1000 * (time.perf_counter() - started) / len(paths))


if __name__ == "__main__":
    main()
