import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scipy.special import erf, softmax
from skimage import data

from patchkin import ModelError, Reporter
from patchkin.pipeline.encode.backbone import dinov2, onnx_graph
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL, hub_weights, local_weights
from patchkin.pipeline.maths.arrays import unit

PHOTO = np.asarray(Image.fromarray(data.chelsea()).resize((14 * 11, 14 * 7)))


@pytest.fixture(scope="module")
def weights_file():
    return hub_weights(DINOV2_SMALL, Reporter())


@pytest.fixture(scope="module")
def reference(weights_file):
    """The forward pass as the model's publishers describe it, with nothing folded or fused."""
    w = load_file(weights_file)

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(x, name):
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return standard * w[f"{name}.weight"] + w[f"{name}.bias"]

    pixels = (PHOTO / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    projection = "embeddings.patch_embeddings.projection"
    patches = np.einsum("rycxk,dkyx->rcd", pixels.reshape(7, 14, 11, 14, 3), w[f"{projection}.weight"])
    positions = w["embeddings.position_embeddings"][0]
    planes = positions[1:].T.reshape(384, 37, 37).copy()
    resized = np.dstack([Image.fromarray(plane).resize((11, 7), Image.Resampling.BICUBIC) for plane in planes])
    patches = (patches + w[f"{projection}.bias"] + resized).reshape(-1, 384)
    x = np.vstack([w["embeddings.cls_token"][0] + positions[0], w["embeddings.register_tokens"][0], patches])
    for block in (f"encoder.layer.{layer}" for layer in range(12)):
        q, k, v = (
            linear(norm(x, f"{block}.norm1"), f"{block}.attention.attention.{part}").reshape(-1, 6, 64).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = softmax(q @ k.swapaxes(1, 2) / 8, axis=2)
        attended = (attention @ v).swapaxes(0, 1).reshape(-1, 384)
        x = x + linear(attended, f"{block}.attention.output.dense") * w[f"{block}.layer_scale1.lambda1"]
        hidden = linear(norm(x, f"{block}.norm2"), f"{block}.mlp.fc1")
        x = x + linear(hidden * (1 + erf(hidden / 2**0.5)) / 2, f"{block}.mlp.fc2") * w[f"{block}.layer_scale2.lambda1"]
    on_patches = attention[:, 0, 5:]
    return norm(x, "layernorm"), (on_patches / on_patches.sum(axis=1, keepdims=True)).mean(axis=0)


def test_the_default_graph_stays_close_to_the_published_model(reference):
    tokens, _ = dinov2.load_backbone(DINOV2_SMALL, None, Reporter()).look(PHOTO)
    assert (unit(tokens) * unit(reference[0])).sum(axis=1).mean() > 0.98


@pytest.mark.parametrize("threads", [2, 7])
def test_more_threads_give_the_same_tokens(threads):
    alone, shared = (dinov2.load_backbone(DINOV2_SMALL, None, Reporter(), threads=count) for count in (1, threads))
    np.testing.assert_array_equal(alone.describe(PHOTO, 350)[0], shared.describe(PHOTO, 350)[0])


def test_a_processor_with_wrong_int8_gets_the_exact_float_graph(reference, weights_file, tmp_path, monkeypatch):
    # The probe is made to give wrong products, as a saturating processor would.
    right = onnx_graph.int8_product
    monkeypatch.setattr(onnx_graph, "int8_product", lambda matrix: right(matrix * 0.5))
    monkeypatch.setattr(dinov2.hub, "HF_ASSETS_CACHE", str(tmp_path))
    monkeypatch.setattr(dinov2, "_loaded", {})
    tokens, attention = dinov2.load_backbone(DINOV2_SMALL, weights_file.parent, Reporter()).look(PHOTO)
    np.testing.assert_allclose(tokens, reference[0], atol=2e-3)
    np.testing.assert_allclose(np.exp(attention).ravel() / 77, reference[1], rtol=0.01)


def test_other_weights_are_refused(tmp_path):
    with pytest.raises(ModelError, match=r"no model\.safetensors"):
        local_weights(DINOV2_SMALL, tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"something else")
    with pytest.raises(ModelError, match="damaged, or is not"):
        local_weights(DINOV2_SMALL, tmp_path)
