"""How the file names the parts of a fitted model.

Each record has a tag and a list of fields, which never change once released. The classes behind
them may be moved or renamed freely; so may a field, written here as ``stored:attribute``. A field
with a default may be added, since older files then get that default.
"""

import sys
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

from genclass.classifiers import catalogue
from genclass.core import (
    columns,
    elliptical,
    matrices,
    moments,
    structure,
    surface,
    tally,
    warp,
    warped,
)
from genclass.core.bayes import conjugate, convergence, earlier, elliptical_draws, lkj, priors
from genclass.core.latent import ellipsoids, posterior
from genclass.core.typicality import calibration
from genclass.families.centroids import anova, spike_and_slab
from genclass.families.known import densities as known
from genclass.families.known.estimator import BayesRule
from genclass.families.multilevel.cells import Cells
from genclass.families.multilevel.densities import GroupedDraws, GroupedNormal
from genclass.families.multilevel.parameters import Parameters
from genclass.families.multilevel.pilot import Prior
from genclass.families.naive import product, tallied
from genclass.families.naive.discrete import densities as discrete
from genclass.families.naive.discrete import draws as discrete_draws
from genclass.families.naive.discrete import posteriors as discrete_posteriors
from genclass.families.naive.kernel import densities as kernels
from genclass.families.naive.kernel import spline_fit, splines
from genclass.families.regularised import hierarchy
from genclass.imported.estimator import ImportedPosterior
from genclass.models.fit import Fit
from genclass.stack import blend as stacking
from genclass.stack.default_members import Learner
from genclass.stack.estimator import Stack
from genclass.stack.learners import network, radial, tilted, trees
from genclass.stepwise.estimator import Stepwise
from genclass.tables import covariates, formulas, schema, transforms


class Record(NamedTuple):
    cls: type
    fields: str

    @property
    def attributes(self) -> dict[str, str]:
        """By their stored names."""
        return {field.split(":")[0]: field.split(":")[-1] for field in self.fields.split()}


_MOMENTS = "structure count cells mean scatter squares tails"
_CONJUGATE = "structure mean mean_strength scale strength"

