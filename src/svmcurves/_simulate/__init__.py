"""Trained students on sampled data. Nothing here may use the theory."""
