"""The compiled solver: SMO in single precision, then an exact finish, for any `DualProblem`."""
