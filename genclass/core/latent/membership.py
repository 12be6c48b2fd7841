"""Which component a row belongs to: any subclass of its class, or any at all if it has no label."""

import numpy as np

from genclass.core.latent.components import Components, Parameters
from genclass.core.latent.ellipsoids import Ellipsoids
from genclass.core.log_space import exp_below_peak, log, softmax
from genclass.core.rows import Array
from genclass.core.values import frozen

UNLABELLED = -1
_NEGLIGIBLE = 1e-12


@frozen
class Membership:
    components: Components
    X: Array
    ruled_out: Array  # (C, n)

    @classmethod
    def of(cls, components: Components, X: Array, labels: Array) -> "Membership":
        return cls(components, X, (components.class_of[:, None] != labels) & (labels != UNLABELLED))

    def log_joint(self, parameters: Parameters) -> Array:
        """log p(component, observed cells), (C, n)."""
        result = Ellipsoids.at(self.components, parameters).log_density(self.X, parameters.dof)[0]
        result += np.maximum(log(parameters.shares), -700)[:, None]  # a label overrules a zero
        result[self.ruled_out] = -np.inf
        return result

    def expect(self, parameters: Parameters) -> tuple[Array, Array, Array]:
        """Each likely pair of a row and a component: the rows, components and probabilities."""
        probabilities = softmax(self.log_joint(parameters), axis=0)
        components, rows = np.nonzero(probabilities > _NEGLIGIBLE)
        return rows, components, probabilities[components, rows]

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> Array:
        """A component for each row."""
        cumulative = exp_below_peak(self.log_joint(parameters), 0)[0].cumsum(axis=0)
        return (cumulative <= rng.random(len(self.X)) * cumulative[-1]).sum(axis=0)


@frozen
class Unlabelled:
    """Rows without a class, and what is known of the classes' shares among them."""

    X: Array
    class_prior: Array
    concentration: Array | None  # the prior counts of the classes, or None if p(y) is fixed
