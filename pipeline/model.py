"""The trained model: all that is needed to segment a photo, with no graph."""

import io
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from graphstore.features import read_arrays, write_arrays
from pipeline.arrays import Ints, Pixels, resampled, softmax
from pipeline.encoding import Appearance
from pipeline.head import Head
from pipeline.masks import refine

MODEL_FILE = "model.safetensors"


@dataclass(frozen=True)
class Model:
    head: Head
    values: Ints
    """The mask value of each of the head's classes. The first is the background's."""
    background: bool

    @classmethod
    def load(cls, path: Path) -> Self:
        arrays = read_arrays(path)
        return cls(
            Head(arrays["centre"], arrays["weights"], arrays["bias"]), arrays["values"], bool(arrays["background"])
        )

    def save(self, path: Path) -> None:
        write_arrays(path, {**vars(self.head), "values": self.values, "background": np.array(self.background)})

    def segment(
        self, appearance: Appearance, tags: Collection[int] | None = None, size: tuple[int, int] | None = None
    ) -> tuple[Ints, Pixels]:
        """A mask, at the photo's own size unless another is given, and each pixel's confidence out of 255.

        `tags` restrict the labels. With none left to choose from and no background, nothing is restricted.
        """
        allowed = np.array([value in (tags or ()) for value in self.values.tolist()])
        if tags is None or not (self.background or allowed.any()):
            allowed[:] = True
        allowed[0] = self.background
        probabilities = softmax(self.head.logits(appearance.tokens)[..., allowed])
        height, width = size or appearance.size.tolist()
        mask, confidence = refine(probabilities, self.values[allowed], appearance.grey()).decide(height, width)
        if len(appearance.opacity):
            clear = resampled(np.asarray(Image.open(io.BytesIO(appearance.opacity.tobytes()))), height, width) == 0
            mask[clear], confidence[clear] = 0, 255
        return mask, confidence
