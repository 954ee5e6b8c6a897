"""The one SVM solver. Start reading at `solve.py`; docs/solver.md explains the method."""
