"""The dashboard as `patchkin serve` runs it, in a real browser."""

import http.client
import mimetypes
import re
import shutil
import socket
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from patchkin.dashboard.server import create_app
from patchkin.graphstore.workspace.writer import writing
from tests.helpers import Project, patchkin, read_tags, rows, snapshot, write_tags

expect.set_options(timeout=60_000)

CAT = '<img src=x onerror=alert(1)> & "cat"'
STRANGE_NAME = "<b onclick=alert(1)>'{{7*7}}.jpg"


@pytest.fixture(scope="module")
def served(scenes, trained, tmp_path_factory):
    """A project in which a tag and a file name look like markup, with its dashboard's `link` and `address`."""
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(scenes / "photos", folder / "photos")
    project, tags = Project(folder, trained.folder), read_tags(scenes / "tags.csv")
    (project.photos / "scene-01.jpg").rename(project.photos / STRANGE_NAME)
    tags[STRANGE_NAME] = tags.pop("scene-01.jpg")
    write_tags(project.tags, tags)
    project.ingest(merge_tags={"cat": CAT})
    project.workspace.train()
    command = [sys.executable, "-m", "patchkin", "serve", "--port", "0", "-w", project.workspace.folder]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        project.link = re.search(r"http://\S+", server.stderr.readline()).group()
        project.address = project.link.partition("?")[0]
        yield project
        server.terminate()
        assert server.stderr.read() == ""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("THE BROWSER TESTS DID NOT RUN: they need chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, served):
    """Fails the test on a script error, an alert, a breach of the content policy, or a request to anywhere else."""
    page, problems = browser.new_page(base_url=served.address), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
    page.on("request", lambda request: request.url.startswith(served.address) or problems.append(request.url))
    page.request.get(served.link)
    yield page
    page.close()
    assert problems == []


def answer(served, method, path, headers):
    with closing(http.client.HTTPConnection(urlsplit(served.address).netloc)) as connection:
        connection.request(method, path.replace(served.address, "/"), headers=headers)
        return connection.getresponse()


def signed_in(workspace):
    app = create_app(workspace)
    client = app.test_client()
    client.get("/", query_string={"token": app.config.get("TOKEN")})
    return client


def assert_shown(picture):
    picture.scroll_into_view_if_needed()
    expect(picture).not_to_have_js_property("naturalWidth", 0)


def test_overview(page):
    page.goto("/")
    expect(page.locator("#photos strong")).to_have_text("28")
    expect(page.locator("#health tr", has_text=CAT)).to_contain_text("12")
    expect(page.locator("#health")).to_contain_text("unchecked")
    expect(page.locator("#batches")).to_contain_text("Batch 1")
    page.locator(".network a", has_text="cup").locator("circle").click()
    expect(page.locator("h1")).to_have_text("12 photos")


def test_gallery_and_viewer(page, served):
    page.goto("/photos")
    page.get_by_label("Label").select_option(CAT)
    page.get_by_label("File name").fill("<B ")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".gallery figure")).to_have_text([re.compile(re.escape(STRANGE_NAME))])
    assert_shown(page.locator(".gallery img"))
    page.locator(".gallery img").click()

    page.get_by_label("Overlay").fill("0.2")
    expect(page.locator("#overlay")).to_have_css("opacity", "0.2")
    expect(page.locator("#outlines path").first).to_have_css("stroke", "none")
    page.get_by_label("Region outlines").check()
    expect(page.locator("#outlines path").first).not_to_have_css("stroke", "none")

    regions = served.workspace.query("photo-regions", {"image": served.ids()[STRANGE_NAME]})
    cat = regions[regions.label == CAT].sort_values("confidence").iloc[-1]
    outline = page.locator(f'[data-region="{cat.region}"]')
    outline.hover(force=True)
    expect(page.locator("#hover")).to_contain_text(CAT)
    outline.press("Enter")
    expect(page.locator("#why")).to_contain_text(f"Community {cat.community}")
    expect(page.locator("#why")).to_contain_text(f"{100 * cat.confidence:.0f}% confident")
    expect(page.locator(".alike figure").first).to_contain_text(CAT)
    page.locator("#viewer").click(position={"x": page.locator("#viewer").bounding_box()["width"] / 2, "y": 5})
    expect(page.locator("#why h2")).not_to_have_text(f"Region {cat.region}")


