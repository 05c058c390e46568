"""`simon inspect`, through its server and in a real browser."""

import io
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlencode, urlsplit
from urllib.request import url2pathname

import numpy as np
import pytest
import requests
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import simon
from simon.core.errors import SimonError
from simon.core.files import write_json
from simon.inspector.access import launch_page
from simon.inspector.scalp import place
from simon.inspector.server import create_app, listen
from simon.results.paper import Paper
from simon.stages.common.build import build
from simon.stages.plan import Plan
from simon.workflow.template import TEMPLATE
from support.workspaces import build_here, run, set_params

pytestmark = pytest.mark.slow

AWKWARD = """<img src=x onerror="alert(1)"> it's $HOME & </script> #1?"""
TOKEN = "0123abcd"
IDEAS = """\
import numpy as np


def edges(images):
    return 255 - images


def gaze(mattes, saliency, count):
    return np.array([[[20 * number + 10, 50] for number in range(count)]] * len(mattes))
"""
expect.set_options(timeout=60_000)  # the first drawing imports torch, and compiles


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def admitted(root, method=None):
    """Return a client that has opened an address with the token, and so has the cookie."""
    client = create_app(root, TOKEN, method).test_client()
    client.get(f"/revision?token={TOKEN}")
    return client


@contextmanager
def inspecting(root, token, port=0):
    """Yield the address of a running inspector, without its token."""
    server = listen(root, token, None, port)
    thread = threading.Thread(target=server.serve_forever, args=[0.02])
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        thread.join()


@contextmanager
def visiting(browser, root):
    """A page, on which no script may fail, and no request fail or leave the server."""
    with inspecting(root, TOKEN) as address, watched_page(browser, address) as page:
        page.request.get(f"/revision?token={TOKEN}")
        yield page


@contextmanager
def watched_page(browser, address):
    page, faults = browser.new_page(base_url=address), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith((address, "data:")) or faults.append(sent.url))
    try:
        yield page
    finally:
        page.context.close()
    assert not faults


def tiles(page):
    return [tile.get_attribute("title") for tile in page.locator("#tiles a").all()]


def files(root):
    return {path: path.stat().st_mtime_ns for path in root.rglob("*")}


def write_run(root, artifact, images, distances):
    """As an ensemble's is: with no curves."""

    def stage(job):
        labels = {dim: (dim, images) for dim in ("image", "candidate")}
        job.write("distances", tuple(labels), distances, labels)
        ranks = (distances <= distances.diagonal()[:, None]).sum(1).tolist()
        scores = {
            "top1": 0.0,
            "top5": 0.0,
            "gallery_size": len(images),
            "selection": {"uses_test_images": False},
        }
        write_json(job.output / "scores.json", scores | {"ranks": dict(zip(images, ranks, strict=True))})

    build(root, artifact, stage)


def write_epochs(job, images, channels, sessions=None):
    times = np.arange(-20, 41) / 100
    for split, ids in images.items():
        labels = {"image": ("image", ids), "channel": ("channel", channels), "time": ("time", times)}
        values = np.random.default_rng(0).normal(size=(len(ids), len(channels), len(times)))
        job.write(split, tuple(labels), values, labels | {"trials": ("image", np.arange(len(ids)) % 2 + 3)})
    job.notes |= {"sessions": sessions} if sessions else {}


