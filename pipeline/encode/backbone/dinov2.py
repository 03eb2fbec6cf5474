"""Running DINOv2: one photo a call, so that features never depend on their batch."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import constants as hub
from PIL import Image

from patchkin.files import write_whole
from patchkin.pipeline.encode.backbone.weights import Checkpoint, hub_weights, local_weights
from patchkin.pipeline.maths.arrays import TINY, Floats, Pixels, grid_shape, resized, softmax
from patchkin.pipeline.reporting import Reporter

PATCH = 14
TRAINED_GRID = 37
CPU, GPU = "CPUExecutionProvider", "CUDAExecutionProvider"
GRAPH_VERSION = 2
"""Part of a built graph's file name. Raise it whenever onnx_graph changes."""

_PROBE_MATRIX = np.repeat(np.array([[1], [-1]], np.float32), 64, axis=1).repeat(16, axis=0)
_loading = threading.Lock()
_loaded: dict[tuple[Checkpoint, Path | None, bool, int], Backbone] = {}


class Backbone:
    def __init__(self, graph: Path | bytes, provider: str = CPU, threads: int = 1) -> None:
        self._session = _start_session(graph, provider, threads)

    def look(self, pixels: Pixels) -> tuple[Floats, Floats]:
        """The last hidden state of an RGB photo whose sides are multiples of 14, and where the class token looks.

        The state is (tokens, width): the class token, the registers, then the patches row by row.
        The attention is (rows, columns): the logarithm of each patch's share, in which an even share is 0.
        """
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        patches = pixels.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2).reshape(rows * columns, -1)
        inputs = {"patches": patches, "down": _bicubic_matrix(rows), "across": _bicubic_matrix(columns)}
        tokens, queries, keys = self._session.run(None, inputs)
        shares = softmax(np.vecdot(keys[-len(patches) :], queries[0]) / queries.shape[2] ** 0.5, axis=0).mean(axis=1)
        return tokens[0], np.log(shares * len(patches) + TINY).reshape(rows, columns)

    def describe(self, pixels: Pixels, patches: int) -> tuple[Floats, Floats]:
        """A photo of any size as about this many tokens, (rows, columns, width), and the attention on them."""
        rows, columns = grid_shape(patches, *pixels.shape[:2])
        tokens, attention = self.look(resized(pixels, rows * PATCH, columns * PATCH))
        return tokens[-rows * columns :].reshape(rows, columns, -1), attention


def load_backbone(
    checkpoint: Checkpoint, folder: Path | None, reporter: Reporter, *, gpu: bool = False, threads: int = 1
) -> Backbone:
    """This process's copy of the backbone. `folder` holds the weights; without it they come from the hub.

    With `gpu`, it runs on one if there is one.
    """
    with _loading:
        if (key := (checkpoint, folder, gpu, threads)) not in _loaded:
            provider = GPU if gpu and _gpu_works() else CPU
            int8 = provider == CPU and int8_is_right()  # ONNX Runtime has no GPU kernel for our quantised layers
            _loaded[key] = Backbone(_built_graph(checkpoint, folder, reporter, int8=int8), provider, threads)
        return _loaded[key]


def int8_is_right() -> bool:
    """Whether this processor multiplies the largest quantised values without saturating."""
    rows = np.ones((16, 64), np.float32)
    return np.allclose(_start_session(_probe()).run(None, {"rows": rows})[0], rows @ _PROBE_MATRIX.T, rtol=0.01)


def _gpu_works() -> bool:
    """The GPU build of ONNX Runtime offers CUDA even on a machine without a card, and then falls back."""
    return GPU in onnxruntime.get_available_providers() and GPU in _start_session(_probe(), GPU).get_providers()


def _probe() -> Path | bytes:
    def build() -> bytes:
        from patchkin.pipeline.encode.backbone.onnx_graph import int8_product

        return int8_product(_PROBE_MATRIX)

    return _cached("probe", build)


def _built_graph(checkpoint: Checkpoint, folder: Path | None, reporter: Reporter, *, int8: bool) -> Path | bytes:
    def build() -> bytes:
        from safetensors.numpy import load_file

        from patchkin.pipeline.encode.backbone.onnx_graph import dinov2

        file = local_weights(checkpoint, folder) if folder and folder.exists() else hub_weights(checkpoint, reporter)
        return dinov2(checkpoint, load_file(file), int8=int8)

    return _cached(f"{checkpoint.sha256[:12]}-{'int8' if int8 else 'float'}", build)


def _cached(name: str, build: Callable[[], bytes]) -> Path | bytes:
    """A graph's file in the cache, or the graph itself if it had to be built. The cache may be read-only."""
    path = Path(hub.HF_ASSETS_CACHE) / "patchkin" / f"{name}-v{GRAPH_VERSION}.onnx"
    if os.access(path, os.R_OK):
        return path
    graph = build()
    with suppress(OSError):
        write_whole(path, graph)
    return graph


def _start_session(graph: Path | bytes, provider: str = CPU, threads: int = 1) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # or idle threads slow the steps that follow
    return onnxruntime.InferenceSession(graph, options, providers=[provider])


@cache
def _bicubic_matrix(size: int) -> Floats:
    """Antialiased bicubic resizing along one axis, as the model was trained with. Shape (size, 37)."""
    identity = Image.fromarray(np.eye(TRAINED_GRID, dtype=np.float32))
    return np.asarray(identity.resize((TRAINED_GRID, size), Image.Resampling.BICUBIC))
