import csv
import io
import json
import tracemalloc
import zipfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from patchkin import InputError
from patchkin.pipeline.ingest.tagging import folder_tags
from patchkin.pipeline.inputs.folders import Listing, find_photos
from patchkin.pipeline.inputs.tags.reading import read_tags
from tests.helpers import Recorder

CLEAN = {"a.jpg": ("cow", "grass"), "b.jpg": ("traffic light",), "c.jpg": ()}


@pytest.fixture
def read(tmp_path):
    def read(content, name="tags.csv", photos=CLEAN, **layout):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        read.recorder = Recorder()
        listing = Listing(Path("/home/me/photos"), sorted(photos))
        return read_tags(
            tmp_path / name, listing, {f"tag_{key}": value for key, value in layout.items()}, read.recorder
        ).by_path

    return read


@pytest.mark.parametrize(
    "table",
    [
        "image,tags\na.jpg,cow;grass\nb.jpg,traffic light\nc.jpg,\n",
        'Bild;Stichworte\r\na.jpg;"cow; grass"\r\nb.jpg;traffic light\r\nc.jpg;\r\n',
        "image;tags\na.jpg;cow;grass\nb.jpg;traffic light\nc.jpg\n",
        "image,tags\na.jpg, cow, grass\nb.jpg, traffic light\nc.jpg\n",
        "TAGS\tFile Name\ncow|grass\ta.jpg\ntraffic light\tb.jpg\n\tc.jpg",
        "My photos, 2026\n\nid,image,notes,labels\n1,a.jpg,wet,cow;grass\n,,,\n2,b.jpg,,traffic light\n3,c.jpg,dark,\n",
        "sep=;\na.jpg;cow,grass\nb.jpg;traffic light\nc.jpg;\n",
        "image,tag1,tag2\na.jpg,cow,grass\nb.jpg,traffic light,\nc.jpg,,\n",
        "image,label\na.jpg,cow\nb.jpg,traffic light\na.jpg,grass\nc.jpg,\n",
        "ImageID,Source,LabelName,Confidence\na,x,cow,1\na,x,grass,1\nb,x,traffic light,1\nb,x,cow,0\nc,x,cow,0\n",
        "filename, cow, grass, traffic light, Unlabeled\na.jpg, 1, 1, 0, 0\nb.jpg, 0, 0, 1, 0\nc.jpg, 0, 0, 0, 1\n",
        ",photo,cow,grass,traffic light\n0,a.jpg,TRUE,x,\n1,b.jpg,FALSE,,yes\n2,c.jpg,FALSE,,no\n",
        "image,cow,grass,traffic light\na.jpg,1E+00,1.0,0\nb.jpg,0,0,1\nc.jpg,0,0,0\nTotal,1,1,2\n",
        "image,tags\na.jpg,\"['cow', 'grass']\"\nb.jpg,['traffic light']\nc.jpg,[]\n",
        "image,tags\nC:\\old\\A.JPG,cow;grass\n./photos/b,traffic light\nc.jpeg,\n",
    ],
)
def test_tables_as_people_write_them(read, table):
    assert read(table) == CLEAN


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(read, encoding):
    table = "image,tags\nété.jpg,crème brûlée\n".encode(encoding)
    assert read(table, photos=["e\u0301te\u0301.jpg"]) == {"e\u0301te\u0301.jpg": ("crème brûlée",)}


def test_names_and_tags_stay_text(read):
    table = "image,tags\n007,NA;null\n1e3,1.50;=SUM(A1)\n牛 #1.v2,трава;007\n"
    expected = {"007.jpg": ("NA", "null"), "1e3.jpg": ("1.50", "=SUM(A1)"), "牛 #1.v2.png": ("007", "трава")}
    assert read(table, photos=expected) == expected


def test_kaggle_spaces_and_missing_suffixes(read):
    table = "image_name,tags\nt_0,haze primary\nt_1,agriculture clear primary water\nt_2,clear primary\n"
    assert read(table, photos=["t_0.jpg", "t_1.jpg", "t_2.jpg"])["t_0.jpg"] == ("haze", "primary")
    assert "split by spaces" in read.recorder.text


def test_tags_that_share_a_word_stay_whole_unless_told_otherwise(read):
    table = "image,tags\na.jpg,traffic light\nb.jpg,traffic sign\nc.jpg,stop sign\n"
    assert read(table)["b.jpg"] == ("traffic sign",)
    assert "--tag-separator space" in read.recorder.text
    assert read(table, separator="space")["b.jpg"] == ("sign", "traffic")


