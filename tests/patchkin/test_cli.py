"""The commands, each in a process of its own."""

import csv
import json
import os
import re
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from patchkin import Reporter, Workspace
from patchkin.cli.commands import app
from patchkin.demo import make_demo_set
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL, hub_weights
from patchkin.pipeline.recipes import PARTS, PRESETS
from tests.helpers import assert_one_line, patchkin, read_masks

ROOT = Path(__file__).parents[2]
# Python raises an audit event for every connection and name look-up, whichever library makes it.
WITHOUT_NETWORK = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("Network use:", arguments, file=sys.stderr)
        os._exit(9)
sys.addaudithook(refuse)
from patchkin.cli import main
main()
"""


def test_the_demo_runs_offline_on_a_local_copy_of_the_weights(tmp_path):
    weights = hub_weights(DINOV2_SMALL, Reporter())
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights/model.safetensors").symlink_to(weights)
    environment = os.environ | {"HF_HOME": str(tmp_path / "empty"), "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [sys.executable, "-c", WITHOUT_NETWORK, "demo", "--weights", "weights"]
    demo = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
    assert demo.returncode == 0, demo.stderr
    assert "patchkin-out/overlays" in demo.stdout
    assert len(read_masks(tmp_path / "patchkin-out/masks")) == 48

    status = json.loads(patchkin("status", "--json", cwd=tmp_path).stdout)
    assert (status["photos"], status["labels"], status["preset"]) == (48, 3, "balanced")
    truth = ["patchkin-demo/photos", "--masks", "patchkin-demo/masks", "--classes", "patchkin-demo/classes.txt"]
    assert json.loads(patchkin("evaluate", *truth, "--json", cwd=tmp_path).stdout)["miou"] > 75


def test_the_commands_that_the_demo_prints_run_without_an_active_environment(tmp_path):
    def shell(line):
        environment = os.environ | {"PATH": os.defpath}
        return subprocess.run(
            line, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    # A preset that the workspace remembers makes the demo quick.
    make_demo_set(tmp_path / "patchkin-demo", count=2)
    Workspace(tmp_path / "my work").ingest(tmp_path / "patchkin-demo/photos", preset="fast")
    printed = shell(f"{shlex.quote(str(Path(sys.executable).with_name('patchkin')))} demo -w 'my work'").stdout
    query, serve = printed.splitlines()[-2:]
    assert "astronaut" in shell(query).stdout
    assert "--port" in shell(f"{serve} --help").stdout


def test_the_demo_leaves_a_real_collection_alone(trained, tmp_path):
    assert_one_line(patchkin("demo", "-w", trained.folder, cwd=tmp_path), "holds other photos")


def test_each_command_in_turn(project, scenes):
    def succeed(*arguments):
        result = patchkin(*arguments, "-w", "workspace", cwd=project.folder)
        assert result.returncode == 0, result.stderr
        return result.stdout

    project.retag({"scene-06.jpg": ["=1+1", "[red]\x1b[2J"]})
    assert "28 new" in succeed("ingest", "photos", "--tags", "tags.csv", "--preset", "fast")
    assert_one_line(patchkin("predict", "photos", "-w", "workspace", cwd=project.folder), "not trained")
    assert re.search(r"trained +yes", succeed("train"))
    assert "Wrote 1 mask" in succeed("predict", "photos/scene-01.jpg", "--out", "out")
    table = succeed("evaluate", "photos", "--masks", scenes / "masks", "--classes", scenes / "classes.txt")
    assert re.search(r"^cat( +\d+\.\d){4}$", table, re.MULTILINE)

    label = "MATCH (l:Label {value: $value}) RETURN l.name AS name, l.value AS value"
    assert json.loads(succeed("query", label, "-p", "value=1", "--json")) == [{"name": "=1+1", "value": 1}]
    assert list(csv.reader(succeed("query", label, "-p", "value=1", "--csv").splitlines()))[1] == ["'=1+1", "1"]
    assert "[red]" in (shown := succeed("query", "MATCH (l:Label) RETURN l.name"))
    assert "\x1b" not in shown
    assert "all.json" in succeed("export", "coco", "--out", "all.json")
    assert "Removed 1 file" in succeed("remove", "photos/scene-00.jpg")


def test_what_goes_wrong_is_one_line(scenes, tmp_path):
    def attempt(*arguments, **environment):
        return patchkin(*arguments, cwd=tmp_path, env=os.environ | environment)

    assert_one_line(attempt("run", "nowhere"), "no folder or photo at nowhere")
    assert_one_line(attempt("status"), "no workspace at")
    assert not list(tmp_path.iterdir())

    ingest = ["ingest", scenes / "photos", "--tags", scenes / "tags.csv"]
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        assert_one_line(attempt(*ingest, "--store", f"bolt://127.0.0.1:{unserved.getsockname()[1]}"), "Cannot reach")
    with_password = attempt(*ingest, "--store", "bolt://neo4j:secret@127.0.0.1")
    assert_one_line(with_password, "NEO4J_PASSWORD")
    assert "secret" not in with_password.stderr

    offline = attempt(*ingest, HF_HOME=str(tmp_path / "hub"), HF_HUB_CACHE=str(tmp_path / "hub"), HF_HUB_OFFLINE="1")
    assert_one_line(offline, "Cannot download.*--weights")
    assert "88 MB" in offline.stderr
    assert json.loads(attempt("status", "--json").stdout)["store"] == "embedded"


def test_status_loads_no_heavy_library(trained):
    script = "import sys, patchkin.cli; patchkin.Workspace(sys.argv[1]).status(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script, trained.folder], capture_output=True, text=True, check=True)
    assert not {"numpy", "pandas", "onnxruntime"} & set(loaded.stdout.split())


@pytest.mark.parametrize("name", typer.main.get_command(app).commands)
def test_every_command_and_option_is_documented(name):
    manual = (ROOT / "docs/commands.md").read_text()
    options = [option for parameter in typer.main.get_command(app).commands[name].params for option in parameter.opts]
    assert f"patchkin {name}" in manual
    assert [option for option in options if option.startswith("--") and option not in manual] == []


def test_every_preset_and_part_is_documented():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [name for name in (*PRESETS, *PARTS) if f"`{name}`" not in manual] == []


def test_a_misspelt_keyword_is_refused(trained):
    with pytest.raises(TypeError, match="no option 'backgrund'"):
        trained.train(backgrund=False)
