"""One suite for both stores, then what only a server can show."""

import logging
import os
import re
import shutil
from functools import partial

import numpy as np
import pytest

from patchkin import InputError, QueryError, StoreError, Workspace
from patchkin.graphstore.schema import LINKED_TO
from patchkin.pipeline.learn.communities import stage
from tests.helpers import assert_consistent, read_tags, rows, same_masks, whole_graph


def test_each_store_and_each_run_gives_the_same_masks_and_graph(project, store, trained):
    project.run(store=store)
    assert same_masks(project.out / "masks", trained.folder.parent / "out/masks")
    assert whole_graph(project.workspace) == whole_graph(trained)


def test_ingest_alone_fills_photos_labels_and_regions(project, store):
    project.ingest(store=store)
    graph = whole_graph(project.workspace)
    paths, names = ({row[0]: row[1] for row in graph[table]} for table in ("Image", "Label"))
    expected = {(path, tag) for path, tags in read_tags(project.tags).items() for tag in tags}
    assert {(paths[photo], names[value]) for photo, value in graph["TAGGED"]} == expected
    assert len(graph["Region"]) == len(graph["HAS_REGION"]) == project.workspace.status().regions
    assert sum(row[1] for row in graph["Region"]) == pytest.approx(28, abs=0.02)
    assert all(one < other and one // 1000 == other // 1000 for one, other, _ in graph["ADJACENT_TO"])
    assert not graph["Community"]


def test_the_community_and_label_graphs_follow_from_the_edges(trained):
    assert_consistent(graph := whole_graph(trained))
    # Each thing is in 12 scenes, and each pair shares 4.
    assert graph["CO_OCCURS_WITH"] == [(1, 2, 0.3333), (1, 3, 0.3333), (2, 3, 0.3333)]


def test_the_mapping_is_solved_on_the_graphs_links(project, monkeypatch):
    real = stage._map_labels

    def after_cutting_the_communities_apart(training, *arguments):
        training.generation.clear([LINKED_TO])
        return real(training, *arguments)

    def scores():
        return {row[:2]: row[2:] for row in whole_graph(project.workspace)["LABELED_AS"]}

    project.run(parts={"lambda": 30})  # as heavy as mu, so that the links matter as much as the tags
    usual = scores()
    monkeypatch.setattr(stage, "_map_labels", after_cutting_the_communities_apart)
    project.workspace.train(parts={"lambda": 30.001})  # any change trains again, on the same communities
    changed = scores()
    initial, score = np.abs([np.subtract(changed[pair], usual[pair]) for pair in changed.keys() & usual.keys()]).max(0)
    assert initial == 0
    assert score > 0.05


def test_users_queries(project, store):
    strange = 'it\'s "x" }) // \\ 牛'
    project.retag({"scene-00.jpg": [strange]})
    project.ingest(store=store)
    query = project.workspace.query

    answer = query("MATCH (i:Image)-[t:TAGGED]->(l:Label {name: $name}) RETURN i.path AS path, t, l", {"name": strange})
    assert answer.to_dict("records") == [
        {"path": "scene-00.jpg", "t": {"_label": "TAGGED"}, "l": {"_label": "Label", "name": strange, "value": 4}}
    ]
    top = query("MATCH (i:Image) WITH i ORDER BY i.id DESC LIMIT 3 RETURN sum(i.id) AS total;")
    assert top.total.tolist() == [28 + 27 + 26]
    assert query("MATCH (i:Image) RETURN i.id AS id ORDER BY id", max_rows=2).id.tolist() == [1, 2]
    assert list(query("MATCH (i:Image {id: -1}) RETURN i.path AS path").columns) == ["path"]
    with pytest.raises(QueryError, match=r"(?i)invalid input"):
        query("MATCH (i:Image RETURN i")
    with pytest.raises(QueryError, match="time limit of 1 second"):
        query("MATCH (a:Region), (b:Region), (c:Region) WHERE a.x + b.y > c.x + c.y * a.y RETURN count(*)", seconds=1)


def test_graphs_for_networkx(project, store):
    project.run(store=store)
    graph = whole_graph(project.workspace)
    regions, communities = project.workspace.region_graph(3), project.workspace.community_graph()
    touching = [[one, other] for one, other, _ in graph["ADJACENT_TO"] if one // 1000 == 3]
    assert sorted(map(sorted, regions.edges)) == touching
    assert sum(area for _, area in regions.nodes(data="area")) == pytest.approx(1, abs=0.01)
    assert communities.size("links") == sum(links for *_, links in graph["LINKED_TO"])
    assert len(communities) == len(graph["Community"])


@pytest.mark.parametrize(
    "damage",
    [
        os.unlink,
        lambda path: path.write_bytes(b"rubbish" * 9999),
        partial(os.truncate, length=0),
        partial(os.truncate, length=10**6),
    ],
)
def test_a_lost_graph_file_is_rebuilt(trained, tmp_path, damage):
    copy = Workspace(shutil.copytree(trained.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("features")))
    damage(next(copy.folder.rglob("*.lbug")))
    assert whole_graph(copy) == whole_graph(trained)


def test_moving_between_stores_needs_no_photos(trained, tmp_path, bolt):
    copy = Workspace(shutil.copytree(trained.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("features")))
    assert copy.train(store=bolt.address).store == bolt.address
    assert bolt("MATCH (i:Image) RETURN count(*) AS photos") == [{"photos": 28}]
    bolt("MATCH (node) DETACH DELETE node")
    assert whole_graph(copy) == whole_graph(trained)
    copy.train(store="embedded")
    assert whole_graph(copy) == whole_graph(trained)


def test_an_update_writes_the_difference_and_keeps_what_users_added(project, bolt):
    put_back = project.hold_back(["scene-26.jpg", "scene-27.jpg"])
    project.run(store=bolt.address)
    bolt("""MATCH (i:Image {id: 1})-[:HAS_REGION]->(r:Region {id: 1000})-[s:SIMILAR_TO]->()
            SET i.note = 'n', s.note = 'n'
            MERGE (:Farm {name: 'mine'})-[:OWNS]->(i) MERGE (:Label {name: 'mine'}) MERGE (:Image {id: 5000})""")
    identities = "MATCH ()-[e:ADJACENT_TO|SIMILAR_TO|MEMBER_OF]->() RETURN collect(elementId(e)) AS edges"
    before = set(bolt(identities)[0]["edges"])

    put_back()
    project.run()
    assert before < set(bolt(identities)[0]["edges"])
    assert bolt("MATCH (:Farm)-[:OWNS]->(i) RETURN i.note AS note") == [{"note": "n"}]
    assert bolt("MATCH ()-[s:SIMILAR_TO {note: 'n'}]->() RETURN count(*) AS kept") == [{"kept": 10}]
    assert len(bolt("MATCH (n) WHERE n.name = 'mine' OR (n:Image AND n.id = 5000) RETURN n")) == 3
    assert rows(project.workspace, "MATCH (i:Image) WHERE i.batch = 2 RETURN count(*)") == [(2,)]


def test_somebody_elses_database_is_refused_untouched(project, bolt, trained, tmp_path):
    bolt("CREATE (:Image {id: 1, mine: true})")
    with pytest.raises(StoreError, match="Image nodes that patchkin did not write"):
        project.ingest(store=bolt.address)
    assert bolt("MATCH (n) RETURN n") == [{"n": {"id": 1, "mine": True}}]

    bolt("MATCH (n) DELETE n")
    project.ingest(store=bolt.address)
    with pytest.raises(StoreError, match="another workspace"):
        Workspace(shutil.copytree(trained.folder, tmp_path / "other")).train(store=bolt.address)


def test_a_wrong_password_changes_nothing_and_none_is_ever_kept(project, bolt, server, monkeypatch):
    project.run(store=bolt.address)
    status = project.workspace.status()
    files = [path for path in project.workspace.folder.rglob("*") if path.is_file()]
    assert not any(server.password.encode() in path.read_bytes() for path in files)

    monkeypatch.setenv("NEO4J_PASSWORD", "not-this-one")
    with pytest.raises(StoreError, match="refused the password"):
        project.workspace.train(full=True)
    assert project.workspace.status() == status
    assert len(project.workspace.predict(project.photos / "scene-00.jpg", project.folder / "offline").masks) == 1


def test_the_database_is_the_one_in_the_address_or_else_the_users_home(copied, bolt, monkeypatch):
    with pytest.raises(StoreError, match="flock"):
        copied.train(store=f"{bolt.address}/flock")
    for store in (bolt.address, f"{bolt.address}/herd", bolt.address.replace("bolt", "neo4j") + "/herd/"):
        copied.train(store=store)
        assert len(copied.query("photos")) == 28
    monkeypatch.setenv("NEO4J_DATABASE", "flock")
    with pytest.raises(InputError, match="'herd', but NEO4J_DATABASE is 'flock'"):
        copied.query("photos")


def test_a_query_reads_with_the_bookmark_under_which_the_graph_was_found_current(project, bolt, caplog):
    project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    project.ingest(store=bolt.address)
    with caplog.at_level(logging.DEBUG, "neo4j.io"):
        project.workspace.query("photos")
    newest, reads = None, 0
    for message in caplog.messages:
        if returned := re.search(r"S: SUCCESS .*'bookmark': '(.*?)'", message):
            newest = returned[1]
        elif "C: RUN" in message and "'mode': 'r'" in message:
            assert newest in message
            reads += 1
    assert reads
