"""A kernel machine for long tables, whose cost grows in proportion to the rows. docs/fitting.md has the
method.
"""
