"""Class covariances drawn toward a shared one, and that toward a diagonal."""
