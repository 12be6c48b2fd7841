"""Every classifier by name. `compare`, `save` and the command line all read this list."""

from dataclasses import dataclass

from genclass.classifiers import kernel, mixed, normal, rda, student
from genclass.classifiers.base import GenerativeClassifier
from genclass.classifiers.bayesian_rda import BayesianRDA
from genclass.classifiers.bayesian_student import BayesianStudentDA


@dataclass(frozen=True)
class Family:
    """A plug-in classifier called `name` and its twin, if any, called ``bayesian-`` + `name`."""

    name: str
    plug_in: type[GenerativeClassifier]
    bayesian: type[GenerativeClassifier] | None = None


FAMILIES = [
    Family("lda", normal.LDA, normal.BayesianLDA),
    Family("qda", normal.QDA, normal.BayesianQDA),
    Family("diagonal-lda", normal.DiagonalLDA, normal.BayesianDiagonalLDA),
    Family("gaussian-nb", normal.GaussianNB, normal.BayesianGaussianNB),
    Family("isotropic-lda", normal.IsotropicLDA, normal.BayesianIsotropicLDA),
    Family("minimum-distance", normal.MinimumDistance, normal.BayesianMinimumDistance),
    Family("rda", rda.RDA, BayesianRDA),
    Family("student-da", student.StudentDA, BayesianStudentDA),
    Family("kernel-nb", kernel.KernelNB),
    Family("mixed-nb", mixed.MixedNB, mixed.BayesianMixedNB),
]


def classifiers() -> dict[str, type[GenerativeClassifier]]:
    """The classes by name, twins next to each other."""
    return {
        prefix + family.name: form
        for family in FAMILIES
        for prefix, form in (("", family.plug_in), ("bayesian-", family.bayesian))
        if form is not None
    }
