"""DINOv2's forward pass as an ONNX graph, built from the published weights so that users need no torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from patchkin.pipeline.encode.backbone.weights import Checkpoint
from patchkin.pipeline.maths.arrays import Floats

Weights = Mapping[str, Floats]

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
RUNTIME_DOMAIN = "com.microsoft"

# x86 processors without VNNI add pairs of byte products in 16 bits. 2 x 255 x 63 fits; full bytes overflow.
LARGEST_WEIGHT = 63


class Graph:
    """Collects nodes. Values are passed around by name; arrays become constants."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def apply(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, [self._name(x) for x in inputs], [output], **attributes))
        return output

    def split(self, value: str, parts: int) -> list[str]:
        outputs = [f"{value}.{part}" for part in range(parts)]
        self.nodes.append(helper.make_node("Split", [value], outputs, axis=-1, num_outputs=parts))
        return outputs

    def linear(self, value: str, matrix: Floats, bias: Floats, *, int8: bool) -> str:
        """value @ matrix.T + bias."""
        if not int8:
            return self.apply("Add", self.apply("MatMul", value, matrix.T), bias)
        scales = np.abs(matrix).max(axis=1) / LARGEST_WEIGHT
        steps = np.rint(matrix.T / scales).astype(np.int8)
        return self.apply("DynamicQuantizeMatMul", value, steps, scales, "", bias, domain=RUNTIME_DOMAIN)

    def serialise(self, inputs: Mapping[str, tuple[int, Sequence[int | str]]], *outputs: str) -> bytes:
        graph = helper.make_graph(
            self.nodes,
            "patchkin",
            [helper.make_tensor_value_info(name, kind, shape) for name, (kind, shape) in inputs.items()],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None) for output in outputs],
            self.constants,
        )
        opsets = [helper.make_opsetid("", 18), helper.make_opsetid(RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def _name(self, value: str | NDArray[Any]) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name


def dinov2(checkpoint: Checkpoint, weights: Weights, *, int8: bool) -> bytes:
    """One graph for all sizes. It returns the tokens, (1, class token + registers + patches, width), and
    the last block's queries and keys, (tokens, heads, width / heads).

    Inputs: `patches`, one row of RGB bytes a patch, and `down` and `across`, the matrices
    that resize the position embedding to the photo's rows and columns.
    """
    graph = Graph()
    tokens = _embedding(graph, weights)
    for layer in range(sum(name.endswith("norm1.weight") for name in weights)):
        tokens, queries, keys = _Block(graph, checkpoint, weights, f"encoder.layer.{layer}.", int8).apply(tokens)
    tokens = graph.apply(
        "LayerNormalization", tokens, weights["layernorm.weight"], weights["layernorm.bias"], epsilon=1e-6
    )
    by_head = np.array([-1, checkpoint.heads, len(weights["layernorm.bias"]) // checkpoint.heads])
    inputs = {
        "patches": (TensorProto.UINT8, ("patch", "byte")),
        "down": (TensorProto.FLOAT, ("row", "trained")),
        "across": (TensorProto.FLOAT, ("column", "trained")),
    }
    return graph.serialise(inputs, tokens, *(graph.apply("Reshape", part, by_head) for part in (queries, keys)))


def int8_product(matrix: Floats) -> bytes:
    """A graph of one quantised layer, to try this processor's arithmetic."""
    graph = Graph()
    product = graph.linear("rows", matrix, np.zeros(len(matrix), np.float32), int8=True)
    return graph.serialise({"rows": (TensorProto.FLOAT, ("row", matrix.shape[1]))}, product)


def _embedding(graph: Graph, weights: Weights) -> str:
    # The ImageNet normalisation is linear, so it folds into the projection.
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(0, 2, 3, 1) / IMAGENET_DEVIATION
    bias = weights["embeddings.patch_embeddings.projection.bias"] - (kernel @ IMAGENET_MEAN).sum(axis=(1, 2))
    width = len(bias)
    pixels = graph.apply("Cast", "patches", to=TensorProto.FLOAT)
    patches = graph.linear(pixels, kernel.reshape(width, -1), bias, int8=False)

    trained = weights["embeddings.position_embeddings"]
    side = round((trained.shape[1] - 1) ** 0.5)
    rows = graph.apply("MatMul", "down", trained[0, 1:].reshape(side, side * width))
    positions = graph.apply("MatMul", "across", graph.apply("Reshape", rows, np.array([-1, side, width])))
    patches = graph.apply("Add", patches, graph.apply("Reshape", positions, np.array([1, -1, width])))

    class_token = weights["embeddings.cls_token"] + trained[:, :1]
    return graph.apply("Concat", class_token, weights["embeddings.register_tokens"], patches, axis=1)


class _Block:
    """One transformer block."""

    def __init__(self, graph: Graph, checkpoint: Checkpoint, weights: Weights, prefix: str, int8: bool) -> None:
        self.graph, self.checkpoint, self.prefix, self.int8 = graph, checkpoint, prefix, int8
        self.weights = {name.removeprefix(prefix): w for name, w in weights.items() if name.startswith(prefix)}

    def apply(self, tokens: str) -> tuple[str, str, str]:
        """The new tokens, and the queries and keys that made them."""
        projections = [f"attention.attention.{part}" for part in ("query", "key", "value")]
        parts = self.graph.split(self._normalised_linear(tokens, "norm1", projections), 3)
        attended = self.graph.apply(
            "MultiHeadAttention", *parts, num_heads=self.checkpoint.heads, domain=RUNTIME_DOMAIN
        )
        tokens = self._add_scaled(tokens, attended, "attention.output.dense", "layer_scale1")
        hidden = self._normalised_linear(tokens, "norm2", ["mlp.fc1"])
        hidden = self.graph.apply("Gelu", hidden, domain=RUNTIME_DOMAIN)
        return self._add_scaled(tokens, hidden, "mlp.fc2", "layer_scale2"), parts[0], parts[1]

    def _normalised_linear(self, tokens: str, norm: str, layers: Sequence[str]) -> str:
        matrix = np.concatenate([self.weights[f"{layer}.weight"] for layer in layers])
        bias = np.concatenate([self.weights[f"{layer}.bias"] for layer in layers])
        gain, shift = self.weights[f"{norm}.weight"], self.weights[f"{norm}.bias"]
        # Moving the root of each channel's gain into the matrix evens out what both sides must fit in a byte.
        moved = np.sqrt(np.maximum(np.abs(gain), 1e-3))
        normalised = self.graph.apply("LayerNormalization", tokens, gain / moved, epsilon=1e-6)
        return self.graph.linear(normalised, matrix * moved, bias + matrix @ shift, int8=self.int8)

    def _add_scaled(self, tokens: str, branch: str, layer: str, layer_scale: str) -> str:
        scale = self.weights[f"{layer_scale}.lambda1"]
        matrix, bias = self.weights[f"{layer}.weight"] * scale[:, None], self.weights[f"{layer}.bias"] * scale
        int8 = self.int8 and self.prefix + layer not in self.checkpoint.float_layers
        return self.graph.apply("Add", tokens, self.graph.linear(branch, matrix, bias, int8=int8))
