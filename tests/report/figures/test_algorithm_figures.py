from dataclasses import replace
from itertools import combinations, product

import pytest
from matplotlib.figure import Figure

from fedtab.errors import FedtabError
from fedtab.federation.rounds import RoundResult
from fedtab.report.figures import clients, curves, losses, sweep, traffic
from fedtab.report.figures.drawing.style import styled
from fedtab.report.figures.sweep import place_values
from fedtab.runs.record import write_history
from fedtab.settings.figures import FigureSettings
from tests.report.reading import assert_fits_a_phone
from tests.report.studies import ODD_NAMES, finish, finish_all, grid, method, select

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
SETTINGS = FigureSettings(dpi=50)


def points(axes):
    return [line.get_xydata().round(9).tolist() for line in axes.lines if len(line.get_xdata())]


def legend(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def swept(selection, values_by_model):
    styles = {
        model: replace(selection.styles[model], label="prox (…)", sweep={"of": "p", "values": v})
        for model, v in values_by_model.items()
    }
    return replace(selection, styles={**selection.styles, **styles})


def test_losses_shows_the_loss(tmp_path):
    runs = grid(models=["mlp"], seeds=[0])
    [key] = runs
    finish(tmp_path, key)
    write_history(tmp_path / key.folder, [RoundResult(n, 3 / n, 0.5, 0, 0, 0) for n in (1, 2)])
    [axes] = losses.draw(select(tmp_path, runs), SETTINGS).axes
    assert (points(axes), axes.get_ylabel()) == ([[[1, 3], [2, 1.5]]], "Cross-entropy")


def test_traffic_places_models_that_send_always_once_or_never(tmp_path):
    runs = grid(models=["fedavg", "centralised", "solo"])
    for key in runs:
        sent = 0 if key.model == "solo" else 100 + 200 * key.seed
        finish(tmp_path, key, [0.5, 0.6 + key.seed / 5, 0.9], sent, **method(key.model))
        if key.model == "centralised":
            history = [RoundResult(n, 1, n / 10, 0, 5000, 0) for n in (1, 2, 3)]
            write_history(tmp_path / key.folder, history)
    shared, personal = traffic.draw(select(tmp_path, runs), SETTINGS).axes

    assert shared.get_xscale() == "log"
    assert points(shared) == [[[400, 50], [800, 70], [1200, 90]], [[5000, 20]]]
    [level] = points(personal)
    assert {y for _, y in level} == {70}


@pytest.mark.parametrize("module", [clients, curves])
def test_personal_scores_have_a_panel_and_a_scale_of_their_own(tmp_path, module):
    runs = grid(models=["fedbn", "fednova"], seeds=[0])
    for key, score in zip(runs, (0.9, 0.89), strict=True):
        details = {"variant": "Uses Adam."} if key.model == "fednova" else {}
        finish(
            tmp_path, key, [score], scores={"accuracy": score}, details=details, **method(key.model)
        )
    figure = module.draw(select(tmp_path, runs), SETTINGS)

    assert [axes.get_title("left").split()[-1] for axes in figure.axes] == ["global", "personal"]
    assert [[line[0][1] for line in points(axes)] for axes in figure.axes] == [[89], [90]]
    assert figure.axes[0].get_ylim() != figure.axes[1].get_ylim()
    assert legend(figure) == ["fednova ‡", "fedbn (personal)"]


def test_a_sweep_has_a_line_for_each_value_of_its_other_setting(tmp_path):
    values = {
        f"p{mu}-{len(hidden)}": {"mu": mu, "hidden": hidden, "optimizer": "sgd"}
        for mu, hidden in product([1, 0.01], [[8], [8, 4]])
    }
    runs = grid(models=["mlp", *values], seeds=[0])
    for key, accuracy in zip(runs, (0.1, 0.5, 0.6, 0.7, 0.8), strict=True):
        finish(tmp_path, key, scores={"accuracy": accuracy})
    figure = sweep.draw(swept(select(tmp_path, runs), values), SETTINGS)
    by_mu, by_hidden = figure.axes

    assert (by_mu.get_xlabel(), by_mu.get_xscale()) == ("mu", "log")
    assert points(by_mu) == [[[0.01, 70], [1, 50]], [[0.01, 80], [1, 60]]]
    assert points(by_hidden) == [[[0, 50], [1, 60]], [[0, 70], [1, 80]]]
    assert [label.get_text() for label in by_hidden.get_xticklabels()] == ["[8]", "[8, 4]"]
    assert legend(figure)[0] == "prox (hidden=[8], optimizer=sgd)"
    assert len({handle.get_color() for handle in figure.legends[0].legend_handles}) == 4


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([1, 5, 10], "linear"),
        ([0.1, 1, 10], "log"),
        ([1, 0, 0.001], "symlog"),
        ([-1, 0.01, 100], "linear"),
        ([0], "linear"),
        ([None, 1, 100], "linear"),
    ],
)
def test_every_value_of_a_setting_has_a_place_on_its_axis(values, scale):
    axes = Figure().add_subplot()
    places = place_values(axes, values, inches=3)
    low, high = axes.get_xlim()
    assert axes.get_xscale() == scale
    assert len({place for place in places.values() if low < place < high}) == len(values)


def test_a_sweep_figure_needs_a_sweep(tmp_path):
    with pytest.raises(FedtabError, match="needs a model with a `sweep`"):
        sweep.draw(select(tmp_path, grid()), SETTINGS)


@pytest.mark.parametrize("module", [traffic, sweep])
def test_nothing_overlaps_with_twenty_models(tmp_path, module):
    names = [f"m{n}" for n in range(20)]
    values = {name: {"$mu$": ODD_NAMES[n % 7], "k": n // 7} for n, name in enumerate(names)}
    runs = grid(models=names, seeds=[0])
    finish_all(tmp_path, runs)
    finish(tmp_path, next(iter(runs)), **method("fedbn"))
    figure = module.draw(swept(select(tmp_path, runs), values), FigureSettings())
    with styled():
        boxes = [part.get_tightbbox() for part in (*figure.texts, *figure.legends, *figure.axes)]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in (box.min, box.max))
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert_fits_a_phone(figure)
