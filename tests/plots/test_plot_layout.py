"""Every plot on ten classes with long and awkward names."""

import inspect
import re
from functools import cache
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot as plt

import genclass as gc
from tests.drawn import visible_texts

AWKWARD = ["<b>a&b</b>", "$x_1", "$a$", "_hidden"]
LABELS = AWKWARD + [f"Chronic obstructive pulmonary disease, stage {i}" for i in range(6)]
FEATURES = ["Forced expiratory volume in one second (litres)", "$a$", r"$\no_such$", "_hidden"]

rng, codes = np.random.default_rng(0), np.arange(10).repeat(12)
values = 2 * rng.normal(size=(10, 4))[codes] + rng.normal(size=(120, 4))
X, y = pd.DataFrame(values * [1, 1000, 0.001, 1], columns=FEATURES), np.array(LABELS)[codes]
MODELS = {
    "$a$": gc.LDA(),
    "_hidden": gc.BayesianLDA(),
    "<b>a&b</b>": gc.IsotropicLDA(),
    "$x_1": gc.QDA(),
}
PLOTS = [name for name in gc.__all__ if name.startswith("plot_")]


@cache
def arguments(name):
    if name == "plot_learning_curve":
        return (gc.learning_curve(MODELS, X, y, sizes=[60, 100], repeats=2, random_state=0),)
    if name in ("plot_comparison", "plot_twins"):
        return (gc.compare(X, y, MODELS, random_state=0),)
    if name == "plot_ranks":
        return (gc.compare_across(dict.fromkeys("abc", *arguments("plot_twins"))),)
    if name == "plot_decision_curve":
        return gc.LDA().fit(X[:24], y[:24]), X[:24], y[:24]
    model = gc.BayesianLDA(random_state=0).fit(X, y)
    return (model, X[:1]) if name == "plot_explanation" else (model, X, y)


@pytest.mark.slow
@pytest.mark.parametrize("name", PLOTS)
def test_names_show_as_typed_and_no_text_overlaps_or_is_cut(name):
    before = dict(mpl.rcParams)
    figure = np.ravel(getattr(gc, name)(*arguments(name)))[0].figure
    assert dict(mpl.rcParams) == before
    boxes = visible_texts(figure)
    for text, box in boxes.items():
        assert figure.bbox.count_contains(box.get_points()) == 2, text
    for (a, first), (b, second) in combinations(boxes.items(), 2):
        assert not first.fully_overlaps(second), (a, b)
    rendered = [text._preprocess_math(text.get_text()) for text in boxes]
    assert not any(is_math for _, is_math in rendered)
    shown = {re.split(": AUC| = ", text)[0] for text, _ in rendered}
    expected = {"plot_twins": {"_hidden"}, "plot_reliability": set(), "plot_probabilities": set()}
    expected["plot_predictive_check"] = set(FEATURES[1:])  # it shows eight of the classes
    expected["plot_ranks"] = set(MODELS)
    expected["plot_decision_curve"] = set()
    expected["plot_explanation"] = set(FEATURES[1:])
    assert expected.get(name, set(AWKWARD)) <= shown


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name in PLOTS if "ax" in inspect.signature(getattr(gc, name)).parameters]
)
def test_a_plot_keeps_to_the_axes_that_it_is_given(name):
    plt.close("all")
    figure, (mine, other) = plt.subplots(1, 2, figsize=(9, 4))
    assert getattr(gc, name)(*arguments(name), ax=mine) is mine
    assert mine.has_data()
    assert not other.has_data()
    assert plt.get_fignums() == [figure.number]
    assert figure.get_size_inches().tolist() == [9, 4]


@pytest.mark.slow
def test_panels_that_share_axes_are_filled_and_keep_clear_of_their_legends():
    figure, axes = plt.subplots(1, 2, figsize=(9, 6), sharey=True, layout="constrained")
    axes[0].set_xlim(-20, 20)
    for ax, model in zip(axes, (gc.QDA(), gc.LDA()), strict=True):
        gc.plot_regions(model.fit(X, y), X, y, features=[0, 3], ax=ax)
    figure.draw_without_rendering()
    assert axes[0].get_xlim() == (-20, 20)
    for ax in axes:
        assert ax.images[0].get_extent() == pytest.approx(ax.axis(), abs=0.1)
        (legend,) = figure.legends
        assert legend.get_window_extent().y0 >= 0
        assert legend.get_window_extent().y1 <= ax.xaxis.label.get_window_extent().y0
