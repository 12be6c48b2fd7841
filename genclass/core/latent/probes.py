"""The Monte Carlo error of a Gibbs run's class probabilities, and the fewest parts that keep it."""

import numpy as np

from genclass.core.arithmetic import normalised
from genclass.core.bayes.convergence import LARGEST_ERROR
from genclass.core.latent.completion import LatentRows
from genclass.core.latent.posterior import ConjugateMixture
from genclass.core.log_space import log_sum_exp
from genclass.core.rows import Array
from genclass.core.values import frozen

_ROWS, _LEAST_BATCHES = 256, 8


@frozen
class Probes:
    """Rows at which to watch the probabilities."""

    X: Array
    class_prior: Array
    batches: int  # stretches of the chains, or whole chains if there are enough

    @classmethod
    def of(
        cls, latent: LatentRows, posterior: ConjugateMixture, chains: int, rng: np.random.Generator
    ) -> "Probes":
        """Half are simulated, since with many features the real ones are all beyond doubt."""
        count = posterior.components.by_class(posterior.weight_counts[0])
        real = latent.rows.X[rng.permutation(len(latent.rows))[: _ROWS // 2]]
        sizes = rng.multinomial(_ROWS - len(real), normalised(count))
        one = posterior.thinned(1)
        X = np.vstack([real, one.sample_each(sizes, rng)])
        return cls(X, normalised(count), chains * -(-_LEAST_BATCHES // chains))

    def predictive(
        self, posterior: ConjugateMixture, aim: float, may_merge: bool
    ) -> tuple[ConjugateMixture, float]:
        """As few parts as leave the error well within the aim, or much as it was; and that error.

        Bayesian RDA's parts each have their own shared covariance, and with many features a row's
        density then rests on a few of them. If that spoils the average, they are merged into one.
        """
        terms = self._terms(posterior)
        error = self._error(terms)
        if may_merge and error > LARGEST_ERROR:
            merged = self._error(self._terms(posterior.merged(min(self.batches, len(posterior)))))
            if merged < error / 3 or error > 2 * LARGEST_ERROR:
                return posterior.merged(1), merged
        for count in (self.batches << i for i in range((len(terms) // self.batches).bit_length())):
            if (thin := self._error(terms[posterior.spaced(count)])) < max(aim / 4, 1.1 * error):
                return posterior.thinned(count), max(thin, error)
        return posterior, error

    def _terms(self, posterior: ConjugateMixture) -> Array:
        terms = [posterior.log_terms(self.X[run]) for run in posterior.blocks(len(self.X))]
        return np.concatenate(terms, axis=2) + np.log(self.class_prior)[:, None]

    def _error(self, terms: Array) -> float:
        """The root mean square over the rows, by a jackknife that sees any chain disagree."""
        if (count := min(self.batches, len(terms))) < 2:
            return np.nan
        batches = np.array([log_sum_exp(batch, 0) for batch in np.array_split(terms, count)])
        joint = np.exp(batches - batches.max(axis=(0, 1)))
        proba = normalised(np.tensordot(1 - np.eye(count), joint, 1) + 1e-300, axis=1)
        # What one class gains the others lose, so the sum over the classes counts each error twice.
        return float(np.sqrt((count - 1) * proba.var(axis=0).sum(axis=0).mean() / 2))
