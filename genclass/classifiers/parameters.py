"""The means and covariances of a fitted normal or Student model, in either form."""

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.elliptical import Normal, Student
from genclass.core.rows import Array


class NormalParameters(GenerativeClassifier):
    """
    Attributes
    ----------
    means_ : array of shape (K, d)
        The class means: estimates, or posterior means.
    covariance_ : array of shape (d, d) if the classes share it, else (K, d, d)
        Built when asked for, since on wide data the model holds no such matrix.
    variances_ : array of shape (d,) or (K, d)
        Its diagonal.
    """

    def normal(self) -> Normal:
        """Normal densities at `means_` and `covariance_`, on the columns in use."""
        raise NotImplementedError

    @property
    def means_(self) -> Array:
        return self.columns_.restore(self.normal().means)

    @property
    def covariance_(self) -> Array:
        normal = self.normal()
        matrices = np.array([matrix.dense() for matrix in normal.matrices])
        return self.columns_.restore_covariance(matrices[0] if normal.pooled else matrices)

    @property
    def variances_(self) -> Array:
        if self.columns_.loadings is not None:
            return self.covariance_.diagonal(axis1=-2, axis2=-1)
        normal = self.normal()
        variances = np.array([matrix.diagonal for matrix in normal.matrices])
        return self.columns_.pad(variances[0] if normal.pooled else variances)

    def __dir__(self) -> list[str]:
        # The notebook repr evaluates every attribute that it can list.
        wide = len(getattr(self, "features_", ())) > 100
        return [name for name in super().__dir__() if not (wide and name == "covariance_")]


class StudentParameters(NormalParameters):
    """
    Attributes
    ----------
    dof_ : float
        The degrees of freedom ν.
    scale_ : array of shape (d, d) if the classes share it, else (K, d, d)
        The scale matrix. `covariance_` is ν / (ν − 2) times this, and infinite if ν ≤ 2.
    """

    def student(self) -> Student:
        """The t densities at the estimates or posterior means, on the columns in use."""
        raise NotImplementedError

    def normal(self) -> Normal:
        """Normal densities with the same contours: their covariance is `scale_`."""
        student = self.student()
        return Normal(student.means, student.matrices)

    @property
    def dof_(self) -> float:
        return float(self.student().dof[0])

    @property
    def scale_(self) -> Array:
        return super().covariance_

    @property
    def covariance_(self) -> Array:
        scale = self.scale_
        if self.dof_ > 2:
            return scale * (self.dof_ / (self.dof_ - 2))
        return np.where(scale == 0, 0, np.copysign(np.inf, scale))

    @property
    def variances_(self) -> Array:
        return self.covariance_.diagonal(axis1=-2, axis2=-1)
