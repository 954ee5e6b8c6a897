"""Kernel values in tiles, and products with them, for every kind of kernel."""
