"""Whether NUTS converges with its defaults on real tables: ``python -m benchmarks.convergence``.

A cell is the largest R-hat, the lowest bulk ESS, and the divergences if there are any.
"""

import warnings

from sklearn.exceptions import ConvergenceWarning

import genclass as gc
from tests.examples import load

TABLES = ["iris", "wine", "crabs", "pima", "vehicle", "glass"]
MODELS = {
    "LDA": gc.BayesianLDA(),
    "QDA": gc.BayesianQDA(),
    "QDA, LKJ prior": gc.BayesianQDA(prior=gc.LKJPrior()),
    "RDA": gc.BayesianRDA(),
    "Student": gc.BayesianStudentDA(),
}


def cell(model, table):
    try:
        checks = model.set_params(inference="nuts", random_state=0).fit(*load(table)).convergence_
    except gc.NotEstimableError:
        return "refused"
    divergent = f", {checks.divergences} divergent" * (checks.divergences > 0)
    return f"{checks.r_hat:.3f}, {checks.ess:,.0f}{divergent}" + " (warns)" * bool(checks.problems)


def main():
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("| Model |", " | ".join(TABLES), "|")
    print("|---" * (len(TABLES) + 1) + "|")
    for name, model in MODELS.items():
        print(f"| {name} |", " | ".join(cell(model, table) for table in TABLES), "|", flush=True)


if __name__ == "__main__":
    main()
