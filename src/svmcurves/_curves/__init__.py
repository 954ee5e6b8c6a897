"""Learning curves: the theory and the simulations together."""
