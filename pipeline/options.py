"""The options of the commands, each declared once, and what choosing them does to a workspace.

An option that is left out, or is None, stays as the workspace remembers it.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from patchkin.errors import InputError
from patchkin.graphstore.workspace.catalogue import Catalogue
from patchkin.graphstore.workspace.settings import Settings
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL, local_weights
from patchkin.pipeline.inputs.tags.vocabulary import with_rules
from patchkin.pipeline.recipes import recipe_of

PathLike = str | os.PathLike[str]
Options = Mapping[str, Any]
"""Any of the kinds below, once it is `checked`."""

METHODS = ("communities", "graphlet-cut")


class PhotoOptions(TypedDict, total=False):
    tag_column: str | None
    tag_separator: str | None
    weights: PathLike | None
    scheduler: str | None


class ModelOptions(TypedDict, total=False):
    weights: PathLike | None
    segments: int | None


class PredictOptions(PhotoOptions, ModelOptions, total=False):
    overlays: bool


class GraphOptions(TypedDict, total=False):
    store: str | None
    parts: Mapping[str, object] | None


class IngestOptions(PhotoOptions, GraphOptions, total=False):
    ignore_tags: Iterable[str]
    merge_tags: Mapping[str, str] | None
    preset: str | None


class TrainOptions(GraphOptions, total=False):
    method: str | None
    background: bool | None
    full: bool
    surfaces: PathLike | None


class RunOptions(IngestOptions, TrainOptions, total=False):
    overlays: bool


def checked(options: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """The options that were given, with paths as Paths. The refusals here need no workspace."""
    if unknown := options.keys() - kind.__annotations__.keys():
        raise TypeError(f"There is no option {min(unknown)!r}; choose from {', '.join(kind.__annotations__)}.")
    if options.get("method") not in (None, *METHODS):
        raise InputError(f"There is no method {options['method']!r}; choose from {', '.join(METHODS)}.")
    readers: dict[str, Any] = {"weights": as_path, "surfaces": as_path, "ignore_tags": as_list}
    return {name: readers.get(name, lambda same: same)(value) for name, value in options.items() if value is not None}


def only(options: Options, kind: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in kind.__annotations__}


def as_path(path: PathLike) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file or folder, not {path!r}.")
    return Path(os.path.expanduser(path))


def as_list(names: Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def chosen(settings: Settings, options: Options) -> Settings:
    """The settings after these checked options. Another preset drops the parts chosen so far."""
    changes = {name: options[name] for name in ("preset", "method", "background") if name in options}
    parts = settings.parts if options.get("preset", settings.preset) == settings.preset else {}
    parts = parts | {name.replace("_", "-"): str(value) for name, value in options.get("parts", {}).items()}
    changes["parts"] = {name: text for name, text in parts.items() if text != "preset"}
    if folder := options.get("weights"):
        local_weights(DINOV2_SMALL, folder)  # checked now, and used for as long as it is there
        changes["weights"] = str(folder.resolve())
    if folder := options.get("surfaces"):
        changes["surfaces"] = None if folder == Path("none") else str(folder.resolve())
        if changes["surfaces"] and changes.get("method", settings.method) != "graphlet-cut":
            raise InputError("Only --method graphlet-cut uses --surfaces.")
    settings = replace(settings, store=options.get("store") or settings.store, **changes)
    return with_rules(settings, options.get("ignore_tags", ()), options.get("merge_tags", {}))


def remember(catalogue: Catalogue, options: Options) -> None:
    """Store the choices, and note what they outdate. Surface maps may have changed under the same name."""
    old, new = catalogue.settings, chosen(catalogue.settings, options)
    catalogue.settings, before, after = new, recipe_of(old), recipe_of(new)
    changed = (before, old.method, old.background) != (after, new.method, new.background)
    if changed or options.get("full") or "surfaces" in options:
        reason = "a full training was asked for" if options.get("full") else "the settings have changed"
        catalogue.state.outdate(reason, cut=options.get("full", False) or before.cutting != after.cutting)