def test_community_graph_a_fix_and_its_undo(page, served):
    page.goto("/communities?label=cup")
    graph = page.locator(".network.drawn")
    view = graph.get_attribute("viewBox")
    graph.locator("circle").last.hover()
    expect(page.locator("#peek img")).to_have_attribute(
        "src", re.compile(f"/{graph.locator('a').last.get_attribute('data-id')}\\?")
    )
    page.mouse.wheel(0, -200)
    expect(graph).not_to_have_attribute("viewBox", view)
    graph.locator("circle").last.click()
    assert_shown(page.locator(".crops img").first)

    page.get_by_label("Label").select_option(CAT)
    page.get_by_role("button", name="Fix community").click()
    expect(page.locator("#verdict")).to_contain_text(f"{CAT} on")
    expect(page.locator("#news")).to_contain_text(re.compile(r"[1-9]\d* photos? changed"))
    assert [fix.label for fix in served.workspace.fixes()] == [CAT]
    page.get_by_role("button", name="Undo last fix").click()
    expect(page.locator("#verdict")).to_contain_text("cup")
    assert served.workspace.fixes() == []


def test_review_by_keyboard_while_another_writer_is_at_work(page, served):
    def press(key, then):
        expect(page.locator(".answer").first).to_be_visible()
        page.keyboard.press(key)
        expect(page.locator("#place")).to_contain_text(f"{then} of")

    queue = served.workspace.query("review-queue")
    with writing(served.workspace._storage):
        page.goto("/review")
        press("Enter", then=2)
        press("ArrowRight", then=3)
        second_choice = page.locator(".answer").nth(1).get_attribute("value")
        press("2", then=4)
        answers = [(fix.target, fix.label) for fix in served.workspace.fixes()]
        assert answers == [(queue.community[0], queue.label[0]), (queue.community[2], second_choice)]
        press("u", then=3)
    expect(page.locator("#news")).to_contain_text("changed")
    assert rows(served.workspace, "MATCH (c:Community) WHERE c.priority = 0 RETURN c.id") == [(queue.community[0],)]
    served.workspace.undo_fix()


def test_console(page, tmp_path):
    def run(cypher, parameters=""):
        page.get_by_label("Cypher, or").fill(cypher)
        page.get_by_label("Parameters").fill(parameters)
        with page.expect_navigation():
            page.keyboard.press("Control+Enter")

    page.goto("/cypher")
    run("MATCH (i:Image)-[:HAS_REGION]->(r:Region {id: $id})-[:MEMBER_OF]->(c) RETURN i, r, [c] AS cs", "id=1005")
    for kind in ("image", "region", "community"):
        assert_shown(page.locator(f"#answer .{kind} img"))
    run("MATCH (r:Region) RETURN r.label")
    expect(page.locator("#answer")).to_contain_text("Cut to the first 200 rows")
    run(f"COPY (MATCH (r:Region) RETURN r.id) TO '{tmp_path}/stolen.csv'")
    expect(page.locator(".error")).to_contain_text("only reads")
    assert not list(tmp_path.iterdir())
    run("WITH 1 AS a$ CALL show_tables() RETURN *")
    expect(page.locator(".error")).to_contain_text("CALL is not allowed")

    page.get_by_label("Named queries").select_option("review-queue")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("#answer .community")).to_have_count(50)


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/", {"Host": "localhost:9"}, 200),
        ("GET", "/", {"Host": "elsewhere.example"}, 403),
        ("GET", "/", {"Host": "127.0.0.1.elsewhere.example"}, 403),
        ("GET", "/", {"Origin": "http://elsewhere.example"}, 403),
        ("POST", "/fixes/undo", {"Origin": "http://127.0.0.1:9"}, 403),
        ("POST", "/cypher", {}, 403),
        ("GET", "/fixes/undo", {}, 405),
        ("GET", "/static/../site.py", {}, 404),
        ("GET", "/pictures/photo/../../catalogue.sqlite", {}, 404),
        ("GET", "/pictures/photo/999", {}, 404),
        ("GET", "/pictures/region/1999", {}, 404),
        ("GET", "/communities/99999", {}, 404),
        ("GET", "/photos?tag=zebra", {}, 404),
        ("GET", "/photos?batch=-1", {}, 400),
    ],
)
def test_only_its_own_pages_and_pictures(served, method, path, headers, status):
    cookie = answer(served, "GET", served.link, {"Host": "localhost:9"} if status == 200 else {}).getheader(
        "Set-Cookie"
    )
    assert answer(served, method, path, {"Cookie": cookie.partition(";")[0], **headers}).status == status


