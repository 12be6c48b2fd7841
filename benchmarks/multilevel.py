"""The multilevel pair: coverage, log loss on grouped tables, verdicts per subject, and speed.

python -m benchmarks.multilevel [coverage] [speakers] [subjects] [speed]
"""

import resource
import sys
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import log_softmax
from sklearn.model_selection import StratifiedGroupKFold

import genclass as gc
from genclass.evaluation.specimens import Specimens
from tests.examples import DATA, arrays
from tests.families.multilevel.simulation import Truth


def losses(log_proba, model, y):
    return -log_proba[np.arange(len(y)), model.classes_.searchsorted(y)].clip(np.log(1e-15))


def coverage(repeats=30):
    """Of 90% intervals on the probabilities of rows from new groups, and the excess log loss."""
    models = {"twin": gc.BayesianMultilevelDA, "lda": gc.BayesianLDA, "stack": gc.Stack}
    designs = {"one class": (0.5, 0, True), "all classes": (0.35, 0.15, False)}
    designs |= {"no interaction": (0.5, 0, False), "no effects": (0, 0, False)}
    records = []
    for (design, (B, C, nested)), groups, d in product(designs.items(), (10, 40), (3, 12)):
        for seed in range(repeats):
            rng = np.random.default_rng([seed, groups, d])
            truth = Truth.random(rng, d, 2 + seed % 2, B, C, 1.3)
            X, y, g = truth.rows(rng, groups, 15, nested)
            new, labels, _ = truth.rows(rng, 120, 1, True)
            true = truth.proba(new)
            for name, form in models.items():
                model = form(class_prior="uniform", draws=250, random_state=0).fit(X, y, groups=g)
                found = model.predict_uncertainty(new)
                covers = ((found["lower"] <= true) & (true <= found["upper"])).mean().item()
                loss = losses(model.predict_log_proba(new), model, labels).mean()
                records.append((design, groups, d, name, covers, loss))
    table = pd.DataFrame(records, columns=["design", "groups", "d", "model", "covers", "loss"])
    print(table.pivot_table(["covers", "loss"], ["design", "groups", "d"], "model").round(3))


