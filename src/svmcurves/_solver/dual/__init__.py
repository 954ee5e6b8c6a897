"""The fast path: the dual problem in single and then double precision."""
