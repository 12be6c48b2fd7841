"""How often each check of `diagnose` fails, on simulated data with one fault or none."""

from collections import Counter

import numpy as np

import genclass as gc

REPEATS = 40
CHECKS = ["tails", "shape", "equal covariances", "independence", "confidence"]
CHECKS += ["pareto k", "prior sensitivity"]


def simulate(fault, seed, n=100, d=4, K=3, spread=2):
    """K classes of n rows, standard normal about their means but for the fault."""
    rng = np.random.default_rng(seed)
    y = np.arange(K).repeat(n)
    noise = rng.standard_normal((K * n, d))
    if fault == "heavy tails":
        noise /= np.sqrt(rng.chisquare(4, (K * n, 1)) / 4)
    elif fault == "unequal covariances":
        noise[y == 0, 0] *= 2
    elif fault == "correlated":
        noise[:, 1] = 0.5 * noise[:, 0] + np.sqrt(0.75) * noise[:, 1]
    elif fault == "two modes":
        noise[:, 0] = noise[:, 0] / 3 + rng.choice([-1, 1], K * n)
    return spread * rng.standard_normal((K, d))[y] + noise, y


def stated(mean):
    return gc.BayesianLDA(
        prior=gc.ConjugatePrior(
            mean=mean, mean_strength=0.25, covariance=1, covariance_strength=10
        ),
        random_state=0,
    )


CASES = [
    ("`BayesianLDA`", gc.BayesianLDA(random_state=0), "none"),
    ("`BayesianQDA`", gc.BayesianQDA(random_state=0), "none"),
    ("`BayesianGaussianNB`", gc.BayesianGaussianNB(random_state=0), "none"),
    ("`BayesianLDA`, a true prior", stated(0), "none"),
    ("`BayesianLDA`, prior means 15 prior sd off", stated(30), "none"),
    ("`LDA`", gc.LDA(), "unequal covariances"),
    ("`LDA`", gc.LDA(), "heavy tails"),
    ("`LDA`", gc.LDA(), "two modes"),
    ("`GaussianNB`", gc.GaussianNB(), "correlated"),
]


def main():
    print("| Model | Fault in the data |", " | ".join(CHECKS), "|")
    print("|---" * (len(CHECKS) + 2) + "|")
    for name, model, fault in CASES:
        results = [
            gc.diagnose(model, *simulate(fault, i), random_state=REPEATS + i)
            for i in range(REPEATS)
        ]
        failed = Counter(check for result in results for check in result.problems)
        cells = [str(failed[check]) if check in results[0].checks.index else "" for check in CHECKS]
        print(f"| {name} | {fault} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
