"""The paper: its settings, its figures, and the numbers that it states."""
