"""Tables in pages, and the differences between generations, against plain dicts."""

import shutil

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from patchkin.graphstore.engines.difference import Difference
from patchkin.graphstore.schema import SIMILAR_TO
from patchkin.graphstore.workspace.generations import PAGES, Generation

PHOTOS = st.sampled_from([1, 2, 499, 500, 1700])
REGIONS = st.builds(lambda photo, number: 1000 * photo + number, PHOTOS, st.integers(0, 1))
EDGES = st.dictionaries(st.tuples(REGIONS, REGIONS), st.sampled_from([None, 0.25, 0.5]), max_size=12)


def frame(edges):
    return pd.DataFrame([(*ends, score) for ends, score in edges.items()], columns=list(SIMILAR_TO.columns))


def as_dict(*parts):
    return {(row["source"], row["target"]): row["score"] for rows in parts for row in rows.to_pylist()}


@given(EDGES, EDGES, st.sets(PHOTOS))
def test_replacing_some_photos_rows_leaves_the_others_and_shows_in_the_difference(tmp_path, before, others, photos):
    earlier, later = Generation(tmp_path / "1"), Generation(tmp_path / "2")
    earlier[SIMILAR_TO] = frame(before)
    shutil.copytree(earlier.folder, later.folder, dirs_exist_ok=True)
    brought = {ends: score for ends, score in others.items() if ends[0] // 1000 in photos}
    later.replace(SIMILAR_TO, sorted(photos), frame(brought))

    after = {ends: score for ends, score in before.items() if ends[0] // 1000 not in photos} | brought
    assert (as_dict(earlier.rows(SIMILAR_TO)), as_dict(later.rows(SIMILAR_TO))) == (before, after)
    assert later[SIMILAR_TO].source.is_monotonic_increasing
    assert len(later.read(SIMILAR_TO, photos=sorted(photos))) == len(brought)
    found = list(later.differences(SIMILAR_TO, earlier))
    assert len(found) <= len({photo // 500 for photo in photos})
    assert {tuple(ends) for each in found for ends in each.gone.tolist()} == before.keys() - after.keys()
    assert as_dict(*(each.new for each in found)) == {ends: after[ends] for ends in after.keys() - before.keys()}
    assert as_dict(*(each.updated for each in found)) == {e: s for e, s in after.items() if before.get(e, s) != s}

    later.discard_other_pages([])
    assert len(list((tmp_path / PAGES).glob("*"))) == len({source // 500_000 for source, _ in after})


def test_a_server_may_hold_doubled_edges_and_values_of_any_type():
    held = pd.DataFrame([(1, 2, 0.5), (1, 2, "mine"), (1, 3, [1, 2]), (1, 4, 0.5)], columns=list(SIMILAR_TO.columns))
    wanted = pa.table({"source": [1, 1, 1], "target": [2, 3, 4], "score": [0.5, 0.5, 0.5]})
    difference = Difference.between(SIMILAR_TO, held, wanted)
    assert (as_dict(difference.updated), len(difference.new)) == ({(1, 2): 0.5, (1, 3): 0.5}, 0)
