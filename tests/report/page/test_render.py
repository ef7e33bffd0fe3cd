import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from fedtab.registry import FIGURES, TABLES
from fedtab.report import MODEL_CARD
from fedtab.report.figures import clients
from fedtab.report.figures.drawing.style import save_figure
from fedtab.report.page.render import write_page
from fedtab.report.page.sections import SECTIONS
from fedtab.report.results.selection import Selection
from fedtab.report.tables.models import scores
from fedtab.report.tables.table import write_table
from fedtab.settings.figures import FigureSettings
from fedtab.study.products import product_steps
from fedtab.study.step import Step
from fedtab.study.study import read_study
from tests.report.reading import Html
from tests.report.studies import fail, finish, grid, select

MARKUP = "<script>{{ 1 + 1 }}</script> &amp;"


def page_of(selection, text="Demo", tables=(), figures=()):
    path = selection.root / "report.html"
    words = {"title": text, "description": text, "notices": [text]}
    write_page(selection, path, **words, tables=tables, figures=figures)
    return Html(path.read_text(encoding="utf-8"))


def test_the_page_holds_status_causes_warnings_tables_and_figures(tmp_path):
    first, second, third, _ = grid()
    for key in (first, second):
        finish(tmp_path, key, details={"warnings": ["The GPU went unused."]})
    fail(tmp_path, third, "Out of memory")
    selection = select(tmp_path, grid())
    write_table(scores.build(selection, "Scores"), tmp_path / "scores-0.5")
    settings = FigureSettings(dpi=250)
    save_figure(clients.draw(selection, settings), tmp_path / "clients-0.5", settings)
    page = page_of(selection, tables=[tmp_path / "scores-0.5"], figures=[tmp_path / "clients-0.5"])

    assert "4 planned 2 finished 1 failed 1 not run" in page.text
    assert f"Out of memory 1 run {third.folder}" in page.text
    assert "The GPU went unused. 2 runs" in page.text
    assert "80.00 ± 0.00" in page.text
    assert "Its settings were not tuned" in page.text
    assert "a: test accuracy by number of clients F-MLP F-GBDT Mean and standard" in page.text
    mlp, gbdt, panel = (
        Image.open(io.BytesIO(base64.b64decode(link.removeprefix("data:image/png;base64,"))))
        for link in page.links
        if link.startswith("data:")
    )
    # Each entry of the legend has its model's line, and nothing else.
    for sample, colour in ((mlp, (0xE6, 0x9F, 0x00)), (gbdt, (0x00, 0x72, 0xB2))):
        commonest = [each for _, each in sorted(sample.convert("RGB").getcolors())[-2:]]
        assert np.abs(np.subtract(commonest, [colour, (255, 255, 255)])).max() < 8
    assert 650 < panel.width <= 700


def test_the_page_lists_departures(tmp_path):
    first, second, *_ = grid()
    finish(tmp_path, first, details={"variant": "Uses Adam.", "partition_note": "Topped up."})
    finish(tmp_path, second, details={"partition_note": "Topped up."})
    text = page_of(select(tmp_path, grid())).text
    assert f"Not the published method : Uses Adam. 1 run {first.folder}" in text
    assert "Not the usual partition : Topped up. 2 runs" in text


def test_text_stays_text(tmp_path):
    first, second, *_ = grid()
    fail(tmp_path, first, MARKUP)
    finish(tmp_path, second, details={"warnings": [MARKUP]})
    page = page_of(select(tmp_path, grid()), MARKUP)
    assert "script" not in page.tags
    assert page.text.count(MARKUP) == 6  # title twice, description, notice, cause, warning


def test_every_kind_of_table_and_figure_has_its_place():
    assert {*TABLES, *FIGURES, ""} == {kind for kinds in SECTIONS.values() for kind in kinds}


def test_many_tables_of_a_kind_are_folded_and_none_is_lost(tmp_path):
    stems = [tmp_path / name for name in ("sites-a", "sites-b", "sites-c", "datasets", "new")]
    for stem in stems:
        stem.with_suffix(".html").write_text(f"[{stem.name}]")
    text = page_of(select(tmp_path, grid(seeds=range(9))), tables=stems).text
    assert all(f"[{stem.name}]" in text for stem in stems)
    assert (tmp_path / "report.html").read_text("utf-8").count(
        'class="part" open'
    ) == 2  # and the sentences


def test_only_the_recommended_run_keeps_a_model_card(tmp_path):
    for best in ("mlp", "gbdt"):
        for key in grid():
            finish(tmp_path, key, [0.1 if key.model == best else 0.2] * 3)
        page_of(select(tmp_path, grid()))
        assert [card.parts[-3:-1] for card in tmp_path.rglob(MODEL_CARD)] == [(best, "0")]


def test_a_study_without_results_has_a_page(tmp_path):
    assert "4 planned 4 not run" in page_of(select(tmp_path, grid())).text


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_results_of_earlier_releases_have_a_page_and_model_cards(here, release):
    shutil.copytree(Path(__file__).parents[2] / "released" / release, here, dirs_exist_ok=True)
    study = read_study(Path("study.yaml"))
    *_, step = product_steps(study, study.root, lambda key: Step(key.folder, "", {}, ""))
    selection = Selection.from_json(Path(study.root), step.settings["selection"])
    page = page_of(selection)
    assert page.text.count("The federated model to choose is") == len(study.datasets)
    cards = [Path(study.root, link) for link in page.links if link.endswith(MODEL_CARD)]
    assert ["We used fedtab" in card.read_text("utf-8") for card in cards] == [True, True]
