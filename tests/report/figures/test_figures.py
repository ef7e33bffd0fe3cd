import subprocess
import sys
from dataclasses import replace
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from pydantic import ValidationError

from fedtab.errors import FedtabError
from fedtab.report.figures import clients, curves, partitions
from fedtab.report.figures.drawing import panels
from fedtab.report.figures.drawing.style import look, save_figure, styled
from fedtab.settings.figures import FigureSettings
from tests.report.reading import assert_fits_a_phone
from tests.report.studies import (
    CLASSIFICATION,
    LABELS,
    ODD_NAMES,
    REGRESSION,
    fail,
    finish,
    finish_all,
    grid,
    select,
)

# Matplotlib only warns of a missing glyph or a collapsed layout.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
every_figure = pytest.mark.parametrize("module", [clients, curves, partitions])
SETTINGS = FigureSettings(dpi=50)


def lines_of(axes, model):
    colour = look(list(LABELS).index(model))["color"]
    return [line for line in axes.lines if line.get_color() == colour and len(line.get_xdata())]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.texts).split())


def test_clients_shows_mean_and_deviation_and_keeps_equal_models_apart(tmp_path):
    runs = grid(clients=["sites", 10, 3], models=["gbdt", "xgb"])
    for key in runs:
        low = {3: 0.7, 10: 0.6, "sites": 0.5}[key.clients]
        finish(tmp_path, key, scores={"accuracy": low + 0.1 * key.seed})
    [axes] = clients.draw(select(tmp_path, runs), SETTINGS).axes

    assert [label.get_text() for label in axes.get_xticklabels()] == ["3", "10", "sites"]
    (gbdt, sites), (xgb, _) = lines_of(axes, "gbdt"), lines_of(axes, "xgb")
    assert [*gbdt.get_ydata(), *sites.get_ydata()] == pytest.approx([75, 65, 55])
    assert np.all(gbdt.get_xdata() < xgb.get_xdata())
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((65 - 10 / 2**0.5, 75 + 10 / 2**0.5))


@pytest.mark.parametrize(("skewed", "shared"), [(0.75, True), (0.1, False)])
def test_partitions_share_a_scale_unless_one_would_be_flattened(tmp_path, skewed, shared):
    runs = grid(partitions=["iid", "labels-1"], seeds=[0])
    for key, accuracy in zip(runs, (0.8, 0.9, skewed, 0.9), strict=True):
        finish(tmp_path, key, scores={"accuracy": accuracy})
    figure = clients.draw(select(tmp_path, runs), SETTINGS)
    assert (figure.axes[0].get_ylim() == figure.axes[1].get_ylim()) == shared
    assert ("its own scale" in words(figure)) != shared


def test_errors_far_apart_get_a_logarithmic_axis(tmp_path):
    for key, error in zip(grid(), (1, 2, 10, 9000), strict=True):
        finish(tmp_path, key, data=REGRESSION, scores={"mse": error})
    [axes] = clients.draw(select(tmp_path, grid()), SETTINGS).axes
    low, high = axes.get_ylim()
    assert axes.get_yscale() == "log"
    assert 0 < low < 1.5 < 4505 < high


def test_no_label_is_cut_off_at_another_resolution(tmp_path):
    settings = FigureSettings(dpi=150)
    selection = finish_all(tmp_path, grid(), groups=["100000 to 200000", "200000 to 300000"])
    save_figure(partitions.draw(selection, settings), tmp_path / "figure", settings)
    assert imread(tmp_path / "figure.png")[:, :4].min() == 1


def test_clients_marks_gaps(tmp_path):
    runs = grid(clients=[2, 3], models=["mlp"])
    finished, failed, *_ = runs
    finish(tmp_path, finished)
    fail(tmp_path, failed)
    figure = clients.draw(select(tmp_path, runs), SETTINGS)
    _, hollow, cross = lines_of(figure.axes[0], "mlp")
    assert (hollow.get_markerfacecolor(), list(hollow.get_xdata())) == ("white", [0])
    assert (cross.get_marker(), list(cross.get_xdata())) == ("x", [1])
    assert "1 failed, 2 not run" in words(figure)


def test_a_mean_curve_ends_with_the_first_seed_and_divergence_sets_no_scale(tmp_path):
    runs = grid(models=["mlp"], seeds=range(3))
    short, long, diverged = runs
    finish(tmp_path, short, [4, 2], data=REGRESSION)
    finish(tmp_path, long, [6, 4, 1], data=REGRESSION)
    finish(tmp_path, diverged, [9, 1e30, 1e300, None], data=REGRESSION, status="diverged")
    [axes] = curves.draw(select(tmp_path, runs), SETTINGS).axes
    tail, mean, wreck = (line.get_xydata().tolist() for line in lines_of(axes, "mlp"))
    assert (mean, tail, wreck) == ([[1, 5], [2, 3]], [[2, 4], [3, 1]], [[1, 9], [2, 1e30]])
    assert axes.get_ylim()[1] < 9