@pytest.fixture
def lab(unbuilt):
    """Artifacts that owe nothing to THINGS, for 600 images. Image n's offset is n / 10."""
    plan, numbers = Plan(unbuilt), np.arange(600)
    ids = [f"{AWKWARD}/0.png", *(f"{n}.png" for n in numbers[1:])]
    labels = {
        "image": ("image", ids),
        "concept": ("image", [AWKWARD, *(("sea_otter", "Kettle")[n % 2] for n in numbers[1:])]),
        "split": ("image", np.where(numbers < 6, "test", "train")),
    }

    def stimuli(job):
        job.write("stimuli", ("image", "y", "x", "colour"), np.full((600, 8, 8, 3), 99, np.uint8), labels)

    def fixations(job):
        points = 111.5 + numbers[:, None, None] * np.array([[0.1, 0], [0, -0.1]])
        job.write("fixations", ("image", "fixation", "axis"), points, labels)
        job.write("foreground_area", ("image",), numbers % 200 * 224, labels)

    build(unbuilt, plan.stimuli, stimuli)
    build(unbuilt, plan.fixations, fixations)
    notes = {"flat_channels": ["cz"], "noisy_channels": [AWKWARD], "train_trials_off_the_ends": 7}
    for subject, seen, channels, sessions in [
        ("sub-01", ids[:6], ["FP1", "cz", "T7", "T3", "oz", AWKWARD, r"$\x$"], {"a": notes, "b": {}}),
        ("sub-02", ids[1:6], ["E1", "Oz"], None),
    ]:
        images = {"train": ids[6:9], "test": seen}
        build(
            unbuilt,
            plan.epochs(subject),
            partial(write_epochs, images=images, channels=channels, sessions=sessions),
        )
    write_run(unbuilt, plan.run("intra", "sub-01"), ids[:6], np.tile(np.arange(6.0), (6, 1)))
    write_run(unbuilt, plan.run("intra", "sub-02"), ids[1:6], np.ones((5, 5)))
    return unbuilt, ids


def test_the_gallery_searches_sorts_filters_and_scrolls(browser, lab):
    root, ids = lab
    with visiting(browser, root) as page:
        page.goto("/")
        expect(page.locator("#count")).to_have_text("600 of 600 images")
        expect(page.locator(".simulated")).to_be_visible()
        assert page.locator("#tiles a").count() < 100
        page.keyboard.press("End")
        expect(page.locator("#tiles a").last).to_have_attribute("title", ids[-1])
        expect(page.locator("#tiles a").last).to_be_in_viewport()

        page.fill("[name=search]", "Sea otter")
        page.fill("[name=offset_max]", "0.65")
        page.select_option("[name=sort]", "offset")
        page.check("[name=descending]")
        assert tiles(page) == [ids[6], ids[4], ids[2]]
        page.reload()
        assert tiles(page) == [ids[6], ids[4], ids[2]]

        for query, wanted in {
            "empty=1": [0, 200, 400],
            "area_min=88.5&sort=area": [199, 399, 599],
            "rank_min=4.5&sort=rank&descending=on": [5, 4, 3],  # the mean of n + 1 and 5
            "ranking=intra/sub-01&rank_max=2": [0, 1],
            "split=test&search=kettle": [1, 3, 5],
        }.items():
            page.goto(f"/?{query}")
            assert tiles(page) == [ids[n] for n in wanted], query


def test_a_labs_own_names_stay_text_and_its_channels_are_drawn(browser, lab):
    root, ids = lab
    with visiting(browser, root) as page:
        page.goto("/?" + urlencode({"search": "</script>"}))
        page.get_by_text(AWKWARD).click()
        expect(page.locator("h1")).to_contain_text(f"{AWKWARD} {ids[0]}")
        expect(page.locator("#missing code")).to_contain_text("snakemake --cores 8 mattes saliency")
        expect(page.locator("section h3")).to_have_text(["intra/sub-01 rank 1 of 6"])
        expect(page.locator(".top-five small")).to_have_text([f"{n + 1}. {n}.png" for n in range(5)])
        page.wait_for_load_state()
        page.select_option("[data-query=subject]", "sub-02")
        expect(page.get_by_text("did not see this image")).to_be_visible()

        page.goto("/subject")
        expect(page.locator("#trials tr").last.locator("td")).to_have_text(
            ["6", "21", "3 to 4", "7", "-0.2 to 0.4"]
        )
        expect(page.locator("#sessions .flagged")).to_have_text(["cz", AWKWARD, "7"])
        expect(page.get_by_text("Not in MNE's 10-05 montage")).to_contain_text(AWKWARD)
        expect(page.get_by_text("and so no curves")).to_be_visible()
        assert page.locator(".plot").evaluate("(plot) => plot.naturalWidth") > 0
        page.goto("/subject?subject=sub-02")
        expect(page.get_by_text("Scalp maps need three channels")).to_be_visible()
        expect(page.get_by_text("came preprocessed")).to_be_visible()
        assert page.locator(".plot").evaluate("(plot) => plot.naturalWidth") > 0


