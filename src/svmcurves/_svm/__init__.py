"""Estimators on numeric rows, and their tuning."""
