"""The calls that the pages' scripts make to fix, undo and watch."""

from dataclasses import asdict
from typing import Any

from flask import Blueprint, abort, request

from patchkin.dashboard.site import site
from patchkin.pipeline.results import Changes

routes = Blueprint("corrections", __name__, url_prefix="/fixes")


@routes.get("/state")
def state() -> dict[str, Any]:
    applier = site().applier
    return {
        "working": applier.working,
        "changed": len(applier.changed),
        "failure": applier.error,
        "fixes": site().workspace.status().fixes,
    }


@routes.post("/add")
def add() -> dict[str, Any]:
    match request.get_json():
        case {"kind": "region", "target": int(target), "label": str(label)}:
            return _started(site().workspace.fix(label, region=target, apply=False))
        case {"kind": "community", "target": int(target), "label": str(label)}:
            return _started(site().workspace.fix(label, community=target, apply=False))
    return abort(400, "A fix needs a kind, a target and a label.")


@routes.post("/undo")
def undo() -> dict[str, Any]:
    return _started(site().workspace.undo_fix(apply=False))


def _started(changes: Changes) -> dict[str, Any]:
    site().applier.request()
    return state() | {"fix": asdict(changes)["fix"]}
