"""How often the 90% intervals of `class_shares` hold the population's shares."""

import warnings

import numpy as np

import genclass as gc

# Features, the distance between the class means, the population's shares, rows in the batch.
SETTINGS = [
    (2, 2.0, [0.8, 0.2], 200),
    (4, 1.2, [0.7, 0.3], 500),
    (4, 2.0, [0.6, 0.3, 0.1], 300),
    (4, 3.0, [0.6, 0.3, 0.1], 50),
    (4, 3.0, [0.9, 0.1], 2000),
    (10, 3.0, [0.7, 0.3], 500),
    (10, 2.0, [0.5, 0.3, 0.2, 0.0], 300),
]


def coverage(model, n, d, gap, shares, size, repeats=200):
    """With n training rows in each of the normal classes."""
    rng, K, covered = np.random.default_rng(0), len(shares), []
    for _ in range(repeats):
        means = np.linalg.qr(rng.normal(size=(d, d)))[0][:K] * gap / np.sqrt(2)
        y, hidden = np.arange(K).repeat(n), rng.choice(K, size, p=shares)
        with warnings.catch_warnings(action="ignore"):
            table = gc.class_shares(model.fit(rng.normal(means[y]), y), rng.normal(means[hidden]))
        covered.append((table["lower"] <= shares) & (table["upper"] >= shares))
    return np.mean(covered)


def main():
    print("| Features | Distance | Shares | Batch | `BayesianLDA` | `BayesianQDA` | `LDA` |")
    print("|---" * 7 + "|")
    for d, gap, shares, size in SETTINGS:
        cells = [
            " / ".join(f"{coverage(model, n, d, gap, shares, size):.0%}" for n in (15, 200))
            for model in (gc.BayesianLDA(), gc.BayesianQDA(), gc.LDA())
        ]
        mix = ", ".join(f"{share:g}" for share in shares)
        print(f"| {d} | {gap:g} | {mix} | {size:,} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
