"""Complete a table: in expectation for EM, or by a draw for Gibbs sampling."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from operator import add

import numpy as np

from genclass.core.arithmetic import normalised
from genclass.core.latent.components import SUBCLASS_CONCENTRATION, Components, Parameters
from genclass.core.latent.membership import UNLABELLED, Membership, Unlabelled
from genclass.core.latent.missing_cells import MissingCells
from genclass.core.latent.scales import Scales
from genclass.core.matrices import Matrix, diagonals, require_dense
from genclass.core.moments import Moments, ratio
from genclass.core.rows import Array, Rows, is_complete, n_observed, positions_in, subset
from genclass.core.values import frozen

_MOST_COPIES = 50_000


@frozen
class Completion:
    """A table with values for its latent variables."""

    components: Components
    known: Moments  # of the rows that have nothing latent
    rows: Rows  # the others, with components for codes; in EM, once for each likely component
    scales: Array | None = None  # each row's precision u, if the classes are Student
    dof: float | None = None
    covariances: tuple[Matrix, ...] = ()  # the scatter that expected cells lack

    @property
    def count(self) -> Array:
        """The rows of each component."""
        return self.known.count + np.bincount(
            self.rows.codes, self.rows.weights, len(self.components)
        )

    @cached_property
    def moments(self) -> Moments:
        """In these, a Student row counts u times."""
        return self.summed(tails=False)

    def summed(self, tails: bool) -> Moments:
        rows = self.rows
        known = self.known if tails else replace(self.known, tails=None)
        if not len(rows):
            return known
        if self.scales is not None:
            rows = replace(rows, weights=rows.repeats * self.scales)
        moments = plus_scatter(self.components.moments(rows, tails), self.covariances)
        return known.merge(moments) if known.count.any() else moments

    def only(self, kept: Array) -> "Completion":
        """With only these of `rows`."""
        return replace(self, rows=self.rows[kept], scales=subset(self.scales, kept))


@frozen
class LatentRows:
    """Labelled and unlabelled rows, with whatever the model leaves latent in them.

    Rows that have nothing latent are summed once, so each step costs only as much as the others.
    """

    rows: Rows
    components: Components
    unlabelled: Unlabelled | None = None
    scales: Scales | None = None
    all_open: bool = False  # whether to keep even the rows that have nothing latent apart
    summed: Moments | None = None  # in place of the rows, if they have nothing latent

    @classmethod
    def of_moments(cls, moments: Moments) -> "LatentRows":
        K, d = moments.mean.shape
        nothing = Rows(np.empty((0, d)), np.empty(0, int), K)
        return cls(nothing, Components.one_each(moments.structure, K), summed=moments)

    @cached_property
    def is_latent(self) -> Array:
        """For each labelled row."""
        latent = self.components.subclasses[self.rows.codes] > 1
        latent |= self.all_open or self.scales is not None
        if self.components.structure.is_full:
            latent |= ~is_complete(self.rows.X)
        return latent

    @cached_property
    def open(self) -> Rows:
        """The labelled rows that have something latent, and after them the unlabelled ones."""
        rows = self.rows[self.is_latent]
        return rows if self.unlabelled is None else rows.followed_by(self.unlabelled.X, UNLABELLED)

    @cached_property
    def membership(self) -> Membership | None:
        if self.unlabelled is None and not self.components.is_mixture:
            return None
        return Membership.of(self.components, self.open.X, self.open.codes)

    @cached_property
    def known(self) -> Moments:
        if self.summed is not None:
            return self.summed
        components = self.components
        rows = self.rows[~self.is_latent]
        if components.structure.is_full:
            require_dense(rows.n_features, 12 * len(components.served))
        codes = components.first[rows.codes]
        return components.moments(replace(rows, codes=codes, n_classes=len(components)), tails=True)

    def parameters(
        self,
        means: Array,
        matrices: Sequence[Matrix],
        count: Array,
        size: Callable[[Array], Array] = np.asarray,
    ) -> Parameters:
        """With the shares at their posterior mean, given `count` rows in each component; or drawn,
        if `size` draws gamma variates. Without unlabelled rows, those of the classes cancel.
        """
        components = self.components
        classes = np.ones(self.rows.n_classes)
        if self.unlabelled is not None:
            classes = self.unlabelled.class_prior
            prior = self.unlabelled.concentration
            classes = classes if prior is None else size(prior + components.by_class(count))
        shares = normalised(classes)[components.class_of]
        if components.is_mixture:
            shares = shares * components.within_class(size(SUBCLASS_CONCENTRATION + count))
        return Parameters(means, tuple(matrices), shares)

    def expect(self, parameters: Parameters) -> Completion:
        rows = self.open
        if not len(rows):
            return Completion(self.components, self.known, rows)
        if self.membership is not None:
            index, codes, probabilities = self.membership.expect(parameters)
            weights = rows.repeats[index] * probabilities
            rows = Rows(rows.X[index], codes, len(self.components), weights)
        means = parameters.means[rows.codes]
        completion = Completion(self.components, self.known, rows)
        residuals = rows.X - means
        if cells := self._missing_cells(rows):
            residuals, covariances = cells.expect(residuals, parameters.matrices, rows.repeats)
            filled = replace(rows, X=np.where(cells.missing, means + residuals, rows.X))
            completion = replace(completion, rows=filled, covariances=covariances)
        if self.scales is None:
            return completion
        distances, observed = self._distances(rows, residuals, parameters)
        scales, dof = self.scales.expect(distances, observed, rows.repeats)
        return replace(completion, scales=scales, dof=dof)

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> Completion:
        """Each latent variable is drawn with those after it integrated out: the component, the
        scale, and last the cells. Copies of a row need draws of their own: see `one_by_one`.
        """
        rows, scales, dof = self.open, None, parameters.dof
        if self.membership is not None:
            rows = replace(
                rows, codes=self.membership.draw(parameters, rng), n_classes=len(self.components)
            )
        cells = self._missing_cells(rows)
        if cells is None and self.scales is None:
            return Completion(self.components, self.known, rows)
        means = parameters.means[rows.codes]
        residuals = rows.X - means
        if cells:
            residuals, noise = cells.draw(residuals, parameters.matrices, rng)
        if self.scales is not None and dof is not None:
            distances, observed = self._distances(rows, residuals, parameters)
            scales, dof = self.scales.draw(distances, observed, rows.repeats, dof, rng)
        if cells:
            residuals += noise if scales is None else noise / np.sqrt(scales)[:, None]
            rows = replace(rows, X=np.where(cells.missing, means + residuals, rows.X))
        return Completion(self.components, self.known, rows, scales, dof)

    @property
    def has_whole_rows(self) -> bool:
        """Whether the weights leave Gibbs sampling exact."""
        return bool((self.one_by_one().open.repeats == 1).all())

    def one_by_one(self) -> "LatentRows":
        """With each weighted row that has something latent as copies of weight 1.

        Where that cannot be, since weights are fractional or huge, the copies keep some weight.
        """
        if self.rows.weights is None:
            return self
        weights = self.rows.weights * self.is_latent
        unit = max(weights.sum() / max(_MOST_COPIES, 4 * len(weights)), 1)
        copies = np.ceil(weights / unit).clip(1).astype(int)
        rows = replace(self.rows, weights=self.rows.weights / copies)
        return replace(self, rows=rows[positions_in(rows).repeat(copies)])

    def _missing_cells(self, rows: Rows) -> MissingCells | None:
        """They are sorted again only if the rows, or their matrices, may have changed."""
        same_matrices = self.components.structure.pooled or self.unlabelled is None
        if self._sorted_cells is None or (rows.X is self.open.X and same_matrices):
            return self._sorted_cells
        return MissingCells(np.isnan(rows.X), self.components.matrix_of[rows.codes])

    @cached_property
    def _sorted_cells(self) -> MissingCells | None:
        missing = np.isnan(self.open.X)
        structure = self.components.structure
        if not (structure.is_full and missing.any()):  # independent features simply skip theirs
            return None
        return MissingCells(missing, self.open.codes * (not structure.pooled))

    def _distances(
        self, rows: Rows, residuals: Array, parameters: Parameters
    ) -> tuple[Array, Array]:
        """Each row's squared distance on its observed cells, and their number.

        That is the distance of the whole row, with its missing cells at their conditional means.
        """
        distances = np.empty(len(rows))
        owners = self.components.matrix_of[rows.codes]
        for g, matrix in enumerate(parameters.matrices):
            distances[owners == g] = matrix.distance(residuals[owners == g])
        return distances, n_observed(rows.X)


def plus_scatter(moments: Moments, scatter: tuple[Matrix, ...]) -> Moments:
    """With normal noise of that scatter added to the rows."""
    if not scatter:
        return moments
    moments = replace(moments, scatter=tuple(map(add, scatter, moments.scatter)))
    if len(scatter) != len(moments.count):
        return moments
    squares = moments.squares + diagonals(scatter)
    tails = moments.tails
    if tails is not None:
        fourth = tails[1] + 3 * ratio(squares**2 - moments.squares**2, moments.cells)
        tails = np.array([tails[0], fourth])
    return replace(moments, squares=squares, tails=tails)