def test_runs_without_validation_rows_are_counted(tmp_path):
    for key in grid():
        finish(tmp_path, key, [None, None])
    assert "without validation scores: 4" in words(curves.draw(select(tmp_path, grid()), SETTINGS))


def test_partitions_shows_the_counts_of_the_first_seed_that_has_any(tmp_path):
    runs = grid(seeds=[7, 3, 1], models=["mlp"])
    for key in list(runs)[1:]:
        counts = [[key.seed, 0], [20, 30], [1, 2]]
        finish(tmp_path, key, data=replace(CLASSIFICATION, client_counts=counts, dropped_rows=9))
    [axes] = partitions.draw(select(tmp_path, runs), SETTINGS).axes
    assert axes.images[0].get_array().tolist() == [[3, 20, 1], [None, 30, 2]]
    assert [label.get_text() for label in axes.get_yticklabels()] == ["no", "yes"]
    assert "(seed 3, 9 rows dropped)" in axes.get_title("left")


@every_figure
@pytest.mark.parametrize("width", [None, 3.5])
def test_nothing_overlaps_or_leaves_a_crowded_figure(tmp_path, module, width):
    models = [*LABELS, *ODD_NAMES, *(f"variant-{n}" for n in range(7))]
    runs = grid([ODD_NAMES[0]], ["$^$", ODD_NAMES[-1]], [1000, "sites"], models, [0])
    selection = finish_all(tmp_path, runs, groups=[*ODD_NAMES, *map(str, range(23))])
    figure = module.draw(selection, FigureSettings(width=width))
    with styled():
        boxes = [part.get_tightbbox() for part in (*figure.texts, *figure.legends, *figure.axes)]
    for box in boxes:
        assert figure.bbox.contains(*box.min)
        assert figure.bbox.contains(*box.max)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert_fits_a_phone(figure)
    if module is partitions:
        assert "first 100 of 1,000" in figure.axes[0].get_title("left")
    else:
        assert {*ODD_NAMES[:5]} < {text.get_text() for text in figure.legends[0].texts}


@every_figure
def test_a_study_without_results_has_a_figure_of_the_size_asked_for(tmp_path, module):
    settings = FigureSettings(width=5, height=4, dpi=60)
    figure = module.draw(select(tmp_path, grid()), settings)
    save_figure(figure, tmp_path / "beta-0.5", settings)
    assert "4 not run" in figure.axes[0].texts[0].get_text()
    assert imread(tmp_path / "beta-0.5.png").shape[:2] == (240, 300)
    assert (tmp_path / "beta-0.5.pdf").read_bytes().startswith(b"%PDF")


def test_a_figure_says_when_it_leaves_panels_out(tmp_path, monkeypatch):
    monkeypatch.setattr(panels, "MOST_PANELS", 2)
    figure = curves.draw(select(tmp_path, grid(clients=[1, 2, 3])), SETTINGS)
    assert len(figure.axes) == 2
    assert "Only the first 2 of 3 panels" in words(figure)


def test_files_are_the_same_in_another_process_and_under_another_style(tmp_path, pytestconfig):
    code = (
        "import sys, pathlib; from tests.report.figures.test_figures import save_all; "
        "save_all(pathlib.Path(sys.argv[1]))"
    )
    subprocess.run(
        [sys.executable, "-c", code, tmp_path / "a"], cwd=pytestconfig.rootpath, check=True
    )
    with matplotlib.rc_context({"lines.markeredgewidth": 9, "savefig.facecolor": "red"}):
        save_all(tmp_path / "b")
    one, other = ({f.name: f.read_bytes() for f in (tmp_path / n).glob("*.*")} for n in "ab")
    assert len(one) == 6
    assert one == other


def save_all(root):
    selection = finish_all(root, grid(clients=[2, 5]))
    for module in (clients, curves, partitions):
        save_figure(module.draw(selection, SETTINGS), root / module.__name__, SETTINGS)


def test_no_two_models_look_alike():
    assert len({look(colour)["color"] for colour in range(19)}) == 19
    assert len({(look(colour)["color"], look(colour)["marker"]) for colour in range(100)}) == 100


def test_bad_input_is_named(tmp_path):
    with pytest.raises(FedtabError, match="one data set, but was given: a, b"):
        clients.draw(select(tmp_path, grid("ab")), SETTINGS)
    with pytest.raises(FedtabError, match="height of 2 inches is too small"):
        clients.draw(select(tmp_path, grid(partitions="abcd")), FigureSettings(height=2))


@pytest.mark.parametrize("bad", [{"width": 0}, {"height": 1e4}, {"dpi": 5000}, {"width": True}])
def test_settings_are_bounded(bad):
    with pytest.raises(ValidationError):
        FigureSettings(**bad)
