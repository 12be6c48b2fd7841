"""Saving and loading fitted classifiers, without pickle."""

from genclass.storage.netcdf import load, save

__all__ = ["load", "save"]