@pytest.mark.parametrize("secret", ["", "?token=", "?token=guess", "?token=%C3%A9"])
def test_another_account_sees_and_changes_nothing_without_the_link(served, secret):
    served.workspace.fix("cup", region=7003, apply=False)
    headers = {"Origin": served.address.rstrip("/"), "Cookie": f"patchkin-{urlsplit(served.address).port}=guess"}
    asked = [("GET", "/"), ("GET", "/pictures/photo/1"), ("POST", "/cypher"), ("POST", "/fixes/undo")]
    statuses = {answer(served, method, path + secret, headers).status for method, path in asked}
    assert (statuses, served.workspace.undo_fix(apply=False).fix.target) == ({403}, 7003)


def test_the_link_lets_a_browser_in_and_its_secret_leaves_the_address(browser, served):
    page = browser.new_page()
    page.goto(served.address)
    expect(page.locator("body")).to_contain_text("Open the link")
    page.goto(served.link)
    expect(page.locator("#photos strong")).to_have_text("28")
    assert (page.url, page.evaluate("document.cookie")) == (served.address, "")
    page.close()


def test_scripts_keep_their_type_whatever_the_system_says(trained, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))  # as a Windows registry may
    client = signed_in(trained)
    types = {name: client.get(f"/static/{name}").mimetype for name in ("fixes.js", "style.css", "icon.svg")}
    assert types == {"fixes.js": "text/javascript", "style.css": "text/css", "icon.svg": "image/svg+xml"}


def test_a_picture_whose_cached_file_is_damaged_is_made_again(copied):
    client = signed_in(copied)
    before = client.get("/pictures/photo/1").data
    digest = snapshot(copied).members[0].photo.digest
    next(copied.folder.glob(f"features/*/*/{digest}.*")).write_bytes(b"")
    assert client.get("/pictures/photo/1", follow_redirects=True).data == before


def test_it_listens_on_one_loopback_address_and_explains_a_taken_port(served):
    port = urlsplit(served.address).port
    with socket.socket() as other:
        other.bind(("127.0.0.2", port))  # would fail if the dashboard listened on all addresses
    assert "Choose another with --port" in patchkin("serve", "--port", port, "-w", served.workspace.folder).stderr


def test_pages_follow_an_ingest_and_say_what_a_method_lacks(project, store):
    def text(path):
        response = client.get(path)
        assert response.status_code == 200
        return response.text

    restore = project.hold_back([f"scene-{number:02}.jpg" for number in range(7, 28)])
    project.ingest(store=store)
    client = signed_in(project.workspace)
    assert all("not trained yet" in text(path) for path in ("/", "/communities", "/review"))
    assert "no label yet" in text("/regions/1005")

    project.workspace.train(method="graphlet-cut", parts={"graphlet-size": 2})
    assert all("has no communities" in text(path) for path in ("/communities", "/review", "/regions/1005"))
    assert "What is this region?" in text("/review/region/1005")
    restore()
    project.ingest()
    assert "28 photos" in text("/photos")
    assert "unlabelled" in text("/photos/28")