def test_channels_are_placed_in_any_case_and_each_place_once():
    assert place(["FP1", "t7", "T3", "E1"]) == ({"FP1": "Fp1", "t7": "T7"}, ["E1"], ["T3"])


def test_sliders_redraw_and_write_nothing_and_new_settings_reach_an_open_page(browser, built):
    image, rank = next(iter(simon.open(built).result("intra", "sub-01")["ranks"].items()))
    with visiting(browser, built) as page:
        page.goto("/image?" + urlencode({"image": image}))
        expect(page.locator("#views canvas")).to_have_count(3)
        expect(page.locator("section").first).to_contain_text(f"intra/sub-01 rank {rank} of 3")
        expect(page.locator("section").first.locator(".correct")).to_contain_text(f"{rank}. ")
        before = files(built)
        page.fill("[name=count]", "5")
        expect(page.locator("#fixations .fixation")).to_have_text(list("12345"))
        expect(page.locator("#views canvas")).to_have_count(5)
        expect(page.locator("#preview")).to_be_visible()
        page.get_by_text("Reset").click()
        expect(page.locator("#views canvas")).to_have_count(3)
        expect(page.locator("#preview")).to_be_hidden()
        assert files(built) == before

        set_params(built, fixations={"count": 2})
        expect(page.locator("#views canvas")).to_have_count(2)
        expect(page.get_by_text("No run is built.")).to_be_visible()


def test_a_drawing_is_what_the_pipeline_stores_for_those_settings(built):
    sliders = {"count": 4, "threshold": 0.8, "saliency_exponent": 2}
    others = {"fixations": {"sampler": "random", "candidate_step": 3}, "views": {"periphery_blur": 6}}
    set_params(
        built, methods={"drawn": others, "slid": others | {"fixations": others["fixations"] | sliders}}
    )
    build_here(built, Plan(built, "slid").fixations)
    workspace, client = simon.open(built, "slid"), admitted(built, "drawn")
    for fixations, views in zip(workspace.fixations()[-2:], workspace.views()[-2:], strict=True):
        drawing = client.get("/image/drawing", query_string={"image": fixations.image.item(), **sliders})
        assert json.loads(drawing.headers["Drawing"])["fixations"] == fixations.values.tolist()
        drawn = np.asarray(Image.open(io.BytesIO(drawing.data)))
        np.testing.assert_array_equal(drawn[:, 224:], np.hstack(views.values))


@pytest.fixture
def with_plugins(built):
    """The workspace, and the id of one of its images."""
    (built / "ideas.py").write_text(IDEAS)
    set_params(built, embedding={"views": ["foveated", "ideas:edges"]}, fixations={"sampler": "ideas:gaze"})
    return built, simon.open(built).stimuli().image.values[0]


def test_a_plugin_view_and_sampler_show_on_the_images_page(browser, with_plugins):
    root, image = with_plugins
    with visiting(browser, root) as page:
        page.goto("/image?" + urlencode({"image": image}))
        view = page.get_by_alt_text("The view ideas:edges")
        expect(view).to_have_js_property("naturalWidth", 224)
        pixels = Image.open(io.BytesIO(page.request.get(view.get_attribute("src")).body()))
        np.testing.assert_array_equal(pixels, 255 - simon.open(root).stimuli().sel(image=image))

        expect(page.locator("#views canvas")).to_have_count(3)
        expect(page.locator("#sliders label")).to_contain_text(["K", "Threshold"])
        expect(page.get_by_text("Saliency exponent")).to_have_count(0)
        with page.expect_response(re.compile("count=2")) as drawing:
            page.fill("[name=count]", "2")
        assert json.loads(drawing.value.headers["drawing"])["fixations"] == [[10, 50], [30, 50]]
        expect(page.locator("#fixations .fixation")).to_have_text(["1", "2"])


