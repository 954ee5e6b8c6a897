"""A kernel machine for long tables, whose cost grows in proportion to the rows. docs/long-tables.md has the
method.
"""
