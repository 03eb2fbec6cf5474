"""Other systems, terminals and containers, simulated in processes of their own."""

import json
import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from patchkin import Reporter
from patchkin.pipeline.encode.backbone.weights import DINOV2_SMALL, hub_weights
from tests.helpers import assert_one_line, patchkin

ROOT = Path(__file__).parents[2]


def python(script, **environment):
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


@pytest.mark.parametrize(
    ("system", "command"), [("linux", "apt install libssl3"), ("darwin", "brew install"), ("win32", "choco install")]
)
def test_without_openssl_the_first_thing_said_is_how_to_install_it(scenes, tmp_path, system, command):
    script = f"""
import sys
sys.modules["ladybug._lbug"] = None  # importing it then fails, as it does without its libraries
import types
from patchkin.graphstore.engines import embedded
embedded.sys = types.SimpleNamespace(platform={system!r})
from patchkin.cli import main
main()
"""
    arguments = [sys.executable, "-c", script, "run", scenes / "photos", "--tags", scenes / "tags.csv"]
    assert_one_line(subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True), f"OpenSSL 3.*{command}")
    assert not (tmp_path / "patchkin-workspace/features").exists()


def test_dependencies_allow_every_python_that_we_do_and_bundle_no_gpl_code():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    ours = list(SpecifierSet(project["requires-python"]).filter(f"3.{minor}" for minor in range(8, 30)))
    for name in (Requirement(text).name for text in project["dependencies"]):
        theirs = SpecifierSet(metadata.metadata(name).get("Requires-Python", ""))
        # A library's newer releases may ask for a newer Python than our oldest, but pip then takes an older release.
        assert ours[-1] in theirs, name
        assert not [file for file in metadata.files(name) if "x265" in file.name], name


def test_names_in_any_script_are_printed_where_the_terminal_is_not_utf_8(trained):
    def printed(*options):
        command = [sys.executable, "-m", "patchkin", "query", "RETURN '牛' AS name", "-w", trained.folder, *options]
        return subprocess.run(
            command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
        ).stdout

    assert printed("--csv").decode() == '"name"\n"牛"\n'
    assert json.loads(printed("--json")) == [{"name": "牛"}]
    assert b"\\u725b" in printed()


def test_json_has_no_nan_or_infinity(trained):
    result = patchkin("query", "RETURN 1.0 / 0.0 AS a, [0.0 / 0.0, 1.0] AS b", "--json", "-w", trained.folder)
    assert json.loads(result.stdout, parse_constant=pytest.fail) == [{"a": None, "b": [None, 1.0]}]


def test_local_weights_need_no_writable_cache(trained, unseen, tmp_path):
    (tmp_path / "blocked").touch()  # not even root can make a folder here
    nowhere = dict.fromkeys(["HF_HOME", "HF_HUB_CACHE", "HF_ASSETS_CACHE"], str(tmp_path / "blocked/hub"))
    options = "-w", trained.folder, "--out", tmp_path / "out", "--weights", hub_weights(DINOV2_SMALL, Reporter())
    result = patchkin("predict", unseen / "photos/scene-01.jpg", *options, env=os.environ | nowhere)
    assert "Wrote 1 mask" in result.stdout, result.stderr


def test_the_host_programs_pillow_keeps_its_limits_and_we_keep_ours():
    script = """
import io, warnings
from PIL import Image
Image.new("RGB", (40, 30)).save(photo := io.BytesIO(), "PNG")
Image.MAX_IMAGE_PIXELS = 500
from patchkin.pipeline.inputs.photos import decode
print(decode(photo.getvalue()).width, Image.MAX_IMAGE_PIXELS)
print(any(rule[2] is Image.DecompressionBombWarning for rule in warnings.filters))
"""
    assert python(script) == ["40", "500", "False"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these quotas")
def test_threads_stay_within_a_containers_quota():
    script = """
import builtins, io, os, threading, time
real_open, real_exists, QUOTA = open, os.path.exists, "/sys/fs/cgroup/cpu.max"
builtins.open = lambda path, *a, **k: io.StringIO("150000 100000") if path == QUOTA else real_open(path, *a, **k)
os.path.exists = lambda path: path == QUOTA or real_exists(path)
os.cpu_count, os.sched_getaffinity = lambda: 64, lambda _: set(range(64))
from threadpoolctl import threadpool_info, threadpool_limits
from patchkin.pipeline import workers
print(len(set(workers.in_threads(lambda _: time.sleep(0.01) or threading.get_ident(), range(20)))))
with threadpool_limits(8), workers.within_core_count():
    print(max(pool["num_threads"] for pool in threadpool_info()))
"""
    assert python(script) == ["2", "2"]