RECORDS = {
    # The table
    "schema": Record(schema.Schema, "features named levels numbered"),
    "design": Record(
        formulas.Design, "response variables factors widths schema products dummies unused"
    ),
    "transform": Record(transforms.Transform, "code columns state"),
    "columns": Record(columns.Columns, "kept centre loadings surface"),
    "surface": Record(surface.Surface, "columns centre unit normals"),
    # The fit
    "fit": Record(
        Fit,
        "densities columns moments chosen count unreduced calibration "
        "prior distribution posterior run",
    ),
    "run": Record(convergence.Convergence, "r_hat ess divergences seconds stats method error"),
    "calibration": Record(calibration.Calibration, "scores quantiles n_observed unknown"),
    "blend": Record(
        stacking.Blend,
        "shares temperatures weights temperature powers tail floor sharpness_sd shift_sd "
        "tail_of_draws",
    ),
    "structure": Record(structure.Structure, "pooled shape"),
    "moments": Record(moments.Moments, _MOMENTS),
    "moments.tallied": Record(tallied.TalliedMoments, f"{_MOMENTS} kinds tallies"),
    "anova": Record(anova.Anova, "cells mean within"),
    "warp": Record(warp.Warp, "columns anchor centre scale offset slope"),
    "tally": Record(tally.Tally, "values counts"),
    "matrix.diagonal": Record(matrices.Diagonal, "values"),
    "matrix.dense": Record(matrices.Dense, "values"),
    "matrix.low_rank": Record(matrices.LowRank, "base factor"),
    # Class densities
    "density.normal": Record(elliptical.Normal, "means matrices"),
    "density.student": Record(elliptical.Student, "means matrices dof spread"),
    "density.students": Record(elliptical.IndependentStudent, "means squared_scales dof"),
    "density.categorical": Record(discrete.Categorical, "tables"),
    "density.poisson": Record(discrete.Poisson, "rates"),
    "density.negative_binomial": Record(discrete.NegativeBinomial, "events exposure"),
    "density.kernels": Record(kernels.KernelDensities, "tallies bandwidths"),
    "density.log_splines": Record(splines.LogSplines, "nodes heights tail"),
    "density.product": Record(product.ProductDensities, "kinds parts"),
    "density.warped": Record(warped.WarpedDensities, "inner warp"),
    "density.mixture": Record(ellipsoids.NormalMixture, "subclasses means matrices weights"),
    "density.known": Record(known.Known, "factors columns"),
    "density.known.factor": Record(known.Distribution, "distribution width is_joint"),
    "density.tilted": Record(
        tilted.Tilted, "scorer factors columns classes mean spread log_shares far"
    ),
    "density.tilted.factors": Record(tilted.Factors, "loadings noise n_completions"),
    "scorer.trees": Record(trees.Trees, "features thresholds values"),
    "scorer.network": Record(network.Network, "hidden bias output"),
    "scorer.radial": Record(radial.Radial, "centres weights rate"),
    # Priors as users state them
    "prior.conjugate": Record(
        priors.ConjugatePrior, "mean mean_strength covariance covariance_strength concentration"
    ),
    "prior.reference": Record(priors.ReferencePrior, ""),
    "prior.lkj": Record(lkj.LKJPrior, "eta mean mean_sd scale scale_shape concentration"),
    "prior.earlier": Record(earlier.Earlier, f"{_CONJUGATE} concentration labels features columns"),
    # Distributions of the parameters
    "normal_inverse_wishart": Record(conjugate.NormalInverseWishart, _CONJUGATE),
    "lkj": Record(lkj.LKJ, "eta mean mean_sd scale scale_shape"),
    "covariates": Record(covariates.Covariates, "schema origin"),
    "multilevel.cells": Record(Cells, "group code count mean"),
    "multilevel.prior": Record(Prior, "centres strengths mean mean_strengths typical_count"),
    "multilevel.parameters": Record(Parameters, "theta components cells is_nested unlabelled"),
    "multilevel.normal": Record(GroupedNormal, "means matrices source"),
    "multilevel.draws": Record(GroupedDraws, "source group replicates"),
    "hierarchy": Record(
        hierarchy.Hierarchy, "mean mean_strength target median_strength least_strengths"
    ),
    "dirichlet": Record(discrete_posteriors.Dirichlet, "concentrations"),
    "gamma": Record(discrete_posteriors.Gamma, "events exposure"),
    "splines": Record(spline_fit.SplinePrior, "normal roughness rounding origin unit z"),
    "product": Record(product.ProductPosterior, "kinds parts"),
    "warped": Record(warped.WarpedPosterior, "inner warp"),
    "spike_and_slab": Record(spike_and_slab.SpikeAndSlab, "table share width"),
    "conjugate_mixture": Record(
        posterior.ConjugateMixture,
        "structure subclasses mean mean_strength scale strength "
        "weight_counts class_counts dof others",
    ),
    "draws.elliptical": Record(
        elliptical_draws.EllipticalDraws,
        "structure means covariances dof others tied subclasses weights",
    ),
    "draws.categorical": Record(discrete_draws.CategoricalDraws, "log_tables"),
    "draws.poisson": Record(discrete_draws.PoissonDraws, "rates"),
    "draws.splines": Record(splines.SplineDraws, "origin unit z coefficients roughness knee tail"),
}


def classifiers() -> dict[str, type]:
    """By their public names, and a stack's internal members by a tag."""
    public = (
        *(catalogue.classifiers() | catalogue.COUNTS.forms).values(),
        BayesRule,
        ImportedPosterior,
        Stack,
        Stepwise,
    )
    return {cls.__name__: cls for cls in public} | {"stack.learner": Learner}


def records() -> dict[str, Record]:
    """`RECORDS`, and by their names the frozen dataclasses that a classifier's own file defines."""
    own: list[Any] = [
        value
        for module in {cls.__module__ for cls in catalogue.classifiers().values()}
        for value in vars(sys.modules[module]).values()
        if isinstance(value, type) and value.__module__ == module and is_dataclass(value)
    ]
    return {
        cls.__name__: Record(cls, " ".join(field.name for field in fields(cls) if field.init))
        for cls in own
        if cls.__dataclass_params__.frozen
    } | RECORDS
