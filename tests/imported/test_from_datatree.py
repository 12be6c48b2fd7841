"""The way back from PyMC. Trees of exact draws stand in for those of pm.sample."""

import pickle

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import genclass as gc
from genclass import from_datatree

X = gc.datasets.iris()[::2]
y = X.pop("Species")
LDA = gc.BayesianLDA(random_state=0, draws=500).fit(X, y)


def posterior(**changes):
    """The posterior of `LDA` with some variables replaced by functions of them, or dropped."""
    draws = LDA.to_datatree().posterior.to_dataset()
    changed = {name: change(draws[name]) for name, change in changes.items() if change}
    return xr.DataTree.from_dict({"posterior": draws.drop_vars(changes).assign(changed)})


def unlabelled(variable):
    dims = [f"{variable.name}_dim_{i}" for i in range(variable.ndim - 2)]
    return ("chain", "draw", *dims), variable.to_numpy()


@pytest.mark.slow
@pytest.mark.parametrize(
    "like",
    [
        gc.BayesianLDA(),
        gc.BayesianQDA(class_prior=[0.2, 0.3, 0.5]),
        gc.BayesianDiagonalLDA(),
        gc.BayesianGaussianNB(),
        gc.BayesianMinimumDistance(),
        gc.BayesianShrunkenCentroids(),
        gc.BayesianStudentDA(),
        gc.BayesianStudentDA(dof=4, pooled=False),
        gc.BayesianLDA(warp="auto"),
        gc.BayesianLDA(formula="~ log(`Petal.Width`) + Sepal.Width"),
    ],
    ids=lambda like: " ".join(str(like).split())[:40],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # short Gibbs runs
def test_a_tree_of_the_exact_posterior_gives_its_probabilities(like):
    like = clone(like).set_params(random_state=0, draws=500).fit(X, y)
    model = from_datatree(like.to_datatree(), like=like)
    incomplete = X.mask(np.eye(*X.shape, dtype=bool))
    assert_allclose(model.predict_proba(incomplete), like.predict_proba(incomplete), atol=0.03)
    assert_allclose(model.class_prior_, like.class_prior_, atol=0.005)
    ours, theirs = (fit.predict_uncertainty(X[25::5]) for fit in (model, like))
    assert_allclose(ours["lower"], theirs["lower"], atol=0.08)
    assert type(model.plug_in()) is like.plug_in_form


@pytest.mark.slow
def test_it_is_a_classifier_like_the_others(tmp_path):
    model = from_datatree(LDA.to_datatree(X, y), like=LDA)
    assert_allclose(model.concentration_, LDA.concentration_, rtol=0.1)
    assert "that of the PyMC model" in str(model.summary())
    assert_allclose(model.to_datatree(X, y).posterior["mu"], LDA.to_datatree().posterior["mu"])
    assert gc.assign(model, X)["typicality"].between(0, 1).all()
    assert "The chains agree" in str(gc.diagnose(model, X, y))
    assert gc.plot_regions(model, X, y).collections
    gc.save(model, tmp_path / "model.nc")
    for copy in (gc.load(tmp_path / "model.nc"), pickle.loads(pickle.dumps(model))):
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        assert copy.log_likelihood_.equals(model.log_likelihood_)
    with pytest.raises(ValueError, match="cannot fit it again"):
        model.fit(X, y)
    assert model.score(X, y) > 0.9
    with pytest.raises(ValueError, match="not that model"):
        model.to_pymc(X, y)


@pytest.mark.slow
def test_labels_decide_the_order_and_otherwise_position_does():
    tree = LDA.to_datatree()
    expected = from_datatree(tree, like=LDA).predict_proba(X)
    draws = tree.posterior.to_dataset().isel(class_label=[2, 0, 1], feature=[3, 1, 0, 2])
    for other in (
        xr.DataTree.from_dict({"posterior": draws.transpose("feature", "draw", ...)}),
        xr.DataTree.from_dict({"posterior": draws.rename(class_label="species")}),
        posterior(mu=unlabelled, cov=unlabelled, pi=unlabelled),
    ):
        for like in (LDA, gc.LDA().fit(X, y)):
            assert_allclose(from_datatree(other, like=like).predict_proba(X), expected)


def test_without_pi_the_class_prior_is_kept():
    model = from_datatree(posterior(pi=None), like=LDA)
    assert (model.concentration_ == LDA.concentration_).all()
    assert model.class_prior_draws_ is None
    assert model.log_likelihood_ is None


def renamed(**names):
    return xr.DataTree.from_dict({"posterior": posterior().posterior.dataset.assign_coords(names)})


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (lambda: xr.DataTree(), "no group 'posterior'"),
        (lambda: posterior().isel(chain=0), "no draws over the dimensions"),
        (lambda: posterior(cov=None), "has no 'cov', only 'mu', 'pi'"),
        (lambda: posterior().isel(feature=[0, 1]), r"'mu' has shape \(3, 2\).*needs \(3, 4\)"),
        (lambda: posterior().isel(other_feature=0), r"'cov' has shape \(4,\).*features by"),
        (lambda: renamed(class_label=list("abc")), "labels 'a', 'b', 'c'.*classes are 'setosa'"),
        (lambda: renamed(class_label=[0, 1, 2]), "labels '0', '1', '2'"),
        (lambda: renamed(other_feature=list("abcd")), "'cov' has the labels 'a'.*features are"),
        (lambda: posterior(mu=lambda mu: mu.where(mu.draw > 0)), "'mu' holds values that are not"),
        (lambda: posterior(cov=lambda c: c.copy(data=np.linalg.cholesky(c))), "Cholesky factor"),
        (lambda: posterior(cov=lambda c: c + 1 - np.eye(4)), "not positive definite"),
        (lambda: posterior(pi=lambda pi: 2 * pi), "'pi' must hold shares"),
    ],
)
def test_a_wrong_tree_is_told_what_is_wrong(tree, message):
    with pytest.raises(ValueError, match=message):
        from_datatree(tree(), like=LDA)