def speakers():
    """Known speakers have half their rows in training. New ones are held out in five folds."""
    table = pd.read_csv(DATA / "grouped/peterson_barney.csv.gz")
    X, y = arrays("vowel")
    tables = {
        "peterson_barney": (np.log(table.filter(like="f")), table["label"], table["speaker"]),
        "vowel": (X, y, np.arange(len(y)) // 66),
    }
    for name, columns in tables.items():
        X, y, g = map(np.asarray, columns)
        chance = pd.Series(np.random.default_rng(0).random(len(y)))
        half = chance.groupby([g, y]).rank(pct=True).to_numpy() <= 0.5
        found = {}
        for train, kind in [(half, "known"), *((g % 5 != fold, "new") for fold in range(5))]:
            twin = gc.BayesianMultilevelDA(random_state=0).fit(X[train], y[train], groups=g[train])
            new, groups = X[~train], g[~train]
            scores = {"lda": gc.BayesianLDA().fit(X[train], y[train]).predict_log_proba(new)}
            scores["twin"] = twin.predict_log_proba(new, groups=groups)
            if kind == "new":
                adapted = twin.adapt(new, groups=groups)
                scores["adapted"] = adapted.predict_log_proba(new, groups=groups)
            for model, log_proba in scores.items():
                found.setdefault((kind, model), []).extend(losses(log_proba, twin, y[~train]))
        print(name, pd.Series({key: np.mean(v) for key, v in found.items()}).round(3), sep="\n")


def subjects():
    """The log loss per subject, by three ways by hand and with by=; and the twin's typicality."""
    mice = pd.read_csv(DATA / "grouped/mice.csv.gz").rename(columns={"mouse": "subject"})
    gums = pd.read_csv(DATA / "grouped/periodontal.csv.gz").rename(columns={"patient": "subject"})
    gums = gums.drop(columns=["clinic", "Group", "Age", "visit"])
    for name, X in {"mice": mice, "periodontal": gums}.items():
        y, g = X.pop("label").to_numpy(), X.pop("subject").to_numpy()
        found = {}
        for train, test in StratifiedGroupKFold(6, shuffle=True, random_state=0).split(X, y, g):
            for key, values in verdicts(X, y, g, train, test):
                found.setdefault(key, []).extend(values)
        print(name, pd.Series({key: np.mean(v) for key, v in found.items()}).round(3), sep="\n")


def verdicts(X, y, g, train, test):
    new, codes = X.iloc[test], pd.factorize(g[test])[0]
    labels = pd.Series(y[test]).groupby(codes).first().to_numpy()
    means = X.iloc[train].groupby(g[train]).mean(), pd.Series(y[train]).groupby(g[train]).first()
    for kind, form in ("stack", gc.Stack), ("twin", gc.BayesianLDA):
        model = form(random_state=0).fit(X.iloc[train], y[train], groups=g[train])
        prior = np.log(model.class_prior_)
        evidence = pd.DataFrame(model.predict_log_proba(new) - prior).groupby(codes)
        scores = {
            "multiplied": log_softmax(evidence.sum() + prior, axis=1),
            "averaged": log_softmax(evidence.mean() + prior, axis=1),
            "mean probability": np.log(
                pd.DataFrame(model.predict_proba(new)).groupby(codes).mean()
            ),
            "fit of means": form(random_state=0)
            .fit(*means)
            .predict_log_proba(new.groupby(codes).mean()),
        }
        if kind == "twin":
            model = gc.BayesianMultilevelDA(random_state=0)
            model.fit(X.iloc[train], y[train], groups=g[train])
        scores["by="] = Specimens.of(model, new, by=codes).log_proba()
        for way, log_proba in scores.items():
            yield (kind, way), losses(np.asarray(log_proba), model, labels)
    for size, by, own in ("one", np.arange(len(test)), y[test]), ("all", codes, labels):
        typical = gc.typicality(model, new, by=by)[
            range(len(own)), model.classes_.searchsorted(own)
        ]
        for level in 0.05, 0.5:
            yield (f"typicality, {size}", f"below {level}"), typical < level


def speed():
    """CPU seconds, against the same model as one would write it in PyMC."""
    rng = np.random.default_rng(0)
    truth = Truth.random(rng, 10, 3)
    for groups, size in (75, 20), (1000, 1000):
        X, y, g = truth.rows(rng, groups, size)
        for form in gc.MultilevelDA, gc.BayesianMultilevelDA:
            start = time.process_time()
            model = form().fit(X, y, groups=g)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            print(f"{X.shape}, {form.__name__}: {time.process_time() - start:.2f} s, {peak:.2f} GB")
        print(model.convergence_.description)
    plain_pymc(*truth.rows(rng, 75, 20))


def plain_pymc(X, y, g):
    import arviz as az
    import pymc as pm

    K, d, G = y.max() + 1, X.shape[1], g.max() + 1
    start = time.process_time()
    with pm.Model():
        W, B, C = (pm.LKJCholeskyCov(n, eta=2, n=d, sd_dist=pm.HalfNormal.dist())[0] for n in "WBC")
        b = pm.Normal("b", shape=(G, d)) @ B.T
        c = pm.Normal("c", shape=(G, K, d)) @ C.T
        pm.MvNormal(
            "x", pm.Normal("mu", 0, 3, shape=(K, d))[y] + b[g] + c[g, y], chol=W, observed=X
        )
        tree = pm.sample(100, chains=4, random_seed=0, progressbar=False)
    ess = (
        az.ess(tree, var_names=["mu", "W_stds", "B_stds", "C_stds"]).dataset.min().to_array().min()
    )
    print(f"pm.sample: {time.process_time() - start:.0f} s, lowest effective size {ess:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or ["coverage", "speakers", "subjects", "speed"]:
        {f.__name__: f for f in (coverage, speakers, subjects, speed)}[part]()
