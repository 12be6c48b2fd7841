"""The PyMC models and their sampler."""

try:
    import pytensor.link.numba.cache  # noqa: F401  # importing it creates the folder
except OSError as error:
    raise OSError(
        f"PyMC cannot create its folder for compiled models ({error}). Name one that you can "
        "write to, by setting the environment variable PYTENSOR_FLAGS=base_compiledir=FOLDER."
    ) from error