def test_a_plugins_fault_shows_with_its_file_and_line_until_it_is_mended(browser, with_plugins):
    root, image = with_plugins
    ideas = root / "ideas.py"
    ideas.write_text(IDEAS.replace("255 - images", "255 - imags").replace("range(count)", "range(cont)"))
    with inspecting(root, TOKEN) as address, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}/image?" + urlencode({"image": image, "token": TOKEN}))
        expect(page.get_by_text("The view ideas:edges fails")).to_contain_text(f"{ideas}, line 5")
        expect(page.get_by_text("The sampler ideas:gaze fails")).to_contain_text(f"{ideas}, line 9")

        ideas.write_text(IDEAS)
        page.reload()
        expect(page.locator("#views canvas")).to_have_count(3)
        expect(page.get_by_alt_text("The view ideas:edges")).to_have_js_property("naturalWidth", 224)
        expect(page.get_by_role("alert")).to_have_count(0)


def test_a_workspace_whose_backbone_is_a_file_of_features_opens(built):
    images = simon.open(built).stimuli().image.values.tolist()
    np.savez(built / "features.npz", image=images, features=np.eye(len(images)))
    set_params(built, embedding={"backbone": "features.npz"})
    client = admitted(built)
    for address in ("/", "/compare", "/subject", "/image", "/image/drawing"):
        response = client.get(address, query_string={"image": images[0]})
        assert response.status_code == 200, response.text
        assert b'problem">' not in response.data
    page = client.get("/image", query_string={"image": images[0]}).text
    assert "This method does not embed them." in page
    assert "Views of the whole image" not in page


def test_variants_are_compared_by_change_of_rank(browser, built):
    set_params(built, methods={"first": {"seed": 1}})
    plan, ids = Plan(built), list(simon.open(built).result("intra", "sub-01")["ranks"])
    write_run(built, plan.variant("first").run("intra", "sub-01"), ids, 1 - np.eye(3))
    exhibit, name = Paper(plan).exhibit("figure-5"), "figure-5: fixations.count = 1"
    cell = next(
        cell for cell in exhibit.cells if cell.labels == {"protocol": "intra", "fixations.count": "1"}
    )
    one_view = next(needed for needed in exhibit.needs if needed.path in cell.runs["sub-01"])
    build_here(built, one_view.inputs["fixations"])
    write_run(built, one_view, ids, np.tile(np.arange(3.0), (3, 1)))
    with visiting(browser, built) as page:
        page.goto("/compare?a=first")
        assert "hyfi" not in page.locator("[data-query=b] option").all_text_contents()
        page.select_option("[data-query=b]", name)
        expect(page.locator("#differences")).to_contain_text("fixations: count")
        expect(page.locator("article h3")).to_have_text([ids[2], ids[1]])
        first = page.locator("article").first
        expect(first.locator("p b")).to_have_text(["rank 1", "rank 3"])
        expect(first.locator(".fixation")).to_have_text(list("1231"))
        for strip, count in zip(first.locator(".strip img").all(), (3, 1), strict=True):
            expect(strip).to_have_js_property("naturalWidth", 224 * count)
        page.select_option("[data-query=order]", "better under B")
        expect(page.locator("article")).to_have_count(0)


