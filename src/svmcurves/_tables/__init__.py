"""Users' tables: reading, preparation, and matching new rows to a model."""
