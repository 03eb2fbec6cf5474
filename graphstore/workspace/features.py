"""Each photo's arrays, in a file named by the photo's content, in a folder named by the settings that made it."""

import shutil
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from patchkin.errors import DamagedError
from patchkin.files import PARTIAL_SUFFIX, write_whole

Arrays = dict[str, NDArray[Any]]


def write_arrays(path: Path, arrays: Mapping[str, ArrayLike]) -> None:
    # safetensors copies each array's memory as it lies, whatever its strides.
    write_whole(path, save({name: np.asarray(array, order="C") for name, array in arrays.items()}))


def read_arrays(path: Path, *names: str) -> Arrays:
    try:
        with safe_open(path, "numpy") as file:
            return {name: file.get_tensor(name) for name in names or file.keys()}
    except (FileNotFoundError, SafetensorError) as error:
        raise DamagedError(path) from error


class FeatureCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def __contains__(self, digest: str) -> bool:
        return self._path(digest).is_file()

    def read(self, digest: str, *names: str) -> Arrays:
        """A photo's arrays: those named, or all."""
        return read_arrays(self._path(digest), *names)

    def written_at(self, digest: str) -> float:
        return self._path(digest).stat().st_mtime if digest in self else 0

    def __setitem__(self, digest: str, arrays: Arrays) -> None:
        write_arrays(self._path(digest), arrays)

    def discard(self, digests: Collection[str]) -> None:
        """Delete these photos' files, under every preset."""
        for preset in self._folder.parent.glob("*/"):
            for digest in digests:
                FeatureCache(preset)._path(digest).unlink(missing_ok=True)

    def discard_damaged(self) -> None:
        for path in self._folder.glob("*/*.safetensors"):
            try:
                read_arrays(path)
            except DamagedError:
                path.unlink()

    def discard_other_presets(self) -> None:
        for preset in self._folder.parent.glob("*/"):
            if preset != self._folder:
                shutil.rmtree(preset)

    def discard_partial_files(self) -> None:
        for path in self._folder.glob(f"*/.*{PARTIAL_SUFFIX}"):
            path.unlink()

    def _path(self, digest: str) -> Path:
        return self._folder / digest[:2] / f"{digest}.safetensors"
