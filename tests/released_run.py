"""Run by the released code: write a workspace with a history, and print what it holds. Arguments: folder, store."""

import json
import sys
from dataclasses import astuple
from pathlib import Path

from patchkin import Workspace

folder, store = Path(sys.argv[1]), sys.argv[2]
workspace = Workspace(folder / "workspace")
workspace.ingest(folder / "photos", folder / "tags.csv", preset="fast", merge_tags={"cat": "pet"})
workspace.remove(folder / "photos" / "scene-00.jpg")  # so that ids are not positions
workspace.train()
workspace.fix("cup", region=7003, apply=False)
workspace.fix("background", community=int(workspace.query("communities", {"label": "pet"}).community[0]), apply=False)
workspace.train(store=store)
assert workspace.status().format == 2
print(json.dumps({"classes": workspace.classes(), "fixes": [astuple(fix) for fix in workspace.fixes()]}))