def test_an_unbuilt_workspace_names_a_command_that_builds_what_is_missing(unbuilt):
    client = admitted(unbuilt)
    for page in ("/", "/compare", "/subject"):
        assert "Not built for the current settings" in client.get(page).text
    command = re.search("<code>(.*)</code>", client.get("/subject?method=vanilla").text)[1]
    assert command.endswith("epochs results/vanilla/intra/sub-01.json results/vanilla/inter/sub-01.json")
    assert "snakemake --cores 8 stimuli" in client.get("/image?image=any").text
    build_here(unbuilt, Plan(unbuilt).stimuli)
    assert simon.open(unbuilt).stimuli().image.values[0] in client.get("/").text


def test_a_clone_a_damaged_artifact_and_an_edited_input_are_each_explained(built):
    client, plan = admitted(built), Plan(built)
    assert client.get("/subject/curves?result=inter/sub-01").mimetype == "image/png"
    image = simon.open(built).stimuli().image.values[-1]
    shutil.rmtree(built / plan.stimuli.path)
    (built / plan.run("inter", "sub-01").path / "scores.json").unlink()
    for page in ("/", "/compare?b=params.yaml", "/image?" + urlencode({"image": image})):
        text = client.get(page).text
        assert "scores.json is missing" in text
        assert "intra/sub-01" in text
        assert "/thumbnail" not in text

    Image.new("RGB", (9, 9)).save(built / "data/inputs/things-eeg2" / image)
    assert "no images to show" in client.get("/", headers={"Cache-Control": "max-age=0"}).text


def test_bad_requests_and_settings_get_a_plain_answer(built):
    client = admitted(built)
    drawing = "/image/drawing?" + urlencode({"image": simon.open(built).stimuli().image.values[0]})
    for address, (status, words) in {
        "/image": (400, "Name an image"),
        "/thumbnail?image=../../params.yaml": (404, "no image"),
        "/image/eeg?image=x": (404, "no epochs"),
        "/?method=hifi": (404, "Did you mean hyfi?"),
        "/?ranking=x": (404, "no ranking"),
        "/compare?b=x": (404, "no b"),
        "/compare/views?result=x": (404, "no result"),
        "/subject?subject=x": (404, "sub-01, sub-02"),
        "/subject/evoked?subject=sub-01&split=x": (404, "no split"),
        "/subject/curves?result=intra/sub-02": (404, "no result"),
        f"{drawing}&count=2.5": (400, "whole number"),
        f"{drawing}&count=33": (400, "count"),
        f"{drawing}&threshold=nan": (400, "threshold"),
        f"{drawing}&saliency_exponent=-1": (400, "saliency_exponent"),
    }.items():
        response = client.get(address)
        assert (response.status_code, words in response.text) == (status, True), response.text
    assert "<b>bold" not in client.get("/image?image=<b>bold", headers={"Accept": "text/html"}).text

    for host, status in {
        "localhost:1": 200,
        "127.0.0.1": 200,
        "example.org": 400,
        "localhost.example.org": 400,
    }.items():
        for address in ("/", "/revision", "/static/page.js"):
            response = client.get(f"{address}?token={TOKEN}", headers={"Host": host, "Accept": "text/html"})
            assert response.status_code == status

    set_params(built, fixations={"cuont": 2})
    for _ in range(2):  # the last good plan is not fallen back on
        response = client.get("/", headers={"Accept": "text/html"})
        assert (response.status_code, "Did you mean count?" in response.text) == (409, True)


