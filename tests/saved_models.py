"""One small model of each kind, kept as a file that every later release must open.

``python -m tests.saved_models`` writes those that the current format still lacks, with their
predictions. ``--replace`` writes them all again, which is only right before a format's release.
"""

import argparse
import json
import warnings
from copy import deepcopy

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.utils import get_tags

import genclass as gc
from genclass.classifiers import catalogue
from genclass.storage.netcdf import FORMAT_VERSION
from tests.examples import DATA

SAVED = DATA / "saved"
FEW_DRAWS = {"draws": 30, "chains": 2, "random_state": 0}
MEASURES = ["bill_length_mm", "bill_depth_mm"]


def penguins():
    return gc.datasets.penguins().dropna().iloc[::10].reset_index(drop=True)


def cases():
    """An unfitted model, X and y for each name."""
    birds = penguins()
    X, y = birds[MEASURES], birds["species"]
    incomplete = X.mask(np.arange(X.size).reshape(X.shape) % 13 == 0)
    mixed = X.assign(sex=birds["sex"], kilos=birds["body_mass_g"] // 1000)
    skewed = np.exp(X - X.mean())
    kinds = {"densities": {"bill_depth_mm": "kernel", "kilos": "poisson"}}
    counts = {"densities": {"kilos": "poisson"}}
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 40)).round(2)), np.arange(9) % 3
    embedded = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 100))), np.arange(15) % 5
    formula = "species ~ scale(bill_length_mm) + poly(bill_depth_mm, 2) + log(body_mass_g) + sex"
    distributions = {
        "a": [stats.gamma(40), stats.Normal(mu=18, sigma=2)],
        "b": stats.multivariate_t([48, 16], np.eye(2) * 9, 5),
    }
    found = {name: (cls(), X, y) for name, cls in catalogue.classifiers().items()} | {
        "lda-reduced": (gc.LDA(n_components=1, class_prior="uniform"), X, y),
        "lda-formula": (gc.LDA(formula=formula), birds, None),
        "qda-missing": (gc.QDA(), incomplete, y),
        "lda-wide": (gc.LDA(shrinkage="auto"), *wide),
        "bayesian-qda-wide": (gc.BayesianQDA(), *wide),
        "bayesian-lda-reference": (gc.BayesianLDA(prior=gc.ReferencePrior()), X, y),
        "bayesian-qda-stated": (gc.BayesianQDA(prior=gc.ConjugatePrior(mean_strength=0.1)), X, y),
        "bayesian-lda-nuts": (gc.BayesianLDA(inference="nuts"), X, y),
        "bayesian-lda-missing": (gc.BayesianLDA(inference="nuts"), incomplete, y),
        "bayesian-gaussian-nb-nuts": (gc.BayesianGaussianNB(inference="nuts"), X, y),
        "mixed-nb-all-kinds": (gc.MixedNB(**kinds), mixed, y),
        "bayesian-mixed-nb-counts": (gc.BayesianMixedNB(**counts), mixed, y),
        "bayesian-mixed-nb-all-kinds": (gc.BayesianMixedNB(inference="nuts", **kinds), mixed, y),
        "bayesian-qda-lkj": (gc.BayesianQDA(prior=gc.LKJPrior()), X, y),
        "lda-warped": (gc.LDA(warp="auto"), skewed, y),
        "bayesian-qda-warped": (gc.BayesianQDA(warp="auto"), skewed, y),
        "bayesian-lda-gibbs": (gc.BayesianLDA(), incomplete, y),
        "bayesian-qda-earlier": (gc.BayesianQDA(prior=gc.BayesianQDA().fit(X, y).posterior_), X, y),
        "mixture-da-stated": (gc.MixtureDA(n_subclasses=2), X, y),
        "bayesian-mixture-da-stated": (gc.BayesianMixtureDA(n_subclasses=2), incomplete, y),
        "bayesian-rda-nuts": (gc.BayesianRDA(inference="nuts"), X, y),
        "bayesian-student-da-nuts": (gc.BayesianStudentDA(inference="nuts"), X, y),
        "mixed-nb-binary": (gc.MixedNB(), X.assign(male=1 * (birds["sex"] == "male")), y),
        "bayesian-qda-constrained": (gc.BayesianQDA(), X.assign(total=X.sum(axis=1)), y),
        "multilevel-da-grouped": (gc.MultilevelDA(covariates="sex"), mixed, y),
        "bayesian-multilevel-da-grouped": (gc.BayesianMultilevelDA(warp="auto"), skewed, y),
        "multinomial-nb": (gc.MultinomialNB(), X.round(), y),
        "bayesian-multinomial-nb": (gc.BayesianMultinomialNB(strength=20), X.round(), y),
        "stack-embeddings-wide": (gc.Stack(), *embedded),
        "stack-wide": (gc.Stack(), *wide),
        "bayesian-lda-unlabelled": (gc.BayesianLDA(), X, y),
        "imported": (gc.BayesianLDA(), X, y),
        "stepwise": (gc.Stepwise(), mixed, y),
        "stack": (gc.Stack(), mixed, y),
        "stack-stated": (gc.Stack({"lda": gc.LDA(), "kernel": gc.KernelNB()}), X, y),
        "bayes-rule": (gc.BayesRule(distributions), X, None),
        "bayes-rule-normal": (
            gc.BayesRule({0: stats.norm(40, 3), 1: stats.norm(48, 3)}),
            X.iloc[:, :1],
            None,
        ),
    }
    for model, _, _ in found.values():
        model.set_params(**{k: v for k, v in FEW_DRAWS.items() if k in model.get_params()})
    return found


