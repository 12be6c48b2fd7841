"""Discriminant functions, boundaries and Fisher's discriminants, against MASS and the formulas."""

import numpy as np
import pytest
from scipy import linalg, special, stats
from sklearn.utils import estimator_checks

import genclass as gc
from genclass.core.matrices import LowRank
from tests.examples import arrays, gap_from_r, load

LINEAR = [gc.LDA, gc.DiagonalLDA, gc.IsotropicLDA, gc.MinimumDistance]
CURVED = [gc.QDA, gc.GaussianNB, gc.RDA]


@pytest.mark.parametrize("name", ["iris_petals", "wine", "crabs", "vehicle", "breast_cancer"])
def test_one_discriminant_predicts_as_mass_does(name):
    X, y = load(name)
    fit = gc.LDA(n_components=1).fit(X, y)
    assert gap_from_r(name, "lda_rank1", fit.predict_proba(X), fit.classes_) < 1e-8
    np.testing.assert_allclose(fit.means_, X.groupby(y).mean())
    np.testing.assert_allclose(fit.transform(X), gc.LDA().fit_transform(X, y)[:, :1])


def test_two_normals_of_the_textbook():
    data = gc.datasets.two_normals()
    lda, qda = (model.fit(data[["x"]], data["class"]) for model in (gc.LDA(), gc.QDA()))
    assert lda.means_.round(4).ravel().tolist() == [-0.8737, 1.5559]
    assert qda.covariance_.round(4).ravel().tolist() == [0.6421, 0.8149]
    assert lda.covariance_.round(4).item() == 0.7285
    assert lda.boundary(*lda.classes_).points.round(4).tolist() == [0.3411]
    first, second = lda.means_.ravel()
    moved = (first + second) / 2 - lda.covariance_.item() * np.log(0.2 / 0.8) / (second - first)
    assert lda.boundary(*lda.classes_, class_prior=[0.8, 0.2]).points == pytest.approx([moved])
    points = qda.boundary(*qda.classes_).points
    np.testing.assert_allclose(qda.predict_proba(points[:, None]), np.full((2, 2), 0.5))
    far = gc.QDA().fit(data[["x"]] + 1e8, data["class"])
    np.testing.assert_allclose(far.boundary(*far.classes_).points - 1e8, points, atol=1e-4)


def test_iris_of_the_textbook():
    iris = gc.datasets.iris()
    fit = gc.LDA(formula="Species ~ Petal.Width + Petal.Length").fit(iris)
    assert fit.means_.round(3).tolist() == [[0.246, 1.462], [1.326, 4.26], [2.026, 5.552]]
    assert fit.scalings_.T.round(6).tolist() == [[2.402394, 1.544371], [5.042599, -2.161222]]
    assert fit.explained_variance_ratio_.round(4).tolist() == [0.9947, 0.0053]
    assert list(fit.set_output(transform="pandas").transform(iris)) == ["LD1", "LD2"]


@pytest.mark.parametrize(
    ("distributions", "prior"),
    [
        ([stats.norm(0, 1), stats.norm(0, 2)], [0.1, 0.9]),
        ([stats.norm(0, 1), stats.norm(0, 1)], [0.5, 0.5]),
        ([stats.norm(0, 1), stats.norm(1, 1)], [0, 1]),
    ],
)
def test_a_boundary_may_have_no_points(distributions, prior):
    assert len(gc.BayesRule(dict(enumerate(distributions)), prior).boundary(0, 1).points) == 0


@pytest.mark.parametrize("model", LINEAR + CURVED)
def test_discriminants_give_the_probabilities_and_boundaries(model):
    X, y = arrays("wine")
    X = np.c_[X[:, :5], np.ones(len(X))]
    with pytest.warns(UserWarning, match="Ignoring 'x5'"):
        fit = model().fit(X, y)
    delta = fit.discriminants(X)
    edge = fit.boundary(*fit.classes_[[2, 0]])
    gap = ((X @ edge.quadratic) * X).sum(axis=1) + X @ edge.linear + edge.constant
    np.testing.assert_allclose(gap, delta[:, 2] - delta[:, 0], atol=1e-8)
    assert edge.points is None
    X[::3, 1] = np.nan
    proba = special.softmax(fit.discriminants(X), axis=1)
    np.testing.assert_allclose(proba, fit.predict_proba(X), atol=1e-10)
    assert hasattr(fit, "coef_") == hasattr(fit, "intercept_") == (model in LINEAR)


