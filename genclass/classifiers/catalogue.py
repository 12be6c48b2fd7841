"""Every classifier by name. `compare`, `save` and the command line all read this list."""

from dataclasses import dataclass
from typing import Any

from genclass.families.centroids import estimators as centroids
from genclass.families.mixture import estimators as mixture
from genclass.families.multilevel import estimators as multilevel
from genclass.families.multinomial import estimators as multinomial
from genclass.families.naive import kernel_estimators as kernel
from genclass.families.naive import mixed_estimators as mixed
from genclass.families.normal import estimators as normal
from genclass.families.regularised import estimators as rda
from genclass.families.student import estimators as student


@dataclass(frozen=True)
class Family:
    """A plug-in classifier called `name` and its twin, if any, called ``bayesian-`` + `name`."""

    name: str
    plug_in: type[Any]
    bayesian: type[Any] | None = None

    @property
    def forms(self) -> dict[str, type[Any]]:
        twin = {} if self.bayesian is None else {f"bayesian-{self.name}": self.bayesian}
        return {self.name: self.plug_in} | twin


FAMILIES = [
    Family("lda", normal.LDA, normal.BayesianLDA),
    Family("qda", normal.QDA, normal.BayesianQDA),
    Family("diagonal-lda", normal.DiagonalLDA, normal.BayesianDiagonalLDA),
    Family("gaussian-nb", normal.GaussianNB, normal.BayesianGaussianNB),
    Family("isotropic-lda", normal.IsotropicLDA, normal.BayesianIsotropicLDA),
    Family("minimum-distance", normal.MinimumDistance, normal.BayesianMinimumDistance),
    Family("rda", rda.RDA, rda.BayesianRDA),
    Family("student-da", student.StudentDA, student.BayesianStudentDA),
    Family("mixture-da", mixture.MixtureDA, mixture.BayesianMixtureDA),
    Family("shrunken-centroids", centroids.ShrunkenCentroids, centroids.BayesianShrunkenCentroids),
    Family("multilevel-da", multilevel.MultilevelDA, multilevel.BayesianMultilevelDA),
    Family("kernel-nb", kernel.KernelNB, kernel.BayesianKernelNB),
    Family("mixed-nb", mixed.MixedNB, mixed.BayesianMixedNB),
]
# It takes only counts, and has no density of a single feature, so what serves all others skips it.
COUNTS = Family("multinomial-nb", multinomial.MultinomialNB, multinomial.BayesianMultinomialNB)


def classifiers() -> dict[str, type[Any]]:
    """The classes by name, twins next to each other."""
    return {name: form for family in FAMILIES for name, form in family.forms.items()}