def test_a_comma_inside_a_tag_is_told_from_one_between_tags(read):
    assert read('image,tags\na.jpg,"bolt, hex;nut"\nb.jpg,nut\n')["a.jpg"] == ("bolt, hex", "nut")
    assert read('image,tags\na.jpg,cow;grass\nb.jpg,"sheep, grass"\n')["b.jpg"] == ("grass", "sheep")


def test_the_column_can_be_chosen(read):
    table = "image,animal,place\na.jpg,cow,field\n"
    with pytest.raises(InputError, match="--tag-column"):
        read(table)
    assert read(table, column="Place") == {"a.jpg": ("field",)}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,tags\nx.jpg,cow\n", "'x.jpg'.*'a.jpg'"),
        ("", "no rows"),
        ("image,cow,dog\na.jpg,1,0\nb.jpg,l,1\nc.jpg,0,0\n", "Row 3 has 'l' in the column 'cow'"),
        ("a.jpg,1,0\nb.jpg,0,1\n", "no header"),
        ('image,tags\na.jpg,"cow\nb.jpg,dog\n', "never closed"),
        ("image,tags,who\na.jpg,cow,grass,me\n", "Row 2 has more cells"),
    ],
)
def test_doubtful_tables_are_refused_with_the_cause(read, table, cause):
    with pytest.raises(InputError, match=cause):
        read(table)


def test_a_row_that_could_mean_several_photos_names_them(read):
    photos = ["a/1.jpg", "a/1.png", "b/1.jpg"]
    table = "image,tags\na/1.jpg,x\nA\\1.PNG,y\nphotos/b/1,z\n"
    assert read(table, photos=photos) == {"a/1.jpg": ("x",), "a/1.png": ("y",), "b/1.jpg": ("z",)}
    with pytest.raises(InputError, match=r"could mean a/1\.jpg, b/1\.jpg"):
        read("image,tags\n1.jpg,cow\n", photos=photos)


def test_an_exact_name_comes_first(read):
    expected = {"A.jpg": ("upper",), "a.jpg": ("lower",), "x/a.jpg": ("inner",)}
    assert read("image,tags\na.jpg,lower\nA.jpg,upper\nx/a.jpg,inner\n", photos=expected) == expected


def test_rows_for_a_sibling_folder_are_not_ours(read):
    assert read("image,tags\nother/a.jpg,dog\nother/b.jpg,dog\nphotos/a.jpg,cow\n") == {"a.jpg": ("cow",)}


