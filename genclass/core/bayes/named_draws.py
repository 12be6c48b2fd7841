"""The shape that `cov` has in PyMC and ArviZ, which leaves out the axes that a structure ties."""

from genclass.core.bayes.elliptical_draws import EllipticalDraws
from genclass.core.bayes.sampled import Variable
from genclass.core.rows import Array
from genclass.core.structure import Structure


def cov_dims(structure: Structure) -> tuple[str, ...]:
    one = {"full": ("feature", "other_feature"), "diagonal": ("feature",), "isotropic": ()}
    return ("class_label",) * (not structure.pooled) + one[structure.shape]


def as_draws(
    structure: Structure, mu: Array, cov: Array, others: dict[str, Variable]
) -> EllipticalDraws:
    cov = cov[:, None] if structure.pooled else cov
    if structure.shape == "isotropic":
        cov = cov[..., None].repeat(mu.shape[2], axis=2)
    return EllipticalDraws(structure, mu, cov, others=others)
