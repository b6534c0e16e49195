import json
import shutil
from dataclasses import replace

import pytest

import flowscore as fs


@pytest.fixture(scope="module")
def browser():
    program, driver = shutil.which("chromium") or shutil.which("google-chrome"), shutil.which("chromedriver")
    if not (program and driver):
        pytest.skip("needs Chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    # Chromium's sandbox does not start as root. No host name resolves, so nothing leaves the machine.
    for flag in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    # Given the driver's path, Selenium downloads none.
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chromium:
        yield chromium


@pytest.fixture(scope="module")
def page(tmp_path_factory, demo_files, made, awkward_names):
    """Has every part: pictures, a budget, a sweep, quoted figures, and awkward names, scenes, title and source."""
    folder = tmp_path_factory.mktemp("page")
    sharp, smooth = fs.evaluate_many([demo_files / "sharp", demo_files / "smooth"], demo_files / "gt", budget=True)
    results = [replace(sharp, name=awkward_names[0]), replace(smooth, name=awkward_names[1])]
    results += [made(name, 3 + place) for place, name in enumerate(awkward_names[2:])]
    results += [made(f"ckpt_{step}", 20 / step) for step in (9, 10, 11)]
    results += [made("seen", 0.1, trained_on=["sintel"]), made("seen", 1, "generic", ids=SCENES, gt="/<b>own")]
    (folder / "q.csv").write_text("method,dataset,split,metric,value,source\nold,sintel,test,final/aee,5.4,<script>\n")
    fs.report(results, folder / "report.html", title="</title><script>", quoted=folder / "q.csv", worst=1)
    return (folder / "report.html").as_uri()


SCENES = ["$x^$/1", "a_b & 5% <script>/1", "=1+1/1", "日本語/1"]


def visit(browser, page, width=1200, theme="light"):
    metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    browser.execute_cdp_cmd(
        "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": theme}]}
    )
    browser.get(page)


def each(browser, selector, expression="textContent"):
    return browser.execute_script(
        f"return [...document.querySelectorAll(arguments[0])].map(e => e.{expression})", selector
    )


def test_it_opens_without_a_console_message_or_a_request(browser, page):
    browser.get("about:blank")
    browser.get_log("performance")
    visit(browser, page)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"]
    assert [url for url in requests if not url.startswith("data:")] == [page]
    assert browser.get_log("browser") == []
    assert each(browser, ".panels img", "naturalWidth") == [256] * 5


def test_what_users_wrote_stays_text(browser, page, awkward_names):
    visit(browser, page)
    assert each(browser, ".sortable tbody th")[1 : 1 + len(awkward_names)] == awkward_names
    assert browser.title == "</title><script>"
    assert {scene.removesuffix("/1") for scene in SCENES} <= set(each(browser, "svg text"))
    assert len(each(browser, "script")) == 1
    assert each(browser, "[onerror]") == []


def test_the_table_sorts_and_unranked_figures_stay_last(browser, page):
    visit(browser, page)
    by_name, by_aee = browser.find_elements("css selector", ".sortable button")[:2]
    by_aee.click()
    assert each(browser, ".sortable tbody th")[:3] == ["ckpt_11", "ckpt_10", "ckpt_9"]
    by_aee.click()
    figures = each(browser, ".sortable tbody td:nth-child(2)")
    assert figures[:2] == ["8.000", "7.000"]
    assert figures.index("(0.100)") > figures.index("1.818")
    by_name.click()
    assert [name for name in each(browser, ".sortable tbody th") if "ckpt" in name] == ["ckpt_9", "ckpt_10", "ckpt_11"]
    assert browser.get_log("browser") == []


@pytest.mark.parametrize("theme", ["light", "dark"])
@pytest.mark.parametrize("width", [360, 400, 1200])
def test_it_fits_the_screen_and_its_text_stands_out(browser, page, width, theme):
    visit(browser, page, width, theme)
    assert browser.execute_script("const e = document.documentElement; return e.scrollWidth - e.clientWidth") == 0

    def brightness(selector, name):
        colour = browser.execute_script(f"return getComputedStyle(document.querySelector('{selector}')).{name}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    paper = brightness("body", "backgroundColor")
    assert (paper < 128) == (theme == "dark")
    for text in (("body", "color"), (".quiet", "color"), ("svg text", "fill")):
        assert abs(brightness(*text) - paper) > 120


@pytest.fixture(scope="module")
def viewer_page(tmp_path_factory, demo_files):
    path = tmp_path_factory.mktemp("viewer") / "report.html"
    fs.report(demo_files / "results", path)
    return path.as_uri()


def on_stage(browser):
    """What the one visible picture shows, and its left, top and width in units of its pane."""
    (found,) = browser.execute_script(
        """return [...document.querySelectorAll(".stage img")].filter(e => e.checkVisibility()).map(e => {
            const [a, b] = [e, e.parentElement].map(one => one.getBoundingClientRect());
            return [e.alt, (a.left - b.left) / b.width, (a.top - b.top) / b.height, a.width / b.width];
        })"""
    )
    return found[0], pytest.approx(found[1:], abs=0.03)


@pytest.mark.parametrize(("width", "theme"), [(1200, "light"), (400, "dark")])
def test_the_viewer_flips_in_place_and_zooms_by_mouse_and_by_keyboard(browser, viewer_page, width, theme):
    from selenium.webdriver import ActionChains, Keys

    def click(selector):
        next(one for one in browser.find_elements("css selector", selector) if one.is_displayed()).click()

    def press(*keys):
        browser.switch_to.active_element.send_keys(*keys)
        return on_stage(browser)

    visit(browser, viewer_page, width, theme)
    first, second, last = each(browser, "[data-of]")
    assert on_stage(browser) == (f"Flow of sharp on {first}", [0, 0, 1])
    browser.execute_script("document.querySelector('.viewer').scrollIntoView()")
    click(".stage")
    click("button[data-method=smooth]")
    click("button[data-layer=Error]")
    assert on_stage(browser) == (f"Error of smooth on {first}", [-1.5, -1.5, 4])
    stage = browser.find_element("css selector", ".stage")
    ActionChains(browser).drag_and_drop_by_offset(stage, stage.size["width"] // 4, 0).perform()
    assert on_stage(browser) == (f"Error of smooth on {first}", [-1.25, -1.5, 4])
    assert (
        len(set(each(browser, ".shot:not([hidden]) img:not([hidden])", "computedStyleMap().get('transform') + ''")))
        == 1
    )
    assert press(Keys.RIGHT, "e") == (f"Flow of sharp on {first}", [-1.25, -1.5, 4])
    assert press(Keys.DOWN) == (f"Flow of sharp on {second}", [0, 0, 1])
    assert press("+", Keys.SHIFT, Keys.RIGHT) == (f"Flow of sharp on {second}", [-0.625, -0.5, 2])
    assert press("-", Keys.LEFT, Keys.UP, Keys.UP) == (f"Flow of smooth on {last}", [0, 0, 1])
    assert browser.execute_script("const e = document.documentElement; return e.scrollWidth - e.clientWidth") == 0
    assert browser.get_log("browser") == []
