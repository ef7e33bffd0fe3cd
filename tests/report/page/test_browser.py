from dataclasses import replace

import pytest

from fedtab.report import MODEL_CARD
from fedtab.report.figures import partitions
from fedtab.report.figures.drawing.style import save_figure
from fedtab.report.page.render import write_page
from fedtab.report.tables.clients import sites
from fedtab.report.tables.models import differences
from fedtab.report.tables.table import Cell, Table, write_table
from fedtab.settings.figures import FigureSettings
from tests.report.reading import read_csv
from tests.report.studies import finish, grid, method, name_sites, on_clients, select
from tests.report.tools import lacking, require

NAMES = ("<script>alert(1)</script>", "=1+1", "a_b & 50%", "$x$", "../x", "it's")
MODEL = "<img src=x onerror=alert(1)>"
A4_WIDTH = 687  # pixels between the margins
PRINTED = """() => {
    const shown = [...document.querySelectorAll("body *")].filter(each => each.checkVisibility());
    const inches = image => parseFloat(image.style.getPropertyValue("--inches"));
    return {
        texts: shown.map(each => each.firstChild?.textContent.trim()),
        right: Math.max(...shown.map(each => each.getBoundingClientRect().right)),
        points: Math.min(...shown.map(each => parseFloat(getComputedStyle(each).fontSize))) * 0.75,
        scale: Math.min(1, ...[...document.images].map(
            image => image.getBoundingClientRect().width / 96 / inches(image))),
    };
}"""


@pytest.fixture
def browser():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("playwright")
    program = require("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def hostile_page(root):
    runs = grid(["long" * 15], ["natural"], ["sites"], [MODEL, "gbdt", "solo"])
    for key in runs:
        own = on_clients(*[0.5 + key.seed / 10] * 6, rows=[10] * 6)
        own["data"] = replace(own["data"], client_counts=[[5, 5]] * 6, groups=list(NAMES[2:4]))
        finish(root, key, details={"warnings": list(NAMES)}, **own, **method(key.model))
        name_sites(root, key, NAMES)
    selection = select(root, runs)
    write_table(sites.build(selection, NAMES[0]), root / "sites")
    write_table(differences.build(selection, NAMES[0]), root / "differences")
    settings = FigureSettings(dpi=50)
    figure = partitions.draw(selection, settings)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()][1:] == [*NAMES[1:]]
    save_figure(figure, root / "partitions", settings)
    row = [Cell("name-" * 20), *(Cell(f"{n}.00 ± 1.00", mark="(1/2, failed)") for n in range(20))]
    wide = Table("Wide", ["Data set", *["Heading"] * 20], "l" + "r" * 20, [row], [], [], [])
    write_table(wide, root / "scores")
    tables = [root / name for name in ("sites", "differences", "scores")]
    shown = {"tables": tables, "figures": [root / "partitions"]}
    words = {"title": NAMES[0], "description": MODEL, "notices": NAMES}
    write_page(selection, root / "report.html", **words, **shown)
    return (root / "report.html").as_uri()


def test_the_page_is_quiet_offline_and_fits_a_phone_and_paper(tmp_path, browser):
    address, page = hostile_page(tmp_path), browser.new_page(viewport={"width": 360, "height": 700})
    requests, noises = [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda noise: noises.append(noise))
    page.goto(address)

    assert page.title() == NAMES[0]
    assert set(NAMES) <= set(page.locator("td").all_text_contents())
    assert "'=1+1" in {row["site"] for row in read_csv(tmp_path / "sites.csv")}
    assert MODEL in page.locator("pre").inner_text()
    assert page.locator("script").count() == 0
    picture = page.locator("img").first
    assert picture.evaluate("image => image.naturalWidth > 0 && !image.checkVisibility()")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.emulate_media(media="print")
    assert picture.evaluate("image => image.checkVisibility()")
    assert (requests, noises) == ([address], [])

    page.set_viewport_size({"width": A4_WIDTH, "height": 1000})  # Letter is wider
    assert {f"{n}.00 ± 1.00" for n in range(20)} <= set(page.evaluate(PRINTED)["texts"])
    for document in (address, next(tmp_path.rglob(MODEL_CARD)).as_uri()):
        page.goto(document)
        printed = page.evaluate(PRINTED)
        assert printed["right"] <= A4_WIDTH
        assert printed["points"] >= 8
        assert printed["scale"] >= 0.999
