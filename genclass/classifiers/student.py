"""Discriminant analysis that outliers do not sway."""

from dataclasses import replace
from numbers import Real

import numpy as np

from genclass.classifiers.parameters import StudentParameters
from genclass.classifiers.plug_in import check_ddof
from genclass.core.elliptical import Student
from genclass.core.plug_in.em import columns_in_use
from genclass.core.plug_in.student_em import fit_student, tempered
from genclass.core.rows import Rows
from genclass.core.rule import require_finite
from genclass.tables.labels import ClassPrior


class StudentDA(StudentParameters):
    """Multivariate t classes, x | k ~ t_ν(μ_k, Σ_k), fitted by EM.

    A row at squared distance δ from its class counts (ν + d) / (ν + δ) times in the estimates.

    Parameters
    ----------
    dof : float, optional
        ν, which the classes share. By default it is estimated, between 1 and 1,000. As it grows,
        the model tends to `LDA` or `QDA`.
    pooled : bool
        Whether the classes share one scale matrix.
    ddof : {1, 0}
        0 gives maximum likelihood; 1 multiplies that scale by n / (n − K) or n_k / (n_k − 1).
    class_prior, formula
        As in `LDA`.

    Examples
    --------
    >>> import genclass as gc
    >>> iris = gc.datasets.iris()
    >>> X, y = iris.drop(columns="Species"), iris["Species"]
    >>> X.iloc[0] = 999.0
    >>> gc.StudentDA().fit(X, y).means_[0].round(1)
    array([5. , 3.4, 1.5, 0.2])
    """

    densities_: Student

    def __init__(
        self,
        *,
        dof: float | None = None,
        pooled: bool = True,
        class_prior: ClassPrior = None,
        ddof: float = 1,
        formula: str | None = None,
    ) -> None:
        self.dof = dof
        self.pooled = pooled
        self.class_prior = class_prior
        self.ddof = ddof
        self.formula = formula

    def _check_parameters(self) -> None:
        check_ddof(self.ddof)
        if not (self.dof is None or (isinstance(self.dof, Real) and 0 < float(self.dof) < np.inf)):
            raise ValueError(f"dof must be None or a finite positive number, not {self.dof!r}.")
        if not isinstance(self.pooled, bool | np.bool_):
            raise ValueError(f"pooled must be True or False, not {self.pooled!r}.")

    def _fit_rows(self, rows: Rows) -> None:
        self._fit_class_prior(rows.class_count)
        require_finite(rows.X)
        rows = replace(rows, X=rows.X.astype(float, copy=False))
        self.columns_ = columns_in_use(tempered(rows), independent=True)
        rows = replace(rows, X=self.columns_.take(rows.X))
        with self._naming_errors(self.columns_):
            self.densities_ = fit_student(rows, bool(self.pooled), self.ddof, self.dof)

    def student(self) -> Student:
        self._require_fitted()
        return self.densities_
