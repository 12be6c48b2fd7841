"""Whether the rows of a group resemble each other."""

import numpy as np

from genclass.diagnosis.assumptions import LEVEL, REPLICATES, Check
from genclass.diagnosis.misfit import Misfit, sequential_test
from genclass.diagnosis.remedies import Trial
from genclass.held_out.correlation import intraclass, standard_residuals

_LEAST_SHARE = 0.02  # of the variance


def group_check(trial: Trial, rng: np.random.Generator) -> Check:
    """The mean intraclass correlation of the features, against that of shuffled groups."""
    rows = trial.rows[trial.sample]
    assert rows.groups is not None
    residuals = standard_residuals(rows)

    def share(groups: np.ndarray) -> Misfit:
        mean = intraclass(residuals, groups).mean()
        return Misfit(mean, mean)

    found = share(rows.groups)
    p_value, _ = sequential_test(
        found, (share(rng.permutation(rows.groups)) for _ in range(REPLICATES))
    )
    ok, verdict = True, "The rows of a group are hardly more alike than others."
    if p_value <= LEVEL and found.effect > _LEAST_SHARE:
        ok = len(getattr(trial.model, "groups_", ())) > 0
        verdict = f"About {found.effect:.0%} of the variance within a class lies between groups" + (
            ", as the model allows."
            if ok
            else ", so this model's intervals are too narrow. Use BayesianMultilevelDA or Stack, "
            "and give fit the groups."
        )
    return Check("group effects", ok, verdict, found.effect, p_value)
