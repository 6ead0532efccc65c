"""What the estimators share: fitted state, ``transform`` and ``summary``."""
