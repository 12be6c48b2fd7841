"""The means and covariances of a fitted normal model, in either form."""

import numpy as np

from genclass.classifiers.base import GenerativeClassifier
from genclass.core.elliptical import Normal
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
