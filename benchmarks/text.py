"""The multinomial pair on real messages, and its speed, beside scikit-learn's."""

import tracemalloc

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import MultinomialNB

import genclass as gc
from benchmarks.timing import seconds, show
from tests.examples import texts

ALPHAS = {"alpha": np.geomspace(0.01, 10, 10)}
MODELS = {
    "`BayesianMultinomialNB`": gc.BayesianMultinomialNB(),
    "scikit-learn": MultinomialNB(),
    "scikit-learn, tuned": GridSearchCV(MultinomialNB(), ALPHAS, scoring="neg_log_loss"),
}


def training_rows(y, size, seed):
    """A mask of `size` rows of each class, or that share of them."""
    shuffled = pd.Series(y).sample(frac=1, random_state=seed)
    classes = shuffled.groupby(shuffled)
    most = size * classes.transform("size") if size < 1 else size
    return (classes.cumcount() < most).sort_index().to_numpy()


def log_losses(name, size, vocabulary, splits=10):
    text, y = texts(name)
    losses = []
    for seed in range(splits):
        train = training_rows(y, size, seed)
        X = CountVectorizer().fit(text if vocabulary == "all" else text[train]).transform(text)
        fits = (model.fit(X[train], y[train]) for model in MODELS.values())
        losses.append([log_loss(y[~train], fit.predict_proba(X[~train])) for fit in fits])
    return [f"{loss:.3f}" for loss in np.mean(losses, axis=0)]


def simulated(n, words, K, length=100):
    """Documents whose words follow Zipf's law."""
    rng = np.random.default_rng(0)
    y = rng.integers(K, size=n)
    owner = np.arange(n).repeat(length)
    word = (words ** rng.random(len(owner))).astype(int)
    word = (word + (rng.random(len(owner)) < 0.2) * 997 * y[owner]) % words
    return sparse.csr_array((np.ones(len(owner), int), (owner, word)), (n, words)), y


def times(n, words, K):
    X, y = simulated(n, words, K)
    forms = MultinomialNB, gc.MultinomialNB, gc.BayesianMultinomialNB
    both = [seconds(lambda form=form: form().fit(X, y).predict_proba(X)) for form in forms]
    tracemalloc.start()
    twin = gc.BayesianMultinomialNB().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    fit, intervals = seconds(lambda: twin.fit(X, y)), seconds(lambda: gc.assign(twin, X[:1000]))
    return [f"{n:,} × {words:,}, {K}", *both, fit, peak, intervals]


def main():
    rows = (
        [name, "half" if size < 1 else size, vocabulary, *log_losses(name, size, vocabulary)]
        for name in ("sms", "banking")
        for size in (0.5, 10)
        for vocabulary in ("training", "all")
    )
    show("Log loss", ["Data", "Rows a class", "Vocabulary", *MODELS], rows)
    header = ["Documents × words, classes", "scikit-learn", "Plug-in", "Twin"]
    header += ["Twin's fit", "MB", "`assign`, 1,000 rows"]
    shapes = (2000, 5000, 2), (20_000, 30_000, 5), (100_000, 100_000, 20)
    show("Seconds to fit and predict", header, (times(*shape) for shape in shapes))


if __name__ == "__main__":
    main()