def test_the_formulas():
    X, y = arrays("pima")
    lda, qda = gc.LDA().fit(X, y), gc.QDA().fit(X, y)
    weights = lda.means_ @ np.linalg.inv(lda.covariance_)
    np.testing.assert_allclose(lda.weights_, weights)
    constants = np.log(lda.class_prior_) - (weights * lda.means_).sum(axis=1) / 2
    np.testing.assert_allclose(lda.constants_, constants)
    np.testing.assert_allclose(lda.coef_, weights - weights.mean(axis=0))
    np.testing.assert_allclose(lda.intercept_, constants - constants.mean())
    np.testing.assert_allclose(lda.discriminants(X), X @ weights.T + constants)
    np.testing.assert_allclose(
        qda.discriminants(X), qda.predict_joint_log_proba(X) + X.shape[1] / 2 * np.log(2 * np.pi)
    )


@pytest.mark.parametrize("model", [gc.LDA(class_prior=[0.1, 0.2, 0.3, 0.4]), gc.BayesianLDA()])
def test_fisher_solves_the_generalised_eigenproblem(model):
    X, y = arrays("vehicle")
    model.fit(X, y)
    centre = model.class_prior_ @ model.means_
    between = np.cov(model.means_.T, aweights=model.class_prior_, bias=True)
    values, vectors = linalg.eigh(between, model.covariance_)
    np.testing.assert_allclose(model.explained_variance_ratio_, values[:-4:-1] / values.sum())
    np.testing.assert_allclose(abs(model.scalings_), abs(vectors[:, :-4:-1]), rtol=1e-6)
    np.testing.assert_allclose(model.transform(X), (X - centre) @ model.scalings_, atol=1e-10)


def test_scores_of_an_incomplete_row_are_expectations():
    fit = gc.LDA().fit(*arrays("iris"))
    x = np.array([6.0, np.nan, 4.9, 1.6])
    grid = np.tile(x, (2001, 1))
    grid[:, 1] = np.linspace(0, 6, len(grid))
    expected = special.softmax(fit.score_samples(grid)) @ fit.transform(grid)
    np.testing.assert_allclose(fit.transform([x, [np.nan] * 4]), [expected, [0, 0]], atol=1e-9)


@pytest.mark.parametrize("model", [gc.LDA(shrinkage=0.5, n_components=1), gc.BayesianLDA()])
def test_wide_data_need_no_square_matrix(model, monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(30, 400)), np.arange(30) % 3
    with monkeypatch.context() as patch:
        patch.setattr(LowRank, "dense", lambda _: pytest.fail("a d × d matrix was built"))
        scalings = model.fit(X, y).scalings_
        X[0, 0] = np.nan
        assert np.isfinite(model.transform(X)).all()
    identity = np.eye(scalings.shape[1])
    np.testing.assert_allclose(scalings.T @ model.covariance_ @ scalings, identity, atol=1e-10)


@pytest.mark.parametrize("model", [gc.LDA(), gc.BayesianLDA()])
def test_output_containers(model):
    estimator_checks.check_set_output_transform("LDA", model)
    estimator_checks.check_transformer_get_feature_names_out("LDA", model)
    estimator_checks.check_transformer_get_feature_names_out_pandas("LDA", model)
    estimator_checks.check_get_feature_names_out_error("LDA", model)
    X, y = load("iris")
    assert model.set_output(transform="polars").fit_transform(X, y).columns == ["LD1", "LD2"]


def test_bad_arguments():
    X, y = load("iris")
    with pytest.raises(ValueError, match="only 2 discriminants"):
        gc.LDA(n_components=3).fit(X, y)
    with pytest.raises(ValueError, match="positive whole number"):
        gc.LDA(n_components=0).fit(X, y)
    fit = gc.LDA().fit(X, y)
    with pytest.raises(ValueError, match="Unknown label 'rose'"):
        fit.boundary(0, "rose")
    with pytest.raises(ValueError, match="between two classes"):
        fit.boundary(0, 0)
    with pytest.raises(ValueError, match="infinity"):
        fit.transform(X * np.inf)
