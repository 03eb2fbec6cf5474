"""Running DINOv2: one photo a call, on one core, so that features never depend on their batch."""

import threading
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from huggingface_hub import constants as hub
from PIL import Image

from graphstore.files import write_whole
from pipeline.arrays import Floats, Pixels
from pipeline.backbone.weights import Checkpoint, hub_weights, local_weights
from pipeline.reporting import Reporter

PATCH = 14
TRAINED_GRID = 37
GRAPH_VERSION = 1
"""Part of a built graph's file name. Raise it whenever onnx_graph changes."""

_loading = threading.Lock()
_loaded: dict[tuple[Checkpoint, Path | None], "Backbone"] = {}


class Backbone:
    def __init__(self, graph: Path | bytes) -> None:
        self._session = _start_session(graph)

    def tokens(self, pixels: Pixels) -> Floats:
        """The last hidden state of an RGB photo whose sides are multiples of 14.

        Shape (tokens, width): the class token, the registers, then the patches row by row.
        """
        rows, columns = pixels.shape[0] // PATCH, pixels.shape[1] // PATCH
        patches = pixels.reshape(rows, PATCH, columns, PATCH * 3).swapaxes(1, 2).reshape(rows * columns, -1)
        inputs = {"patches": patches, "down": _bicubic_matrix(rows), "across": _bicubic_matrix(columns)}
        return self._session.run(None, inputs)[0][0]


def load_backbone(checkpoint: Checkpoint, folder: Path | None, reporter: Reporter) -> Backbone:
    """This process's one copy of the backbone. `folder` holds the weights; without it they come from the hub."""
    with _loading:
        if (checkpoint, folder) not in _loaded:
            _loaded[checkpoint, folder] = Backbone(_built_graph(checkpoint, folder, reporter))
        return _loaded[checkpoint, folder]


def int8_is_right() -> bool:
    """Whether this processor multiplies the largest quantised values without saturating."""
    probe = _cache_folder() / f"probe-v{GRAPH_VERSION}.onnx"
    matrix = np.repeat(np.array([[1], [-1]], np.float32), 64, axis=1).repeat(16, axis=0)
    if not probe.is_file():
        from pipeline.backbone.onnx_graph import int8_product

        write_whole(probe, int8_product(matrix))
    rows = np.ones((16, 64), np.float32)
    return np.allclose(_start_session(probe).run(None, {"rows": rows})[0], rows @ matrix.T, rtol=0.01)


def _built_graph(checkpoint: Checkpoint, folder: Path | None, reporter: Reporter) -> Path:
    int8 = int8_is_right()
    path = _cache_folder() / f"{checkpoint.sha256[:12]}-{'int8' if int8 else 'float'}-v{GRAPH_VERSION}.onnx"
    if not path.is_file():
        from safetensors.numpy import load_file

        from pipeline.backbone.onnx_graph import dinov2

        file = local_weights(checkpoint, folder) if folder and folder.exists() else hub_weights(checkpoint, reporter)
        write_whole(path, dinov2(checkpoint, load_file(file), int8=int8))
    return path


def _cache_folder() -> Path:
    return Path(hub.HF_ASSETS_CACHE) / "patchkin"


def _start_session(graph: Path | bytes) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@cache
def _bicubic_matrix(size: int) -> Floats:
    """Antialiased bicubic resizing along one axis, as the model was trained with. Shape (size, 37)."""
    identity = Image.fromarray(np.eye(TRAINED_GRID, dtype=np.float32))
    return np.asarray(identity.resize((TRAINED_GRID, size), Image.Resampling.BICUBIC))