def test_like_must_be_a_fitted_model_with_means_and_covariances():
    with pytest.raises(NotFittedError):
        from_datatree(posterior(), like=gc.BayesianLDA())
    for like in (gc.KernelNB().fit(X, y), "lda"):
        with pytest.raises(ValueError, match="classes are normal, Student or mixtures"):
            from_datatree(posterior(), like=like)
    with pytest.raises(ValueError, match="has no 'dof'"):
        from_datatree(posterior(), like=gc.StudentDA().fit(X, y))


def test_chains_that_disagree_are_told():
    with pytest.warns(ConvergenceWarning, match="have not converged.*R-hat"):
        from_datatree(posterior(mu=lambda mu: mu + mu.chain), like=LDA)


@pytest.mark.slow
def test_the_log_likelihood_is_by_row_or_else_by_group():
    tree = LDA.to_datatree(X, y)
    joint = tree.log_likelihood["joint"].reset_coords(drop=True)

    def read(names=None, **terms):
        tree["log_likelihood"] = xr.DataTree(xr.Dataset(terms))
        return from_datatree(tree, like=LDA, log_likelihood=names).log_likelihood_

    expected, cells = joint.to_numpy().reshape(2000, 75), joint.expand_dims(feature=4, axis=-1) / 8
    assert_allclose(read(x=cells, y=joint / 2), expected)
    assert_allclose(read(x=cells, y=joint / 2, joint=joint), expected)
    sites = joint.groupby(xr.DataArray(np.repeat(list("cab"), 25), dims="row", name="site")).sum()
    by_site = read(x=joint, sites=sites)
    assert by_site.dims == ("sample", "group")
    assert_allclose(by_site.sel(group="c"), expected[:, :25].sum(axis=1))
    assert read("x", x=joint, sites=sites).dims == ("sample", "row")
    with pytest.raises(ValueError, match=r"'sites' is \(4, 500, 3\).*log_likelihood="):
        read(["x", "sites"], x=joint, sites=sites)
    with pytest.raises(ValueError, match="no log likelihood of 'z'; it has 'x'"):
        read("z", x=joint)


@pytest.mark.slow
def test_loo_flags_weights_that_cannot_be_trusted():
    wild = X.copy()
    wild.iloc[0] = [20, 0, 20, 0]
    like = clone(LDA).fit(wild, y)
    model = from_datatree(like.to_datatree(wild, y), like=like)
    with pytest.warns(UserWarning, match="Pareto k is above"):
        assert gc.loo(model, wild, y).warning
    assert not gc.loo(LDA, X, y).warning
