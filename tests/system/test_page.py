"""The HTML report of a real PyTorch trace, in a real browser."""

import os
import shutil
from pathlib import Path

import pytest

from harness import PROGRAMS, Tracer, ci, line_of, wait_until

pytestmark = ci

SOURCE = "cases/loader_fd.py"
# With its folder, the path has a closing tag too.
FOLDER = "<script>document.title=1<"
FILE = "script><img src=x onerror=alert(1)>&amp;<!--.py"
ACQUIRED = f"{FILE}:{line_of(SOURCE, 'acquire').number}"


@pytest.fixture(scope="module")
def page_file(tmp_path_factory, torch_python):
    tracer = Tracer(tmp_path_factory.mktemp("page"))
    (tracer.folder / FOLDER).mkdir()
    # Relative, since the page abridges a long command.
    script = f"{FOLDER}/{FILE}"
    shutil.copy(PROGRAMS / SOURCE, tracer.folder / script)
    try:
        # Killed, since a job that ends by itself leaves the flame graph none of its leak.
        job = tracer.start_preloaded(torch_python, script, "leaky", 900, mode=None)
        wait_until(lambda: len(os.listdir(f"/proc/{job.pid}/fd")) > 400, "the leak")
        trace = job.kill().folder
        tracer.text(trace, "--format", "html", "-o", "report.html")
        # The kill can come between a batch's shm_open and its shm_unlink.
        for process in tracer.report(trace, "--top", 1).processes:
            for segment in Path("/dev/shm").glob(f"torch_{process['pid']}_*"):
                segment.unlink()
    finally:
        tracer.clean_up()
    return tracer.folder / "report.html"


@pytest.fixture
def page(page_file, browser):
    browser.open(page_file)
    yield browser
    assert browser.console() == []
    assert {url for url in browser.requests() if not url.startswith("data:")} == {
        page_file.as_uri()
    }


def choose_kind(page, kind):
    page.one("nav [href='#flame']").click()
    button = page.one(f"#flame-kinds [data-kind={kind}]")
    button.click()
    assert button.get_attribute("aria-pressed") == "true"


def test_is_small(page_file):
    assert page_file.stat().st_size < 5 * 10**6


def test_the_verdict_comes_first(page):
    finding = page.one(".finding")
    assert ACQUIRED in finding.text
    assert "for labels in loader" in finding.text
    assert page.one(".finding .origin").rect["y"] < page.execute_script("return innerHeight")
    assert page.execute_script("return document.body.scrollWidth <= innerWidth")


def test_names_stay_text(page):
    assert f"{FILE} ***" in page.one("#command").text
    assert any(ACQUIRED in text for text in page.texts("#flame-graph .own"))
    assert page.title.startswith("leakline")
    assert (len(page.all("script")), len(page.all("img"))) == (2, 0)


def test_the_flame_graph_shows_a_leak_that_was_released_at_the_end(tracer, python, browser):
    source = "cases/memmap_handles.py"
    trace = tracer.check(python, PROGRAMS / source, "leaky", 80).expect(1).folder
    assert tracer.report(trace).total("fd").count == 0
    tracer.text(trace, "--format", "html", "-o", "report.html")
    browser.open(tracer.folder / "report.html")
    choose_kind(browser, "fd")
    assert any(
        str(line_of(source, "acquire")) in text for text in browser.texts("#flame-graph .own")
    )
    assert 60 <= int(browser.texts("#flame-graph div")[0].split()[2]) <= 80


def test_shared_memory_leads_with_a_leak_that_the_exit_freed(tracer, torch_python, browser):
    trace = tracer.check(torch_python, PROGRAMS / SOURCE, "leaky", 200).expect(1).folder
    tracer.text(trace, "--format", "html", "-o", "report.html")
    browser.open(tracer.folder / "report.html")
    _, leak, count, *_ = browser.texts("#shared tbody tr:first-child td")
    assert leak == "finding 1" and 150 <= int(count) <= 200


def test_switching_kind(page):
    for kind in ("fd", "heap", "shm"):
        choose_kind(page, kind)
        assert page.texts("#flame-graph div")[0].startswith(f"all {kind}: ")
        assert len(page.all("#flame-kinds [aria-pressed=true]")) == 1


def test_zoom(page):
    choose_kind(page, "heap")
    page.one("#flame-views [data-view=end]").click()
    whole, before = page.one("#flame-graph").size["width"], page.texts("#flame-graph div")
    assert not page.one("#flame-reset").is_enabled()
    boxes = page.all("#flame-graph div[tabindex='0']")
    narrow = next(box for box in boxes if box.size["width"] < whole / 2)
    name = narrow.text
    narrow.click()

    focus = page.one("#flame-graph div:not(.above)")
    assert (focus.text, focus.size["width"]) == (name, pytest.approx(whole, abs=1))
    page.one("#flame-reset").click()
    assert page.texts("#flame-graph div") == before


def test_search(page):
    choose_kind(page, "fd")
    assert not page.all("#flame-graph .match")
    page.one("#flame-search").send_keys("Rebuild_Storage")
    matches = page.texts("#flame-graph .match")
    assert matches and all("rebuild_storage" in text for text in matches if text)
    assert "%) matches" in page.one("#flame-matches").text

    page.one("#flame-search").send_keys("[(")
    assert not page.all("#flame-graph .match")
    assert page.one("#flame-matches").text == "no match"


def test_light_and_dark(page):
    def colours():
        return [page.one("body").value_of_css_property(p) for p in ("color", "background-color")]

    before = colours()
    page.one("#theme").click()
    assert not set(before) & set(colours())
