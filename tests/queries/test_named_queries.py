"""Each named query, on each store, against plain Python over the generation's tables."""

import shutil
from collections import Counter, defaultdict
from math import sqrt
from types import SimpleNamespace

import pytest

from patchkin import QueryError
from patchkin.graphstore import schema
from patchkin.graphstore.workspace.writer import writing
from patchkin.queries.named import named_queries
from patchkin.values import plain_rows
from tests.helpers import Project, read_tags, write_tags


@pytest.fixture(scope="module")
def varied(scenes, trained, tmp_path_factory):
    """Two batches, an untagged cat, a wrong tag, two boxes, and a label that only a fix has."""
    folder = tmp_path_factory.mktemp("varied")
    shutil.copytree(scenes / "photos", folder / "photos")
    project = Project(folder, trained.folder)
    tags = read_tags(scenes / "tags.csv") | {"scene-06.jpg": ["cat"]}
    del tags["scene-08.jpg"]
    write_tags(project.tags, tags)
    restore = project.hold_back(["scene-26.jpg", "scene-27.jpg"])
    project.ingest()
    restore()
    project.ingest()
    project.workspace.train()
    for photo in ("scene-00.jpg", "scene-03.jpg"):
        project.workspace.fix("cat", photo=photo, box=(20, 60, 150, 180), apply=False)
    project.workspace.fix("speck", region=1000)
    return project.workspace


def tables(workspace):
    generation = workspace._storage.current().generation
    return {
        table.name: [
            SimpleNamespace(**dict(zip(table.columns, row, strict=True))) for row in plain_rows(generation[table])
        ]
        for table in schema.TABLES
    }


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.items()


