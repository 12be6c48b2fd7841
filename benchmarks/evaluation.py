"""Leave-one-out against MASS and scikit-learn's refits, and its shortcuts against our own."""

import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import genclass as gc
from benchmarks.timing import seconds, show, simulated
from genclass.comparing.scores import standard_error
from genclass.evaluation.leave_one_out import by_refits
from genclass.held_out.scores import row_scores
from genclass.tables.labelled import Labelled
from tests.examples import load

MASS = """
args <- commandArgs(TRUE); n <- as.integer(args[3]); fit <- getExportedValue("MASS", args[2])
data <- matrix(readBin(args[1], "double", file.size(args[1]) / 8), n)
X <- data[, -1]; y <- factor(data[, 1])
cat(min(replicate(5, system.time(result <<- fit(X, y, CV = TRUE))[["elapsed"]])))
writeBin(as.vector(result$posterior), args[1])
"""


def against_mass():
    X, y = simulated(200_000, 20, 3)
    for name in ("LDA", "QDA") if shutil.which("Rscript") else ():
        model = getattr(gc, name)()
        with TemporaryDirectory() as folder:
            file, script = Path(folder, "data"), Path(folder, "script.R")
            np.vstack([y, X.T]).tofile(file)
            script.write_text(MASS)
            peer = float(
                subprocess.check_output(["Rscript", script, file, name.lower(), str(len(y))])
            )
            theirs = np.fromfile(file).reshape(3, -1).T
        np.testing.assert_allclose(gc.loo_proba(model, X, y), theirs, atol=1e-8)
        ours = seconds(lambda model=model: gc.loo(model, X, y))
        yield name, "MASS, 200,000 × 20", 1e3 * ours, peer / ours


def refitting_time(model, X, y, sample=150):
    """For all n rows, from a sample of them."""

    def refit():
        for i in range(sample):
            clone(model).fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])

    return seconds(refit) * len(y) / sample


def against_refits():
    X, y = simulated(2000, 20, 3)
    peers = {
        "LDA": LinearDiscriminantAnalysis(solver="lsqr"),
        "QDA": QuadraticDiscriminantAnalysis(solver="eigen"),
    }
    for name, peer in peers.items():
        theirs = refitting_time(peer, X, y)
        for model in getattr(gc, name)(), getattr(gc, f"Bayesian{name}")():
            ours = seconds(lambda model=model: gc.loo(model, X, y))
            yield type(model).__name__, "refits, 2,000 × 20", 1e3 * ours, theirs / ours


def gaps_from_refits(name):
    """Each model's score in `compare` less its score by n refits, in standard errors."""
    X, y = load(name)
    comparison = gc.compare(X, y, "all", random_state=0)
    for label, row in comparison.table.dropna(subset="elpd").iterrows():
        model = clone(comparison.entries[label].model)
        if "class_prior" in model.get_params():
            model.set_params(class_prior=comparison.model(label).class_prior_)
        refitted = by_refits(model, Labelled.of(X, y), np.inf)
        exact = row_scores(refitted.log_proba, comparison.study.codes)
        yield name, label, row["scored_by"], (row["elpd"] - exact.sum()) / standard_error(exact)


def main():
    show("loo", ["", "against", "ms", "ratio"], [*against_mass(), *against_refits()])
    gaps = (row for name in ("wine", "skulls") for row in gaps_from_refits(name))
    show("compare, against refits", ["", "model", "scored by", "standard errors"], gaps)


if __name__ == "__main__":
    main()
