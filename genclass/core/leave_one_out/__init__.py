"""log f_k(x_i) from a fit without row i, by undoing its update. Start with `normal`."""
