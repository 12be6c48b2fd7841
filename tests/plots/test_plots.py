"""What the plots draw, against SciPy and the models' own public methods."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot as plt
from scipy import stats
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.neighbors import KNeighborsClassifier

import genclass as gc
from tests.drawn import cuts, legend, marks, vertices, visible_texts
from tests.examples import load

IRIS, TWO, PENGUINS = gc.datasets.iris(), gc.datasets.two_normals(), gc.datasets.penguins()
X, y = IRIS.drop(columns="Species"), IRIS["Species"]
PETALS = ["Petal.Length", "Petal.Width"]
SMOOTH_STACK = gc.Stack([gc.BayesianLDA(), gc.BayesianQDA()])
LDA, BAYES = gc.LDA().fit(X, y), gc.BayesianLDA(random_state=0).fit(X, y)


@pytest.fixture(scope="module")
def comparison():
    models = ["lda", "bayesian-lda", "qda", "bayesian-qda", "minimum-distance"]
    return gc.compare(X, y, models, random_state=0)


def rows_at(points, names, like=X):
    return pd.DataFrame(points, columns=names).reindex(columns=like.columns)


def lead(proba):
    second, first = np.sort(proba, axis=1)[:, -2:].T
    return first - second


# One feature


def test_densities_are_the_weighted_normals_and_cross_at_the_boundary():
    model = gc.LDA(formula="class ~ x", class_prior=[0.8, 0.2]).fit(TWO)
    ax, sd = gc.plot_densities(model, TWO), np.sqrt(model.covariance_.item())
    for line, mean, share in zip(marks(ax, "curve"), model.means_, [0.8, 0.2], strict=True):
        x, height = line.get_data()
        assert height == pytest.approx(share * stats.norm.pdf(x, mean, sd))
    (a,), (b,) = model.means_
    assert cuts(ax) == pytest.approx([(a + b) / 2 + sd**2 * np.log(4) / (b - a)], abs=1e-6)


def test_discriminants_are_those_of_the_model():
    model = gc.LDA().fit(TWO[["x"]], TWO["class"])
    ax = gc.plot_discriminants(model, TWO["x"])
    for k, line in enumerate(marks(ax, "curve")):
        x, score = line.get_data()
        assert score == pytest.approx(model.weights_[k] * x + model.constants_[k])
    assert cuts(ax) == pytest.approx([0.3411], abs=1e-4)


def test_a_known_rule_needs_no_rows_and_takes_their_names():
    rule = gc.BayesRule({"a": stats.norm(0, 1), "b": stats.norm(0, 2)})
    cut = np.sqrt(8 / 3 * np.log(2))
    assert cuts(gc.plot_densities(rule)) == pytest.approx([-cut, cut], abs=1e-6)
    assert gc.plot_densities(rule, TWO[["x"]]).get_xlabel() == "x"
    assert rule.features_ == ("x0",)


def test_known_counts_get_bars_and_no_boundary_lies_outside_the_support():
    counts = gc.BayesRule({"a": stats.poisson(2), "b": stats.poisson(6)})
    ax = gc.plot_densities(counts, weighted=False)
    assert [bar.get_height() for bar in ax.patches[:4]] == pytest.approx(
        stats.poisson.pmf(range(4), 2)
    )
    assert cuts(ax) == pytest.approx([3.5])
    times = gc.BayesRule({"a": stats.gamma(4), "b": stats.expon()})
    assert cuts(gc.plot_discriminants(times)) == pytest.approx([6 ** (1 / 3)], abs=1e-6)


def test_bands_are_the_quantiles_of_the_density_under_the_posterior():
    model = gc.BayesianQDA(random_state=0).fit(X[::5], y[::5])
    ax = gc.plot_densities(model, X, y, feature=1, weighted=False, prob=0.8)
    draws = model.to_datatree()["posterior"]
    mean, variance = draws["mu"].values[..., 0, 1], draws["cov"].values[..., 0, 1, 1]
    outline = marks(ax, "band")[0].get_paths()[0].vertices
    x = outline[np.abs(outline[:, 0] - mean.mean()).argmin(), 0]
    expected = np.quantile(stats.norm.pdf(x, mean, np.sqrt(variance)), [0.1, 0.9])
    assert np.unique(outline[outline[:, 0] == x, 1]) == pytest.approx(expected, rel=0.05)


def test_categories_get_bars_with_beta_intervals():
    model = gc.BayesianMixedNB(formula="species ~ island + body_mass_g", random_state=0)
    bars, curves = gc.plot_feature_densities(model.fit(PENGUINS), PENGUINS).flat
    shapes = pd.crosstab(PENGUINS["species"], PENGUINS["island"]).to_numpy() + 1
    totals = shapes.sum(axis=1, keepdims=True)
    assert [bar.get_height() for bar in bars.patches] == pytest.approx((shapes / totals).ravel())
    lower = stats.beta.ppf(0.05, shapes, totals - shapes).ravel()
    assert vertices(bars, "band")[::2, 1] == pytest.approx(lower, abs=0.01)
    assert [text.get_text() for text in bars.get_xticklabels()] == ["Biscoe", "Dream", "Torgersen"]
    assert len(marks(curves, "band")) == 3
    assert cuts(gc.plot_densities(model, PENGUINS, feature="island")) == []


def test_the_spike_of_a_constant_class_shows_and_leaves_room_for_the_rest():
    x = np.r_[np.full(20, 0.123), np.random.default_rng(0).normal(size=20)][:, None]
    labels = np.repeat([0, 1], 20)
    ax = gc.plot_densities(gc.GaussianNB().fit(x, labels), x, labels)
    spike, hill = (line.get_ydata().max() for line in marks(ax, "curve"))
    assert hill < ax.get_ylim()[1] < min(spike, 40 * hill)


# Two features


@pytest.mark.parametrize(
    "model",
    [gc.LDA(), gc.QDA(), gc.BayesianQDA(), gc.StudentDA(), gc.KernelNB(), SMOOTH_STACK],
    ids=repr,
)
def test_the_boundary_is_where_the_best_two_classes_tie(model):
    names = ["Petal.Width", "Sepal.Length"]  # not in the table's order
    ax = gc.plot_regions(model.fit(X, y), X, y, features=names)
    gaps = lead(model.predict_proba(rows_at(vertices(ax), names)))
    assert len(gaps) > 300
    assert np.quantile(gaps, 0.95) < 0.01  # a line may overshoot a junction by one cell
    assert ax.get_title().endswith("integrated out")
    assert (
        np.vstack([m.get_offsets() for m in marks(ax, "rows")]).tolist() == X[names].values.tolist()
    )


def test_each_region_has_the_colour_of_its_class():
    ax = gc.plot_regions(LDA, X, y)
    (image,) = marks(ax, "regions")
    left, right, bottom, top = image.get_extent()
    for rows, (a, b) in zip(marks(ax, "rows"), LDA.means_[:, 2:], strict=True):
        pixels = image.get_array()
        i, j = (b - bottom) / (top - bottom), (a - left) / (right - left)
        ink, full = (
            1 - pixels[int(i * len(pixels)), int(j * len(pixels))],
            1 - rows.get_facecolor()[0, :3],
        )
        assert list(ink / ink.max()) == pytest.approx(full / full.max())


@pytest.mark.parametrize("model", [gc.QDA(), gc.GaussianNB(), gc.StudentDA()], ids=repr)
def test_an_ellipse_holds_its_share_of_the_class(model):
    names = ["Petal.Length", "Sepal.Width"]
    ax = gc.plot_regions(model.fit(X, y), X, y, features=names, prob=0.8)
    points, labels = model.sample(15_000, random_state=0)
    for ellipse, label in zip(marks(ax, "ellipse"), model.classes_, strict=True):
        inside = ellipse.get_path().contains_points(points.loc[labels == label, names])
        assert inside.mean() == pytest.approx(0.8, abs=0.02)
        assert ax.viewLim.count_contains(ellipse.get_xydata()) == len(ellipse.get_xdata())
    assert marks(ax, "centroids")[0].get_offsets().data == pytest.approx(model.means_[:, [2, 1]])


def test_a_foreign_model_has_its_other_features_at_their_medians():
    model = LogisticRegression(max_iter=500).fit(X.to_numpy(), y)
    ax = gc.plot_regions(model, X.to_numpy(), y)
    rows = rows_at(vertices(ax), PETALS).fillna(X.median())
    assert lead(model.predict_proba(rows.to_numpy())).max() < 0.01
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x2", "x3")
    assert "held at typical values" in ax.get_title()


def test_tied_votes_leave_no_gap_in_the_boundary():
    points = np.array([[0.5, 0.5], [1.5, 0.5], [4.5, 2.5], [5.5, 2.5]])
    ax = gc.plot_regions(KNeighborsClassifier(2).fit(points, [0, 0, 1, 1]), points)
    assert vertices(ax)[:, 1].min() == pytest.approx(ax.get_ylim()[0])
    assert vertices(ax)[:, 1].max() == pytest.approx(ax.get_ylim()[1])


def test_a_formula_with_more_terms_than_columns_is_drawn_on_the_columns():
    model = gc.LDA(formula="Species ~ Petal.Length * Petal.Width + log(Petal.Width)").fit(IRIS)
    ax = gc.plot_regions(model, IRIS)
    assert np.quantile(lead(model.predict_proba(rows_at(vertices(ax), PETALS))), 0.95) < 0.01
    terms = ["Petal.Length", "log(Petal.Width)"]
    assert len(marks(gc.plot_regions(model, IRIS, features=terms), "ellipse")) == 3


def test_a_copy_of_the_best_feature_is_not_put_beside_it():
    twice = X.assign(copy=2 * X["Petal.Length"])
    ax = gc.plot_regions(gc.GaussianNB().fit(twice, y), twice, y)
    assert "Petal.Width" in (ax.get_xlabel(), ax.get_ylabel())


def test_pairs_are_the_lower_triangle():
    axes = gc.plot_pairs(LDA, X, y, features=[0, 1, 3], prob=None)
    assert [ax.get_visible() for ax in axes.flat] == [True, False, True, True]
    rows = rows_at(vertices(axes[1, 1]), ["Sepal.Width", "Petal.Width"])
    assert lead(LDA.predict_proba(rows)).max() < 1e-6


def test_a_large_table_is_sampled_and_keeps_its_rare_class():
    labels = np.r_[np.zeros(50_000, int), np.ones(8, int)]
    points = np.random.default_rng(0).normal(size=(len(labels), 2)) + labels[:, None]
    ax = gc.plot_regions(gc.LDA().fit(points, labels), points, labels)
    assert [len(rows.get_offsets()) for rows in marks(ax, "rows")] == [1992, 8]
    assert ax.figure.legends[0].get_title().get_text() == "2,000 of 50,008 rows shown"


# Plug-in beside Bayes


@pytest.mark.parametrize("form", [gc.BayesianGaussianNB, gc.BayesianMixedNB])
def test_boundaries_from_the_posterior_close_in_as_the_rows_grow(form):
    truth = gc.BayesRule({"a": stats.norm([-1, 0]), "b": stats.norm([1, 0])})
    crossings = []
    for n in (100, 10_000):
        rows = truth.sample(n, random_state=0)
        ax = gc.plot_posterior_boundaries(form(random_state=0).fit(*rows), *rows, draws=12)
        assert len(marks(ax, "draw")) == 12
        points = vertices(ax, "draw")
        crossings.append(points[np.abs(points[:, 1]) < 0.5, 0])
    assert 0.05 < crossings[0].std() < 0.4
    assert np.sqrt(np.mean(crossings[1] ** 2)) < 0.04


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["epistemic", "aleatoric"])
def test_the_map_is_that_of_predict_uncertainty(kind):
    model = gc.BayesianLDA(random_state=0).fit(X[::8], y[::8])
    ax = gc.plot_uncertainty(model, X, y, features=PETALS, kind=kind)
    values = marks(ax, kind)[0].get_array().data
    grid = np.meshgrid(*(np.linspace(*ends, 64)[::9] for ends in (ax.get_xlim(), ax.get_ylim())))
    expected = model.predict_uncertainty(rows_at(np.reshape(grid, (2, -1)).T, PETALS))[kind]
    assert values[::9, ::9].ravel() == pytest.approx(expected.values, abs=0.04)


@pytest.mark.slow
def test_the_map_is_hatched_where_few_draws_count():
    model = gc.BayesianMixedNB(chains=1, draws=200, random_state=0).fit(X[:100:4], y[:100:4])
    model.fit_ = replace(model.fit_, posterior=model.sampled())  # as after NUTS
    wide = X[:100].assign(**{"Petal.Width": X["Petal.Width"] * 4})
    ax = gc.plot_uncertainty(model, wide, y[:100], features=PETALS)
    (outline,) = marks(ax, "rough")[0].get_paths()
    assert outline.contains_point((4, 7))
    assert not outline.contains_point(model.means_[1, 2:])


@pytest.mark.slow
def test_the_left_panel_is_the_plug_in_or_says_why_there_is_none():
    left, *_ = gc.plot_plug_in_and_bayes(BAYES, X, y, draws=2)
    assert lead(LDA.predict_proba(rows_at(vertices(left), PETALS))).max() < 1e-6
    few = X[::17], y[::17]
    left, *_ = gc.plot_plug_in_and_bayes(gc.BayesianQDA().fit(*few), *few, draws=2)
    assert "singular" in left.texts[0].get_text()


@pytest.mark.slow
def test_a_nuts_fit_draws_what_the_exact_one_does():
    models = (gc.BayesianLDA(inference=m, draws=4000, random_state=0) for m in ("nuts", "exact"))
    ax, exact = (gc.plot_densities(model.fit(X, y), X, y, feature=1) for model in models)
    assert cuts(ax) == pytest.approx(cuts(exact), abs=0.01)
    assert vertices_of_band(ax) == pytest.approx(vertices_of_band(exact), abs=0.01)


def vertices_of_band(ax):
    return marks(ax, "band")[0].get_paths()[0].vertices


def estimates(ax):
    return [line.get_xdata()[0] for line in marks(ax, "estimate")]


def test_posteriors_carry_the_plug_in_estimates():
    model, classes = gc.BayesianQDA(random_state=0).fit(X[20:], y[20:]), X[20:].groupby(y)
    (ax,) = gc.plot_posterior(model, X[20:], y[20:], features="Sepal.Width").flat
    assert estimates(ax) == pytest.approx(classes["Sepal.Width"].mean().tolist())
    for line, mean in zip(marks(ax, "curve"), model.means_[:, 1], strict=True):
        assert np.average(line.get_xdata(), weights=line.get_ydata()) == pytest.approx(
            mean, abs=0.01
        )
    axes = gc.plot_posterior(model, X[20:], y[20:], parameter="cov", features=[3, 0])
    assert estimates(axes[0, 1]) == pytest.approx(classes["Petal.Width"].var().tolist())
    assert estimates(axes[0, 2]) == pytest.approx(classes.cov().values[::4, 3])
    axes = gc.plot_posterior(model, X[20:], y[20:], parameter="pi")
    assert [estimates(ax)[0] for ax in axes.flat] == pytest.approx([3 / 13, 5 / 13, 5 / 13])


def test_posteriors_of_tied_and_diagonal_variances():
    within = X.groupby(y).var()
    (ax,) = gc.plot_posterior(gc.BayesianIsotropicLDA().fit(X, y), X, y, parameter="cov").flat
    assert estimates(ax) == pytest.approx([within.mean(axis=None)])
    naive, twin = gc.BayesianMixedNB().fit(X, y), gc.GaussianNB().fit(X, y)
    (ax,) = gc.plot_posterior(naive, parameter="cov", features=1, plug_in=twin).flat
    assert estimates(ax) == pytest.approx(within["Sepal.Width"].tolist())
    few = X[::17], y[::17]
    assert estimates(gc.plot_posterior(gc.BayesianQDA().fit(*few), *few, features=0)[0, 0]) == []


# Fisher


def test_the_biplot_shows_the_scores_and_the_correlations_within_classes():
    ax, scores = gc.plot_biplot(LDA, X, y, features=range(4)), LDA.transform(X)
    assert np.vstack([m.get_offsets().data for m in marks(ax, "rows")]) == pytest.approx(scores)
    both = X.assign(a=scores[:, 0], b=scores[:, 1])
    correlations = (both - both.groupby(y).transform("mean")).corr().values[:4, 4:]
    ratios = np.array([arrow.xy for arrow in marks(ax, "arrow")]) / correlations
    assert ratios == pytest.approx(np.full((4, 2), abs(ratios[0, 0])))
    assert [name.get_text() for name in marks(ax, "name")] == list(X)


def test_along_a_discriminants_arrow_only_its_own_score_grows():
    model = gc.LDA().fit(X[PETALS], y)
    ax = gc.plot_biplot(model, X[PETALS], y, space="predictor")
    scores = model.transform(pd.DataFrame([a.xy for a in marks(ax, "arrow")], columns=PETALS))
    assert scores == pytest.approx(abs(scores[0, 0]) * np.eye(2))


def test_one_discriminant_gives_the_probabilities_of_the_reduced_model():
    reduced = gc.LDA(n_components=1).fit(X, y)
    scores, proba = reduced.transform(X)[:, 0], reduced.predict_proba(X)
    for k, line in enumerate(marks(gc.plot_fisher_probabilities(LDA, X, y), "curve")):
        assert np.interp(scores, *line.get_data()) == pytest.approx(proba[:, k], abs=0.002)
    x, height = marks(gc.plot_fisher_densities(LDA, X, y), "curve")[0].get_data()
    assert height == pytest.approx(stats.norm.pdf(x, scores[:50].mean()))


# Predictions and comparisons


def test_probabilities_come_with_their_intervals_and_the_true_class():
    rows = X.iloc[[70]]
    ax, expected = gc.plot_probabilities(BAYES, rows, y[[70]]), BAYES.predict_uncertainty(rows)
    bounds = np.array([line.get_xdata() for line in marks(ax, "interval")])
    assert pytest.approx(np.vstack([expected["lower"], expected["upper"]])[:, 1:]) == bounds.T
    assert marks(ax, "observed")[0].get_xdata() == pytest.approx(BAYES.predict_proba(rows)[0, 1])
    ax = gc.plot_probabilities(LDA, X, most=1)
    assert ax.get_yticklabels()[0].get_text() == str(lead(LDA.predict_proba(X)).argmin())
    assert marks(ax, "interval") == marks(ax, "observed") == []


def test_the_reliability_diagram_adds_up_to_the_calibration_score(comparison):
    ax = gc.plot_reliability(comparison, model="qda")
    stated, observed = marks(ax, "curve")[0].get_data()
    counts = [int(text.get_text()) for text in ax.texts]
    score = np.average(np.abs(stated - observed), weights=counts)
    assert score == pytest.approx(comparison.table.loc["qda", "calibration"])


@pytest.mark.slow
def test_nine_in_ten_points_of_a_calibrated_model_lie_in_their_bands():
    truth, inside = gc.BayesRule({"a": stats.norm(-0.7), "b": stats.norm(0.7)}), []
    for seed in range(15):
        ax = gc.plot_reliability(truth, *truth.sample(3000, random_state=seed), label="b")
        for bar, share in zip(marks(ax, "band"), marks(ax, "curve")[0].get_ydata(), strict=True):
            inside.append(-1e-9 <= share - bar.get_y() <= bar.get_height() + 1e-9)
    assert 0.84 < np.mean(inside) < 0.98


def test_confusion_has_the_true_classes_in_its_rows():
    model = gc.MinimumDistance().fit(X, y)
    counts = np.zeros((3, 3), int)
    for text in gc.plot_confusion(model, X, y).texts:
        counts[text.get_position()[::-1]] = int(text.get_text())
    assert counts.tolist() == confusion_matrix(y, model.predict(X)).tolist()


def test_confusion_of_more_pairs_of_classes_than_a_byte_can_count():
    labels = np.arange(60) % 15
    rows = labels[:, None] + np.random.default_rng(0).normal(0, 0.01, (60, 2))
    texts = gc.plot_confusion(gc.LDA().fit(rows, labels), rows, labels).texts
    assert [text.get_text() for text in texts] == ["4"] * 15


def test_the_comparison_and_the_twins_show_the_limits_of_their_verdicts(comparison):
    for plot, table in (gc.plot_comparison, comparison.table), (gc.plot_twins, comparison.pairs):
        ax = plot(comparison)
        assert [name.get_text() for name in ax.get_yticklabels()] == table.index.tolist()
        limits = table[["diff_lower", "diff_upper"]].to_numpy().ravel()
        assert vertices(ax, "interval")[:, 0] == pytest.approx(limits)


def test_a_learning_curve_leaves_out_sizes_with_a_failure():
    errors = [[[np.nan, 0.1], [0.2, 0.4]], [[np.nan] * 2] * 2]
    coords = {"model": ["a", "b"], "size": [5, 50], "repeat": [0, 1]}
    curve = xr.Dataset({"error": (tuple(coords), errors)}, coords, {"bayes_error": 0.05})
    ax = gc.plot_learning_curve(curve, score="error")
    assert marks(ax, "curve")[0].get_ydata() == pytest.approx([np.nan, 0.3], nan_ok=True)
    assert np.unique(marks(ax, "band")[0].get_paths()[0].vertices[:, 1]) == pytest.approx(
        [0.1, 0.5]
    )
    assert marks(ax, "ideal")[0].get_ydata() == [0.05, 0.05]
    assert "b (no fit)" in legend(ax)


# Refusals

ONE = gc.LDA(formula="class ~ x").fit(TWO)
LOGGED = gc.LDA(formula="Species ~ log(Sepal.Length) + log(Sepal.Width)").fit(IRIS)
FOREIGN = KNeighborsClassifier().fit(X, y)
REFUSALS = {
    "not fitted": lambda: gc.plot_regions(gc.LDA(), X, y),
    "with predict_proba": lambda: gc.plot_regions(X, y),
    "needs class densities": lambda: gc.plot_densities(FOREIGN, X, y),
    "Without X": lambda: gc.plot_regions(FOREIGN),
    "needs a posterior": lambda: gc.plot_uncertainty(LDA, X, y),
    "no Fisher": lambda: gc.plot_biplot(FOREIGN, X, y),
    "space is a line": lambda: gc.plot_biplot(ONE, TWO),
    "Predictor space needs two": lambda: gc.plot_biplot(ONE, TWO, space="predictor"),
    "space must be": lambda: gc.plot_biplot(LDA, space="other"),
    "from 1 to 2": lambda: gc.plot_fisher_densities(LDA, component=0),
    "needs two features": lambda: gc.plot_pairs(ONE, TWO),
    "shows one feature": lambda: gc.plot_densities(LDA, feature=[0, 1]),
    "'petal' is unknown": lambda: gc.plot_densities(LDA, feature="petal"),
    "each of them once": lambda: gc.plot_regions(LDA, features=[0, 0]),
    "missing in every row": lambda: gc.plot_densities(LDA, X * np.nan, feature=0),
    "no numeric feature": lambda: gc.plot_densities(LDA, X * np.nan),
    "infinity": lambda: gc.plot_regions(LDA, X * np.inf, y),
    "150 rows, but y has 5": lambda: gc.plot_regions(LDA, X, y[:5]),
    "Unknown label": lambda: gc.plot_regions(LDA, X, y.str.upper()),
    "no density of": lambda: gc.plot_densities(LOGGED, IRIS, feature="Sepal.Width"),
    "span a plane": lambda: gc.plot_regions(LOGGED, IRIS, features=[0, "Sepal.Width"]),
    "formula's terms": lambda: gc.plot_biplot(LOGGED, IRIS, features="Sepal.Width"),
    "prob must": lambda: gc.plot_regions(LDA, prob=90),
    "draws must": lambda: gc.plot_posterior_boundaries(BAYES, draws=0),
    "kind must": lambda: gc.plot_uncertainty(BAYES, kind="total"),
    "parameter must": lambda: gc.plot_posterior(BAYES, parameter="sigma"),
    "are fixed": lambda: gc.plot_posterior(gc.BayesianMinimumDistance().fit(X, y), parameter="pi"),
    "other classes": lambda: gc.plot_posterior(BAYES, plug_in=ONE),
    "no estimate for": lambda: gc.plot_posterior(BAYES, plug_in=LOGGED),
    "most must": lambda: gc.plot_probabilities(LDA, X, most=0),
    "labelled test rows": lambda: gc.plot_confusion(LDA, X),
    "chooses from a comparison": lambda: gc.plot_confusion(LDA, X, y, model="lda"),
    "result of compare": lambda: gc.plot_twins(LDA),
    "result of learning_curve": lambda: gc.plot_learning_curve(X),
    "one Matplotlib Axes": lambda: gc.plot_regions(LDA, ax=[]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_says_why_and_leaves_no_figure(message):
    with pytest.raises((ValueError, TypeError, NotFittedError), match=message):
        REFUSALS[message]()
    assert plt.get_fignums() == []


def test_a_comparison_refuses_what_it_does_not_hold(comparison):
    with pytest.raises(ValueError, match="No model 'rda'"):
        gc.plot_confusion(comparison, model="rda")
    with pytest.raises(ValueError, match="its own rows"):
        gc.plot_confusion(comparison, "lda")
    nothing = gc.compare(X[::25], y[::25], ["qda"])
    for plot in (gc.plot_comparison, gc.plot_twins):
        with pytest.raises(ValueError, match="was scored"):
            plot(nothing)


# Many classes, wide data and new rows


def names(ax, gid):
    return {text.get_text(): text.xy for text in marks(ax, gid)}


@pytest.mark.slow
@pytest.mark.parametrize("plot", [gc.plot_biplot, gc.plot_regions, gc.plot_densities])
def test_thirty_classes_are_named_in_place_and_no_names_overlap(plot):
    crania, populations = load("howells_males")
    crania = crania.select_dtypes("number").dropna(axis=1)
    ax = plot(gc.LDA().fit(crania, populations), crania, populations)
    assert set(names(ax, "class name")) == set(populations)
    assert set(legend(ax)).isdisjoint(populations)
    for a, b in combinations(visible_texts(ax.figure).values(), 2):
        assert not a.fully_overlaps(b)
    if plot is not gc.plot_densities:
        (centroids,) = marks(ax, "centroids")
        assert len(np.unique(centroids.get_facecolor(), axis=0)) == 30
        assert np.array([*names(ax, "class name").values()]) == pytest.approx(
            centroids.get_offsets().data
        )


@pytest.mark.slow
def test_new_rows_lie_on_top_with_their_names():
    new = pd.DataFrame({"Petal.Length": [12, 4], "Petal.Width": [2, np.nan]}, ["far", "fragment"])
    ax = gc.plot_biplot(LDA, X, y, new=new)
    assert np.array([*names(ax, "new name").values()]) == pytest.approx(LDA.transform(new))
    assert ax.viewLim.count_contains(LDA.transform(new)) == 2
    ax = gc.plot_fisher_densities(LDA, X, y, new=new)
    assert marks(ax, "new")[0].get_offsets().data[:, 0] == pytest.approx(LDA.transform(new)[:, 0])
    ax = gc.plot_regions(LDA, X, y, new=new, features=PETALS)
    assert names(ax, "new name") == {"far": (12, 2)}
    assert ax.get_xlim()[1] > 12
    assert "new rows (1 lack a value)" in legend(ax)


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, 1.5])
def test_on_wide_data_the_biplot_separates_only_what_can_be_predicted(shift):
    labels = np.arange(45) % 3
    wide = np.random.default_rng(0).normal(size=(45, 300))
    wide[:, :60] += shift * (np.arange(60) % 3 == labels[:, None])
    model = gc.LDA(shrinkage="auto").fit(wide, labels)
    assert model.score(wide, labels) == 1
    ax = gc.plot_biplot(model, wide, labels)
    shown = np.vstack([rows.get_offsets() for rows in marks(ax, "rows")])
    right = gc.LDA().fit(shown, np.sort(labels)).score(shown, np.sort(labels))
    assert right > 0.95 if shift else right < 0.65
    assert "from a fit without it" in ax.get_title()
    unlabelled = gc.plot_biplot(model, wide)
    assert marks(unlabelled, "rows") == []
    assert "overstates" in unlabelled.figure.legends[0].get_title().get_text()
    assert len(marks(gc.plot_biplot(model, wide + 1, labels), "rows")) == 3
    assert (
        "best 2 of 300"
        in gc.plot_regions(model, wide, labels).figure.legends[0].get_title().get_text()
    )


def test_a_stepwise_is_drawn_by_its_model():
    model = gc.Stepwise(max_features=2, formula="Species ~ .").fit(IRIS)
    ax = gc.plot_biplot(model, IRIS, new=IRIS[:1])
    assert set(names(ax, "name")) == set(model.selected_)
    assert len(marks(ax, "rows")) == 3
    with pytest.raises(ValueError, match="selected no feature"):
        gc.plot_regions(gc.Stepwise().fit(X, np.arange(150) % 2))


def test_a_warped_model_is_drawn_on_its_own_scores():
    skewed = X.assign(**{"Sepal.Width": np.exp(3 * X["Sepal.Width"])})
    model = gc.BayesianLDA(warp="auto").fit(skewed, y)
    ax = gc.plot_biplot(model, skewed, y)
    shown = np.vstack([rows.get_offsets() for rows in marks(ax, "rows")])
    assert np.asarray(shown) == pytest.approx(model.transform(skewed))
    (ax,) = gc.plot_posterior(model, features="Sepal.Width").flat
    x, height = marks(ax, "curve")[0].get_data()
    assert np.average(x, weights=height) == pytest.approx(model.means_[0, 1], rel=0.02)
    with pytest.raises(ValueError, match="are curves"):
        gc.plot_biplot(model, skewed, y, space="predictor")


@pytest.mark.slow
def test_the_map_of_a_stack_is_that_of_its_own_intervals():
    model = clone(SMOOTH_STACK).fit(X[::4], y[::4])
    ax = gc.plot_uncertainty(model, X, y, features=PETALS)
    values = marks(ax, "epistemic")[0].get_array().data
    grid = np.meshgrid(*(np.linspace(*ends, 32)[::9] for ends in (ax.get_xlim(), ax.get_ylim())))
    expected = model.predict_uncertainty(rows_at(np.reshape(grid, (2, -1)).T, PETALS))["epistemic"]
    assert values[::9, ::9].ravel() == pytest.approx(expected.values, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", [gc.BayesianMixtureDA(n_subclasses=2), gc.BayesianShrunkenCentroids()], ids=repr
)
def test_the_bands_of_other_posteriors_surround_their_predictive(model):
    ax = gc.plot_densities(model.set_params(random_state=0).fit(X, y), X, y, feature=1)
    for line, band in zip(marks(ax, "curve"), marks(ax, "band"), strict=True):
        peak = line.get_xydata()[line.get_ydata().argmax()]
        assert band.get_paths()[0].contains_point(peak)
    assert len(marks(gc.plot_posterior_boundaries(model, X, y, draws=3), "draw")) == 3