def test_nothing_is_served_without_the_token(lab):
    root, ids = lab
    app = create_app(root, TOKEN)
    addresses = app.url_map.bind("localhost")
    values = {"filename": "page.js", "stage": "stimuli", "image": ids[1]}
    every_address = [addresses.build(rule.endpoint, values) for rule in app.url_map.iter_rules()]
    assert {"/", "/revision", "/static/page.js", "/thumbnail"} <= {urlsplit(a).path for a in every_address}
    for wrong in ("", TOKEN[:-1], TOKEN + "0", "é"):
        stranger = app.test_client()
        stranger.set_cookie("simon-inspect-", wrong)
        for address in [*every_address, "/absent?"]:
            response = stranger.get(f"{address}&token={wrong}", headers={"Accept": "text/html"})
            assert (response.status_code, response.mimetype) == (403, "text/plain"), address
            assert response.text.startswith("Open the whole address")
            assert "Set-Cookie" not in response.headers

    owner = app.test_client()
    assert "HttpOnly" in owner.get(f"/?token={TOKEN}").headers["Set-Cookie"]
    assert owner.get(f"/thumbnail?image={ids[1]}").mimetype == "image/jpeg"
    assert owner.get("/static/page.js").status_code == 200


def test_two_inspectors_open_from_their_launch_pages_and_both_stay_open(browser, lab):
    root, _ = lab
    with (
        inspecting(root, "one") as first,
        inspecting(root, "two") as second,
        browser.new_context() as context,
    ):
        page = context.new_page()
        for address, token in ((first, "one"), (second, "two")):
            assert page.goto(address).status == 403
            with launch_page(f"{address}/?token={token}&sort=offset") as path:
                page.goto(path.as_uri(), wait_until="commit")
                expect(page).to_have_url(f"{address}/?sort=offset")
            expect(page.locator("#tiles img").first).to_have_js_property("naturalWidth", 8)
        assert [page.goto(address).status for address in (first, second)] == [200, 200]


def test_a_page_says_that_its_inspector_stopped_when_another_has_the_port(browser, lab):
    root, _ = lab
    with browser.new_context() as context:
        page = context.new_page()
        with inspecting(root, "one") as address:
            page.goto(f"{address}/?token=one")
        with inspecting(root, "two", urlsplit(address).port):
            for _ in range(2):  # By the second answer, the page has acted on the first.
                page.wait_for_event("response", lambda response: response.status == 403)
            expect(page.locator("body")).to_have_class("stopped")
            context.request.get(f"{address}/revision?token=two")
            expect(page.locator("body")).not_to_have_class("stopped")


def test_it_does_not_start_on_a_bad_port_or_method(unbuilt):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for method, port, words in (
            (None, taken.getsockname()[1], "--port"),
            (None, -1, "65535"),
            ("x", 0, "no method"),
        ):
            with pytest.raises(SimonError, match=words):
                listen(unbuilt, TOKEN, method, port)


def test_the_guides_commands_work(built):
    blocks = re.findall(r"```sh\n(.*?)```", (TEMPLATE / "docs/inspect.md").read_text(), re.DOTALL)
    tokens = []
    for command in map(shlex.split, "".join(blocks).splitlines()):
        if command[:2] != ["simon", "inspect"]:
            run(built, *command)
            continue
        options = {"cwd": built, "env": os.environ | {"BROWSER": "echo opened %s"}, "text": True}
        # A test run that was started in the background ignores Ctrl+C, and its children would too.
        options["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, **options) as server:
            try:
                address, token = re.search(
                    r"(http://\S+/)\?token=(\w{48}) ", server.stdout.readline()
                ).groups()
                tokens.append(token)
                assert requests.get(address + "compare", timeout=60).status_code == 403
                page = requests.get(f"{address}compare?token={token}", timeout=60).text
                if "--no-browser" not in command:
                    # Other users can read the browser's command line, but not the file that it names.
                    opened = server.stdout.readline().strip()
                    launch = Path(url2pathname(opened.removeprefix("opened file://")))
                    assert token not in opened
                    assert f"{address}?token={token}" in launch.read_text()
                    assert [path.stat().st_mode & 0o777 for path in (launch, launch.parent)] == [0o600, 0o700]
            finally:
                server.send_signal(signal.SIGINT)
            assert server.stdout.read() == ""
        assert server.returncode == 0
    assert "runs: shuffle_labels" in page
    assert len(set(tokens)) == 2
    assert not launch.parent.exists()
