"""The replica theory: one saddle-point solver for any spectrum and learner."""
