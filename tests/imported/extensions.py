"""Three extensions of a fitted model, each with a table from its own truth."""

import numpy as np
import pandas as pd
import pymc as pm

import genclass as gc

FEATURES = ["a", "b"]


def table(kind, n, seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n)
    X = pd.DataFrame(rng.normal(size=(n, 2)) + 1.5 * y[:, None], columns=FEATURES)
    if kind == "covariate":
        X["age"] = rng.uniform(20, 80, n)
        X[FEATURES] += 0.15 * (X[["age"]].to_numpy() - 50)
    if kind == "sites":
        X["site"] = rng.choice(["north", "south", "east", "west"], n)
        X[FEATURES] += X[["site"]].map({"north": -3, "south": -1, "east": 1, "west": 3}.get).values
    if kind == "tails":
        X["a"] = 3 * y + 0.5 * rng.standard_t(1.2, n)
    return X, np.array(["no", "yes"])[y]


def without_x(form, X, y):
    model = form().fit(X[FEATURES], y).to_pymc(X[FEATURES], y)
    return pm.do(model, {"x": model["features"]})


def covariate(X, y):
    with without_x(gc.BayesianLDA, X, y) as model:
        age = pm.Data("age", X["age"], dims="row")
        slope = pm.Normal("slope", 0, 1, dims="feature")
        mean = model["mu"][model["y"]] + (age[:, None] - 50) * slope
        pm.MvNormal("rows", mean, model["cov"], observed=model["features"], dims=("row", "feature"))
    return model


def sites(X, y):
    with without_x(gc.BayesianLDA, X, y) as model:
        codes, levels = pd.factorize(X["site"])
        model.add_coord("site_level", levels)
        site = pm.Data("site", codes, dims="row")
        effect = pm.ZeroSumNormal("effect", 3, dims=("feature", "site_level"))
        mean = model["mu"][model["y"]] + effect.T[site]
        pm.MvNormal("rows", mean, model["cov"], observed=model["features"], dims=("row", "feature"))
    return model


def tails(X, y):
    coords = {"class_label": ["yes", "no"], "feature": FEATURES, "row": range(len(y))}
    with pm.Model(coords=coords) as model:
        features = pm.Data("features", X[FEATURES], dims=("row", "feature"))
        codes = pm.Data("codes", 1 * (y == "no"), dims="row")
        label = pm.Categorical("y", pm.Dirichlet("pi", [1, 1]), observed=codes, dims="row")
        mu = pm.Normal("mu", 0, 5, dims=("class_label", "feature"))
        sd = pm.HalfNormal("sd_noise", 3, dims="feature")
        dof = pm.math.stack([pm.Gamma("dof", 2, 0.1), 100])
        pm.StudentT("x", dof, mu=mu[label], sigma=sd, observed=features, dims=("row", "feature"))
    return model
