"""The pretrained checkpoint, from a folder or from the Hugging Face hub."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from patchkin.errors import ModelError, first_line
from patchkin.pipeline.reporting import Reporter

WEIGHTS_FILE = "model.safetensors"
LONGEST_TIMEOUT = 2**31 // 1000
"""In seconds. The hub takes any from its environment variable, but a longer one overflows its transport's poll."""


@dataclass(frozen=True)
class Checkpoint:
    repository: str
    revision: str
    sha256: str
    megabytes: int
    heads: int
    float_layers: frozenset[str]
    """Layers whose inputs have outliers too large for 8 bits."""


DINOV2_SMALL = Checkpoint(
    repository="facebook/dinov2-with-registers-small",
    revision="0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    sha256="78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7",
    megabytes=88,
    heads=6,
    float_layers=frozenset({"encoder.layer.4.mlp.fc2"}),
)


def local_weights(checkpoint: Checkpoint, folder: Path) -> Path:
    """The checkpoint's file in `folder`. Any other weights would silently give other features."""
    path = folder if folder.is_file() else folder / WEIGHTS_FILE
    if not path.is_file():
        raise ModelError(f"There is no {WEIGHTS_FILE} in {folder}; it should be a copy of {checkpoint.repository}.")
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != checkpoint.sha256:
            raise ModelError(f"{path} is damaged, or is not {checkpoint.repository} at {checkpoint.revision[:7]}.")
    return path


def hub_weights(checkpoint: Checkpoint, reporter: Reporter) -> Path:
    """The checkpoint's file from the hub's cache, downloaded if this is its first use."""
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    path = try_to_load_from_cache(checkpoint.repository, WEIGHTS_FILE, revision=checkpoint.revision)
    if not isinstance(path, str):
        reporter.warn(f"Downloading {checkpoint.repository} ({checkpoint.megabytes} MB). This happens once.")
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
        try:
            path = hf_hub_download(checkpoint.repository, WEIGHTS_FILE, revision=checkpoint.revision)
        except Exception as error:  # the hub passes on the errors of three different transports
            raise ModelError(
                f"Cannot download {checkpoint.repository}; connect once, or give a copy with --weights DIR."
                f" ({first_line(error)})"
            ) from error
    return local_weights(checkpoint, Path(path))
