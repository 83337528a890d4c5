"""The page's charts and flame graph against a job whose holdings are known, by keyboard alone."""

import re

import pytest

from harness import PROGRAMS, Tracer, line_of, wait_until

JOB = PROGRAMS / "page/known_holdings.py"
LEAK, BLOCK = (line_of(JOB, mark) for mark in ("leak", "block"))


@pytest.fixture(scope="module")
def known(tmp_path_factory, python):
    tracer = Tracer(tmp_path_factory.mktemp("known"))
    result = tracer.run(python, JOB, options=["--mode", "exact"]).expect(1)
    tracer.text(result.folder, "--format", "html", "-o", "report.html")
    return tracer.folder / "report.html", result.report


@pytest.fixture
def page(known, browser):
    browser.open(known[0])
    yield browser
    assert browser.console() == []


def press(page, *keys):
    page.press(*keys)
    return page.switch_to.active_element


def number_in(text):
    """In MiB, if it is a size."""
    value, unit = re.search(r"([\d,.]+)(?: (B|KiB|MiB|GiB))?", text).groups()
    return float(value.replace(",", "")) * {"B": 2**-20, "KiB": 2**-10, "GiB": 1024}.get(unit, 1)


def read(page, title, share):
    """The chart's reading, and that of each of its series, at that share of the job's time."""
    figure = f"figure[data-title={title}]"
    steps = round(128 * share)
    page.one(f"{figure} svg").send_keys(
        page.keys.HOME, page.keys.PAGE_DOWN * (steps // 10), page.keys.RIGHT * (steps % 10)
    )
    names, values = page.texts(f"{figure} .series li"), page.texts(f"{figure} .series b")
    series = {name[: -len(value) - 1]: number_in(value) for name, value in zip(names, values)}
    return page.texts(f"{figure} .reading")[0], series


def test_memory_comes_first_by_line_with_its_marks(page, known):
    assert page.one("#memory").rect["y"] < page.one(".finding").rect["y"]
    assert {"peak", "died"} <= set(page.texts("#memory svg text"))
    (early, _), (middle, lines), (late, _) = (
        read(page, "memory", share) for share in (0.15, 0.5, 0.85)
    )
    assert number_in(middle) - (number_in(early) + number_in(late)) / 2 == pytest.approx(
        96, rel=0.15
    )
    assert lines[f"{LEAK} in __deepcopy__ (finding 1)"] == pytest.approx(32, rel=0.3)
    peaks = [number_in(text) for text in page.texts("#processes td:last-child")]
    assert peaks == pytest.approx(
        [each["peak_bytes"] / 2**20 for each in known[1].processes], abs=0.6
    )


def test_descriptors_of_a_process_that_only_waits(page):
    assert [round(number_in(read(page, "fd", share)[0]), -1) for share in (0.15, 0.5, 0.88)] == [
        0,
        80,
        0,
    ]


def test_charts_split_by_rank_and_by_process(page, known):
    page.one("#kind-split [data-split=rank]").send_keys(page.keys.ENTER)
    assert read(page, "fd", 0.5)[1]["rank 0"] == 80
    heap = read(page, "heap", 0.5)[1]
    assert heap == {"rank 0": pytest.approx(97, abs=3), "rank 1": pytest.approx(33, rel=0.3)}
    page.one("#memory-split [data-split=process]").send_keys(page.keys.SPACE)
    pid = next(each["pid"] for each in known[1].processes if each["rank"] == 0)
    assert read(page, "memory", 0.5)[1][f"pid {pid}"] == pytest.approx(108, rel=0.1)


def test_the_flame_graph_at_each_moment(page):
    for view, has_block in ("growth", False), ("peak", True), ("end", False):
        page.one(f"#flame-views [data-view={view}]").send_keys(page.keys.ENTER)
        own = page.texts("#flame-graph .own")
        assert any(str(LEAK) in text for text in own)
        assert any(str(BLOCK) in text for text in own) == has_block
    assert number_in(page.texts("#flame-graph div")[0]) == pytest.approx(65, abs=3)


def test_tab_goes_through_the_whole_page(page):
    stops = page.execute_script(
        "return [...document.querySelectorAll("
        "'a, button:enabled, input, summary, [tabindex=\"0\"]')]"
        ".filter(each => each.checkVisibility())"
    )
    assert len(stops) > 20
    assert [press(page, page.keys.TAB) for _ in stops] == stops


def test_the_flame_graph_by_keyboard(page):
    page.one("#flame-graph div").send_keys(page.keys.DOWN, page.keys.DOWN)
    name = page.switch_to.active_element.text
    assert re.match(rf"[\d.]+ MiB \(.*%\)\s+{re.escape(name)}", page.one("#flame-detail").text)
    assert press(page, page.keys.ENTER).text == name and page.all("#flame-graph .above")
    assert press(page, page.keys.ESCAPE).text.startswith("all heap")


@pytest.mark.parametrize("query", [f"{LEAK} in __deepcopy__", "kept.append(bytearray"])
def test_search_takes_what_the_report_says_and_shows_the_match(page, query):
    page.one("#flame-fold").send_keys(page.keys.SPACE)
    page.one("#flame-search").send_keys(query)
    script = """return ["#flame-graph .match", "#flame-search"]
        .map(selector => document.querySelector(selector).getBoundingClientRect().top)
        .every(top => 0 < top && top < innerHeight)"""
    wait_until(lambda: page.execute_script(script), "the match and the field to be in sight")


def test_the_keepers_path_and_a_deep_stack(page):
    assert [text.strip() for text in page.texts(".path li")] == ["module __main__", "kept"]
    stack = page.texts(".finding .stack")[0]
    assert "frames are left out here" in stack
    assert f"__deepcopy__ {line_of(JOB, 'middle')} return copy" in stack


def test_a_narrow_window(page):
    size = {"width": 500, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    try:
        page.refresh()
        assert page.execute_script("return document.documentElement.scrollWidth") <= 500
        page.one("nav [href='#processes']").send_keys(page.keys.ENTER)
        edge = "return document.querySelector(arguments[0]).getBoundingClientRect()[arguments[1]]"
        assert page.execute_script(edge, "#processes h2", "top") >= page.execute_script(
            edge, "nav", "bottom"
        )
    finally:
        page.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
