import csv
import io
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from patchkin import Reporter, Workspace
from patchkin.graphstore.schema import EDGES, NODES
from patchkin.graphstore.workspace.consulting import consult
from patchkin.graphstore.workspace.storage import Storage
from patchkin.pipeline.learn.collection import Regions
from patchkin.pipeline.masks.snapshot import Snapshot
from patchkin.pipeline.maths.arrays import pack_directions


class Recorder(Reporter):
    def __init__(self):
        self.messages, self.stages = [], {}

    def say(self, message):
        self.messages.append(message)

    warn = say

    @contextmanager
    def stage(self, title, total=None):
        self.stages[title] = total
        yield lambda: None

    @property
    def text(self):
        return "\n".join(self.messages)


class At(Reporter):
    """Does something as a stage begins."""

    def __init__(self, title, action):
        self.title, self.action = title, action

    @contextmanager
    def stage(self, title, total=None):
        if title == self.title:
            self.action()
        yield lambda: None


class Project:
    """A user's folder: photos/, tags.csv and a workspace."""

    def __init__(self, folder, cached):
        self.folder, self.photos, self.tags, self.out = folder, folder / "photos", folder / "tags.csv", folder / "out"
        self.recorder = Recorder()
        self.workspace = Workspace(folder / "workspace", reporter=self.recorder)
        shutil.copytree(cached / "features", self.workspace.folder / "features")
        shutil.copy(cached / ".patchkin", self.workspace.folder)

    def ingest(self, **options):
        return self.workspace.ingest(**{"photos": self.photos, "tags": self.tags, "preset": "fast", **options})

    def run(self, **options):
        return self.workspace.run(self.photos, self.tags, self.out, **{"preset": "fast", **options})

    def retag(self, changes):
        write_tags(self.tags, read_tags(self.tags) | changes)

    def hold_back(self, names):
        """Take photos out of the folder. Returns a function that puts them back."""
        held = self.folder / "held"
        held.mkdir()
        for name in names:
            shutil.move(self.photos / name, held)
        return lambda: [shutil.move(path, self.photos) for path in held.iterdir()]

    def ids(self):
        return dict(rows(self.workspace, "MATCH (i:Image) RETURN i.path, i.id"))


def read_tags(path):
    with path.open(newline="", encoding="utf-8") as file:
        return {row["image"]: list(filter(None, row["tags"].split(";"))) for row in csv.DictReader(file)}


def write_tags(path, tags):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("image", "tags"), *((name, ";".join(cell)) for name, cell in tags.items())])


def read_masks(folder):
    return {path.relative_to(folder).as_posix(): np.asarray(Image.open(path)) for path in folder.rglob("*.png")}


def same_masks(one, other):
    first, second = read_masks(one), read_masks(other)
    return len(first) > 0 and first.keys() == second.keys() and all((first[n] == second[n]).all() for n in first)


def rows(workspace, cypher, **parameters):
    """Straight from the store, which spares the process that a user's query would start."""
    frame = consult(workspace._storage, lambda graph: graph.read(cypher, parameters))
    return [tuple(row) for row in frame.astype(object).where(frame.notna(), None).to_numpy().tolist()]


def tags_in_graph(project, path):
    cypher = "MATCH (:Image {path: $path})-[:TAGGED]->(l:Label) RETURN l.name"
    return sorted(name for (name,) in rows(project.workspace, cypher, path=path))


def iou(one, other):
    return (one & other).sum() / (one | other).sum()


def whole_graph(workspace):
    """Every node and edge that the store holds."""
    graph = {}
    for nodes in NODES:
        columns = ", ".join(f"n.{name}" for name in nodes.columns)
        graph[nodes.name] = sorted(rows(workspace, f"MATCH (n:{nodes.name}) RETURN {columns}"))
    for edges in EDGES:
        columns = ", ".join([f"a.{edges.source.key}", f"b.{edges.target.key}", *(f"e.{n}" for n in edges.properties)])
        pattern = f"(a:{edges.source.name})-[e:{edges.name}]->(b:{edges.target.name})"
        graph[edges.name] = sorted(rows(workspace, f"MATCH {pattern} RETURN {columns}"))
    return graph


def assert_consistent(graph):
    """Every region has one community, whose size and links follow from its members."""
    community = dict(graph["MEMBER_OF"])
    assert [region for region, _ in graph["MEMBER_OF"]] == [row[0] for row in graph["Region"]]
    ends = (sorted((community[edge[0]], community[edge[1]])) for edge in graph["ADJACENT_TO"] + graph["SIMILAR_TO"])
    links = Counter((one, other) for one, other in ends if one != other)
    assert graph["LINKED_TO"] == sorted((*pair, count) for pair, count in links.items())
    assert {row[0]: row[1] for row in graph["Community"]} == Counter(community.values())


def whole_tables(workspace):
    """As `whole_graph`, from the generation's files."""
    generation = workspace._storage.current().generation
    return {
        table.name: sorted(zip(*generation.rows(table).to_pydict().values(), strict=True)) for table in (*NODES, *EDGES)
    }


def patchkin(*arguments, **options):
    command = [sys.executable, "-m", "patchkin", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)


def regions_of(descriptors, per_photo):
    count = len(descriptors)
    return Regions(
        pack_directions(descriptors),
        np.arange(count) // per_photo,
        np.full(count, 1 / per_photo),
        np.zeros(count, bool),
    )


def oriented(pixels, orientation, kind="JPEG"):
    if kind == "HEIF":  # nothing that we depend on can write it, so these were made from STORED once
        return (Path(__file__).parent / f"data/orientation-{orientation}.heic").read_bytes()
    exif = Image.Exif()
    exif[0x0112] = orientation
    return saved(Image.fromarray(pixels), kind, exif=exif.tobytes())


def difference(one, other):
    return np.abs(one.astype(int) - other).mean()


def assert_one_line(result, cause):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert re.match(f"Error: .*{cause}", result.stderr.splitlines()[-1])
    assert not result.stdout


def saved(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def snapshot(workspace):
    with Storage(workspace.folder).reading() as reader:
        return Snapshot.load(reader)


def photo_of(scenes, name):
    return np.asarray(Image.open(scenes / "photos" / f"{name}.jpg"))


def truth_of(scenes, name):
    return np.asarray(Image.open(scenes / "masks" / f"{name}.png"))
