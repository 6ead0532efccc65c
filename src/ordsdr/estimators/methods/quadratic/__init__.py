"""The subspace that quadratic discriminant analysis depends on."""
