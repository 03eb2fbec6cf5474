"""Compare the built ONNX graphs with the `last_hidden_state` that transformers gave for one picture."""

import argparse
import time
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from patchkin.pipeline.encode.backbone.dinov2 import Backbone, int8_is_right
from patchkin.pipeline.encode.backbone.onnx_graph import dinov2
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL, hub_weights
from patchkin.pipeline.inputs.photos import decode
from patchkin.pipeline.maths.arrays import unit
from patchkin.pipeline.reporting import Reporter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="a folder with input.png and tokens.npy")
    folder = parser.parse_args().reference
    pixels, expected = decode(folder / "input.png").pixels, unit(np.load(folder / "tokens.npy").squeeze())
    weights = load_file(hub_weights(DINOV2_SMALL, Reporter()))

    print(f"This processor's int8 is {'right' if int8_is_right() else 'wrong'}.")
    for name in ("float", "int8"):
        backbone = Backbone(dinov2(DINOV2_SMALL, weights, int8=name == "int8"))
        cosines = (unit(backbone.look(pixels)[0]) * expected).sum(axis=1)
        started = time.perf_counter()
        for _ in range(10):
            backbone.look(pixels)
        print(f"{name}: mean cosine {cosines.mean():.4f}, {(time.perf_counter() - started) * 100:.0f} ms on one core")


if __name__ == "__main__":
    main()
