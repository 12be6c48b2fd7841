"""Simulated classes on which the default prior is tested and benchmarked."""

import numpy as np


def normal_classes(sizes, means, spreads=1.0, seed=0, new=600):
    """Training rows and labels in classes of these sizes, then `new` more in the same shares."""
    rng, shares = np.random.default_rng(seed), np.divide(sizes, sum(sizes))
    spreads = np.broadcast_to(spreads, means.shape)
    y = np.append(np.repeat(range(len(sizes)), sizes), rng.choice(len(sizes), new, p=shares))
    X = means[y] + spreads[y] * rng.standard_normal((len(y), means.shape[1]))
    return X[:-new], y[:-new], X[-new:], y[-new:]


def means_apart(n_classes, d, distance, seed=0):
    """Class means in random directions, that far from each other in the root mean square."""
    means = np.random.default_rng([seed, 1]).standard_normal((n_classes, d))
    return means * distance / np.sqrt(2 * means.var(axis=0, ddof=1).sum())


def tight_class(n, seed, new=2000):
    """Two classes on 10 features, two of which are 20 times tighter in the second."""
    spreads = np.array([[1] * 10, [0.05] * 2 + [1] * 8])
    return normal_classes([n, n], np.zeros((2, 10)), spreads, seed, new)


def log_loss(model, X, y, new_X, new_y):
    """Probabilities are clipped at 1e-15."""
    proba = model.fit(X, y).predict_proba(new_X)
    return -np.log(np.maximum(proba[np.arange(len(new_y)), new_y], 1e-15)).mean()