def fitted(name, model, X, y):
    with warnings.catch_warnings(action="ignore"):  # so few draws do not converge
        others = {"unlabelled": X + 0.5} if name.endswith("unlabelled") else {}
        model.fit(X, y, **{"groups": X.index % 4} if name.endswith("grouped") else others)
        return gc.from_datatree(model.to_datatree(), like=model) if name == "imported" else model


def predictions(model, X):
    """All that must survive saving, as JSON's types."""
    found = {
        "model": type(model).__name__,
        "classes": list(map(repr, model.classes_.tolist())),
        "features": list(getattr(model, "feature_names_in_", ())),
        "probability": model.predict_proba(X).tolist(),
    }
    if hasattr(model, "predict_uncertainty"):
        with warnings.catch_warnings(action="ignore"):  # that the draws are few
            found["lower"] = model.predict_uncertainty(X)["lower"].to_numpy().tolist()
    return found


def readings(model, X):
    """The intervals, from enough draws to hold still, and the numbers of the summary."""
    found, summary = {}, model.summary()
    for name, table in getattr(summary, "tables", {"Members": summary}).items():
        found[name] = table.select_dtypes("number").to_numpy(float).tolist()
    if model.has_intervals:
        model = deepcopy(model)
        getattr(model, "model_", model).set_params(draws=20_000)
        with warnings.catch_warnings(action="ignore"):  # that few draws are distinct
            result = model.predict_uncertainty(X)
        found |= {name: result[name].to_numpy().tolist() for name in ("lower", "upper")}
    return found


def typicalities(model, X):
    """Of whole rows, and of rows that lack their first measurement."""
    fragments = X.copy()
    gap = np.nan if get_tags(model).input_tags.allow_nan else 0
    fragments[next(name for name in X if X[name].dtype == float)] = gap
    return [gc.typicality(model, rows).tolist() for rows in (X, fragments)]


def kept_rows(path):
    """The rows that stand beside a kept model, and what it predicted for them."""
    kept = json.loads(path.with_suffix(".json").read_text())
    rows = pd.DataFrame(kept.pop("rows"), columns=kept.pop("columns"))
    return rows, kept


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these kinds")
    parser.add_argument("--replace", action="store_true")
    arguments = parser.parse_args()
    folder = SAVED / f"format-{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    for name, (model, X, y) in cases().items():
        path = folder / f"{name}.nc"
        if name not in (arguments.names or [name]) or (path.exists() and not arguments.replace):
            continue
        model = fitted(name, model, X, y)
        gc.save(model, path, posterior=name in ("bayesian-lda", "bayesian-lda-nuts"))
        rows = X.iloc[:: len(X) // 4]
        before, model = model.predict_proba(rows), gc.load(path)
        expected = predictions(model, rows)
        # A wide model is stored by its axes, which keeps ten digits.
        np.testing.assert_allclose(expected["probability"], before, 0, 1e-10, err_msg=name)
        columns = None if isinstance(X.columns, pd.RangeIndex) else X.columns.tolist()
        kept = {"columns": columns, "rows": rows.to_numpy().tolist()} | expected
        path.with_suffix(".json").write_text(json.dumps(kept) + "\n")
        path.with_suffix(".readings.json").write_text(json.dumps(readings(model, rows)) + "\n")
        path.with_suffix(".typicality.json").write_text(
            json.dumps(typicalities(model, rows)) + "\n"
        )
        print(f"{name}: {path.stat().st_size:,} bytes", flush=True)


if __name__ == "__main__":
    main()
