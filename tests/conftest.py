import os
import shutil
import socket

import neo4j
import pytest
from hypothesis import HealthCheck, settings

from patchkin import Workspace
from patchkin.demo import make_demo_set
from scripts.neo4j_server import Server, missing_tools
from tests.helpers import Project

settings.register_profile(
    "quick", derandomize=True, database=None, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_configure():
    # The two test processes, which inherit these, already use a core each.
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Tests start hundreds of processes, which would each compile the source again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    # A server that lives for minutes never repays the JVM's optimising compiler.
    os.environ.setdefault("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests that need Neo4j in one process, so that one server is started. Likewise the dashboard's."""
    for item in items:
        if "server" in item.fixturenames or "neo4j" in item.name:
            item.add_marker(pytest.mark.xdist_group("neo4j"))
        elif "served" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group("dashboard"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("PATCHKIN_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"Skipping is not allowed here. {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """28 composed scenes, with tags and true masks."""
    folder = tmp_path_factory.mktemp("scenes")
    make_demo_set(folder, count=28)
    return folder


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unseen")
    make_demo_set(folder, count=7, seed=1)
    return folder


@pytest.fixture(scope="session")
def trained(scenes, tmp_path_factory):
    """An embedded workspace after one run, which tests must not change. Its output is beside it, in `out`."""
    folder = tmp_path_factory.mktemp("trained")
    workspace = Workspace(folder / "workspace")
    workspace.run(scenes / "photos", scenes / "tags.csv", folder / "out", preset="fast")
    return workspace


@pytest.fixture
def project(scenes, trained, tmp_path):
    """A copy of the scenes, and an empty workspace whose cache spares encoding them again."""
    shutil.copytree(scenes / "photos", tmp_path / "photos")
    shutil.copy(scenes / "tags.csv", tmp_path)
    return Project(tmp_path, trained.folder)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if missing := missing_tools():
        pytest.skip(f"THE NEO4J TESTS DID NOT RUN: they need {' and '.join(missing)} on the PATH")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = Server(tmp_path_factory.mktemp("neo4j"), port, "a-test-password", database="herd")  # not the usual name
    server.start()
    yield server
    server.kill()


@pytest.fixture
def bolt(server, monkeypatch):
    """Runs Cypher, as a user with a driver would, on a server that starts empty."""

    def run(cypher, **parameters):
        with neo4j.GraphDatabase.driver(server.address, auth=("neo4j", server.password)) as driver:
            return [record.data() for record in driver.execute_query(cypher, parameters).records]

    monkeypatch.setenv("NEO4J_USERNAME", "neo4j")
    monkeypatch.setenv("NEO4J_PASSWORD", server.password)
    monkeypatch.delenv("NEO4J_DATABASE", raising=False)
    run("MATCH (node) DETACH DELETE node")
    run.address = server.address
    return run


@pytest.fixture(params=["embedded", "neo4j"])
def store(request):
    return "embedded" if request.param == "embedded" else request.getfixturevalue("bolt").address


@pytest.fixture
def copied(trained, tmp_path):
    """The trained workspace, to change freely."""
    return Workspace(shutil.copytree(trained.folder, tmp_path / "workspace"))
