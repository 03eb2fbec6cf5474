"""The wheel, built from each kind of checkout, and used away from any."""

import shutil
import site
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
LINKED = ["graphstore", "pipeline", "queries"]


def run(*command, cwd=None):
    finished = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def built(folder, *options, links=True):
    for name in ["patchkin", *LINKED]:
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in ["pyproject.toml", "README.md", ".gitignore"]:
        shutil.copy(ROOT / name, folder)
    for name in [] if links else LINKED:  # what git writes where it makes no links
        (folder / "patchkin" / name).unlink()
        (folder / "patchkin" / name).write_text(f"../{name}")
    run(sys.executable, "-m", "build", "--no-isolation", *options, cwd=folder)
    return next(folder.glob("dist/*.whl"))


@pytest.mark.parametrize("links", [True, False], ids=["links", "no links"])
@pytest.mark.parametrize("options", [["--wheel"], []], ids=["directly", "through the sdist"])
def test_the_wheel_holds_all_the_source_under_one_name(tmp_path, options, links):
    names = zipfile.ZipFile(built(tmp_path, *options, links=links)).namelist()
    expected = [
        f"patchkin/{path.relative_to(ROOT).as_posix().removeprefix('patchkin/')}"
        for name in ["patchkin", *LINKED]
        for path in (ROOT / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    assert sorted(name for name in names if ".dist-info/" not in name) == sorted(expected)


def test_the_demo_runs_from_the_wheel_beside_a_users_own_modules(tmp_path):
    wheel, home = built(tmp_path / "checkout"), tmp_path / "home"
    venv.create(tmp_path / "env", symlinks=True)
    python, packages = tmp_path / "env/bin/python", next(tmp_path.glob("env/lib/*/site-packages"))
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-index", wheel)
    # This lends the dependencies. The editable patchkin is a .pth file among them, which Python then does not read.
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    shutil.rmtree(tmp_path / "checkout")
    home.mkdir()
    for name in LINKED:
        (home / f"{name}.py").write_text("raise SystemExit('This is the user\\'s own module.')")

    assert run(python, "-c", "import patchkin; print(patchkin.__file__)", cwd=home).startswith(str(packages))
    run(python, "-m", "patchkin", "demo", cwd=home)
    assert len(list(home.glob("patchkin-out/masks/*.png"))) == 48
    query = ["query", "MATCH (i:Image) RETURN count(*) AS photos", "--csv"]
    assert run(tmp_path / "env/bin/patchkin", *query, cwd=home).split() == ['"photos"', '"48"']