def expectations(t):
    """For each query: its parameters and its rows, in any order."""
    photos, regions = {p.id: p for p in t["Image"]}, {r.id: r for r in t["Region"]}
    names, communities = {tag.value: tag.name for tag in t["Label"]}, {c.id: c for c in t["Community"]}
    home, tags = {e.source: e.target for e in t["MEMBER_OF"]}, {(e.source, names[e.target]) for e in t["TAGGED"]}
    for region in regions.values():
        region.photo = photos[region.id // 1000]
    of_label = dict(grouped(regions.values(), lambda r: r.label))
    shows = [SimpleNamespace(label=names[e.target], **vars(e)) for e in t["SHOWS"]]
    counts = Counter((r.photo.id, r.label) for r in regions.values())
    shows += [
        SimpleNamespace(label="background", source=p.id, area=p.background) for p in photos.values() if p.background
    ]
    cats = {e.source: e.area for e in shows if e.label == "cat"}
    members = dict(grouped(regions.values(), lambda r: home[r.id]))

    def area(some):
        return sum(r.area for r in some)

    def health(label):
        name = label.name
        found = [e for e in shows if e.label == name and (e.source, name) in tags]
        return (
            name,
            sum(tag == name for _, tag in tags),
            len(found),
            sum(e.confidence * e.area for e in found) / area(found) if found else None,
            *(label.marked_photos, label.iou, label.checked_on, label.doubt),
        )

    borders = grouped(t["ADJACENT_TO"], lambda e: tuple(sorted({regions[e.source].label, regions[e.target].label})))
    asked = t["SIMILAR_TO"][0].source
    alike = {e.source + e.target - asked: e.score for e in t["SIMILAR_TO"] if asked in (e.source, e.target)}
    everything = {"limit": 10**6}
    return {
        "area-by-label": ({}, [
            (name, len(some), sum(counts[e.source, name] for e in some), area(some))
            for name, some in grouped(shows, lambda e: e.label)
        ]),
        "area-by-batch": ({}, [
            (*key, len(some), area(some)) for key, some in grouped(shows, lambda e: (photos[e.source].batch, e.label))
        ]),
        "batches": ({}, [(1, 26, 25), (2, 2, 2)]),
        "labels": ({}, [(name, value, sum(tag == name for _, tag in tags)) for value, name in names.items()]),
        "label-health": ({}, [health(label) for label in t["Label"]]),
        "label-pairs": ({}, [(names[e.source], names[e.target], e.cosine) for e in t["CO_OCCURS_WITH"]]),
        "touching-labels": ({}, [
            (*pair, len({e.source // 1000 for e in edges}), len(edges)) for pair, edges in borders if len(pair) == 2
        ]),
        "doubtful-regions": ({"label": "cat", "limit": 5}, [
            (r.id, r.photo.path, r.confidence, r.runner_up)
            for r in sorted(of_label["cat"], key=lambda r: (r.confidence, r.id))[:5]
        ]),
        "tag-without-region": ({"label": "cat"}, [
            (id, photos[id].path) for id, tag in tags if tag == "cat" and id not in cats
        ]),
        "region-without-tag": ({"label": "cat"}, [
            (id, photos[id].path, share) for id, share in cats.items() if (id, "cat") not in tags
        ]),
        "mixed-communities": (everything, [
            (id, communities[id].label, max(votes.values()) / len(some), len(some), len(votes))
            for id, some in members.items()
            if len(votes := Counter(r.label for r in some)) > 1
        ]),
        "background-communities": ({"limit": 4}, [
            (c.id, len(members[c.id]), c.confidence)
            for c in sorted(communities.values(), key=lambda c: (c.label != "background", -c.size, c.id))[:4]
        ]),
        "communities": ({"label": "cup"}, [
            (c.id, c.label, c.size, c.confidence) for c in communities.values() if c.label == "cup"
        ]),
        "community-links": (everything, [
            (e.source, e.target, e.links, e.links / sqrt(len(members[e.source]) * len(members[e.target])))
            for e in t["LINKED_TO"]
        ]),
        "community-regions": ({"community": 0}, [
            (r.id, r.photo.id, r.photo.path, r.label, r.confidence, r.fixed) for r in members[0]
        ]),
        "community-scores": ({"community": 1}, [
            (names[e.target], e.initial, e.score) for e in t["LABELED_AS"] if e.source == 1
        ]),
        "regions-like": ({"region": asked, **everything}, [
            (id, id // 1000, regions[id].photo.path, regions[id].label, score) for id, score in alike.items()
        ]),
        "photos": ({"tag": "cup", "batch": 1, "text": "SCENE-2"}, [
            (p.id, p.path, 1) for p in photos.values() if (p.id, "cup") in tags and p.batch == 1 and "-2" in p.path
        ]),
        "photo-labels": ({"image": 4}, [
            (names[e.target], e.area, e.pieces, e.confidence) for e in t["SHOWS"] if e.source == 4
        ]),
        "photo-tags": ({"image": 4}, [("astronaut",), ("cat",)]),
        "photo-regions": ({"image": 4}, [
            (r.id, r.label, r.confidence, r.runner_up, r.fixed, None, home[r.id])
            for r in regions.values()
            if r.photo.id == 4
        ]),
        "review-queue": ({"limit": 3}, [
            (c.id, c.label, c.size, c.confidence, c.priority)
            for c in sorted(communities.values(), key=lambda c: -c.priority)[:3]
        ]),
        "review-photos": ({"limit": 3}, [
            (p.id, p.path, p.marked_area, p.priority) for p in sorted(photos.values(), key=lambda p: -p.priority)[:3]
        ]),
        "review-regions": ({"limit": 3}, [
            (r.id, r.label, r.runner_up, r.confidence, (1 - r.confidence) * r.area)
            for r in sorted(regions.values(), key=lambda r: (r.confidence - 1) * r.area)[:3]
        ]),
    }  # fmt: skip


def test_every_named_query(varied, store):
    varied.train(store=store)
    expected = expectations(tables(varied))
    assert expected.keys() == named_queries().keys()
    for name, (parameters, wanted) in expected.items():
        found = sorted(map(tuple, plain_rows(varied.query(name, parameters))), key=lambda row: str(row[:2]))
        assert wanted, name
        assert found == [pytest.approx(row, abs=0.006) for row in sorted(wanted, key=lambda row: str(row[:2]))], name
    assert len(varied.query("photos")) == 28
    assert varied.query("photos", {"text": "' OR true //"}).empty

    with writing(varied._storage) as writer, writer.graph() as graph:
        if store != "embedded":
            graph._mark(stamp=None)  # as in the middle of an update
        assert len(varied.query("photos")) == 28
    varied.train(store="embedded")


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({}, "needs the parameter 'label'"),
        ({"label": "cat", "colour": 1}, "has no parameter 'colour'"),
        *(({"label": "cat", "limit": limit}, "whole number") for limit in ("many", -1, 10**30)),
    ],
)
def test_wrong_parameters_are_named(trained, parameters, cause):
    with pytest.raises(QueryError, match=cause):
        trained.query("doubtful-regions", parameters)


def test_a_label_may_be_spelled_as_a_tag_may(copied, scenes):
    copied.ingest(scenes / "photos", merge_tags={"kitten": "cat"})
    for name, parameter in (("doubtful-regions", "label"), ("photos", "tag")):
        expected = copied.query(name, {parameter: "cat"})
        assert len(expected)
        assert all(copied.query(name, {parameter: tag}).equals(expected) for tag in (" CAT", "Kitten"))
    assert set(copied.query("communities", {"label": "Background"}).label) == {"background"}


@pytest.mark.parametrize(
    ("name", "parameters", "cause"),
    [
        ("communities", {"label": "zebra"}, "no label 'zebra'; choose from astronaut, cat, cup"),
        ("photo-tags", {"image": 99}, "no image with the id 99"),
        ("regions-like", {"region": 1999}, "no region with the id 1999"),
        ("community-regions", {"community": 99999}, "no community with the id 99999"),
    ],
)
def test_asking_about_what_is_not_there_is_an_error_and_no_empty_answer(trained, name, parameters, cause):
    with pytest.raises(QueryError, match=cause):
        trained.query(name, parameters)
    assert trained.query("photo-tags", {"image": 7}).empty  # a negative