def test_a_workbook_with_a_title_numbers_and_another_sheet(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Tags")
    for row in (["Herd survey"], [], ["Photo", "Tags"], [26, "cow; grass"], [30, 2024]):
        sheet.append(row)
    book.save(tmp_path / "tags.xlsx")
    expected = {"000026.jpg": ("cow", "grass"), "000030.jpg": ("2024",)}
    assert read(None, "tags.xlsx", photos=expected) == expected


def test_json_lines_with_any_field_name(read):
    lines = [json.dumps({"file_name": name, "things": tags}) for name, tags in CLEAN.items()]
    assert read("\n".join(lines), "metadata.jsonl") == CLEAN
    assert read("\n".join(lines), "lines.json") == read(f"[{','.join(lines)}]", "list.json") == CLEAN


def test_coco_with_gaps_in_its_ids_and_a_negative(read):
    coco = {
        "images": [{"id": 10 * number, "file_name": name} for number, name in enumerate(CLEAN)],
        "categories": [{"id": 3, "name": "cow"}, {"id": 90, "name": "grass"}, {"id": 7, "name": "traffic light"}],
        "annotations": [{"image_id": i, "category_id": c} for i, c in [(0, 3), (0, 3), (0, 90), (10, 7)]],
    }
    assert read(json.dumps(coco), "coco.json") == CLEAN


def test_voc_objects_but_not_their_parts(read, tmp_path):
    (tmp_path / "Annotations").mkdir()
    for name, tags in CLEAN.items():
        objects = "".join(f"<object><part><name>head</name></part><name>{tag}</name></object>" for tag in tags)
        (tmp_path / "Annotations" / f"{name[0]}.xml").write_text(f"<annotation>{objects}</annotation>")
    assert read(None, "Annotations") == CLEAN


def test_class_folders():
    tags = folder_tags(["dog/1.jpg", "train/cat/2019/2.jpg", "3.jpg"], {})
    assert tags == {"dog/1.jpg": ("dog",), "train/cat/2019/2.jpg": ("cat",)}


def test_xml_entities_are_refused(read):
    with pytest.raises(InputError, match="entities"):
        read('<!DOCTYPE a [<!ENTITY x "cow">]><annotation><object><name>&x;</name></object></annotation>', "a.xml")


def test_files_over_the_limits_are_refused(read, tmp_path):
    with (tmp_path / "tags.csv").open("wb") as file:
        file.truncate(101 * 10**6)
    with pytest.raises(InputError, match="limit of 100 MB"):
        read(None)
    with zipfile.ZipFile(tmp_path / "tags.xlsx", "w") as archive:
        archive.writestr("sheet.xml", "")
        archive.getinfo("sheet.xml").file_size = 10**9
    with pytest.raises(InputError, match="unpacks to more"):
        read(None, "tags.xlsx")


WORDS = st.text("abcXYZ019é牛#&'\"=.-", min_size=1, max_size=6).map(lambda word: f"t{word}")


@given(
    tags=st.dictionaries(WORDS.map("{}.jpg".format), st.frozensets(WORDS, max_size=3), min_size=1, max_size=6),
    shape=st.sampled_from(["list", "pairs", "flags"]),
    delimiter=st.sampled_from(",;\t|"),
    joiner=st.sampled_from([";", ",", "|", "; ", ", "]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    above=st.sampled_from([[], [[]], [["Survey of 2026"], []]]),
    backwards=st.booleans(),
)
def test_any_table_reads_back(read, tags, shape, delimiter, joiner, quoting, newline, encoding, above, backwards):
    labels = sorted(set().union(*tags.values(), ["tree"]))
    table = {
        "list": [["Image", "Tags"], *([name, joiner.join(sorted(cell))] for name, cell in tags.items())],
        "pairs": [["image", "label"], *([name, tag] for name, cell in tags.items() for tag in sorted(cell) or [""])],
        "flags": [
            ["filename", *labels],
            *([name, *(int(tag in cell) for tag in labels)] for name, cell in tags.items()),
        ],
    }[shape]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=newline)
    writer.writerows([*above, *(row[:: -1 if backwards else 1] for row in table)])
    assert read(text.getvalue().encode(encoding), photos=tags) == {name: tuple(sorted(tags[name])) for name in tags}


@pytest.mark.parametrize(
    "folder", ["day1", "./day1", "2026/day1", "D:\\camera\\day1", "/mnt/monday", "/mnt/sunday", "images"]
)
def test_a_row_that_names_another_folder_is_no_match(tmp_path, folder):
    for name in ("day2", "monday", "images"):
        (tmp_path / name).mkdir()
    (tmp_path / "tags.csv").write_text(f"image,tags\n{folder}/IMG_1.jpg,cow\n")
    with pytest.raises(InputError, match=r"No row .* in the folder 'day2'"):
        read_tags(tmp_path / "tags.csv", Listing(tmp_path / "day2", ["IMG_1.jpg"]), {}, Recorder(), [Path("/sunday")])


@pytest.mark.parametrize("folder", ["day2", "link", "images", "D:\\camera\\day2", "https://example.org/upload"])
def test_a_row_may_name_the_same_folder_otherwise(tmp_path, folder):
    (tmp_path / "day2").mkdir()
    (tmp_path / "day2/IMG_1.jpg").touch()
    (tmp_path / "link").symlink_to(tmp_path / "day2")
    (tmp_path / "tags.csv").write_text(f"image,tags\n{folder}/IMG_1.jpg,cow\n")
    found = read_tags(tmp_path / "tags.csv", find_photos(tmp_path / "link"), {}, Recorder())
    assert found.by_path == {"IMG_1.jpg": ("cow",)}


def test_rows_of_other_photos_are_counted_and_not_kept(read, monkeypatch):
    monkeypatch.setattr("patchkin.pipeline.inputs.tags.grids.MOST_UNMATCHED_CELLS", 1_000, raising=False)
    others = "".join(f"other-{number}.jpg,dog;cat\n" for number in range(50_000))
    table = f"image,tags\n{others}a.jpg,cow;grass\nb.jpg,traffic light\nc.jpg,\n".encode()
    read("image,tags\na.jpg,cow\n")  # so that no import is counted
    tracemalloc.start()
    found = read(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == CLEAN
    assert "No photo for 50,000 rows" in read.recorder.text
    assert peak < 6 * len(table)
