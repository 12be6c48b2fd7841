"""The former name of `priors.function.log_density`."""

from genclass.mcmc.priors.function import log_density

custom_log_prior = log_density
