"""The theory that keeps each example's length exact; see docs/theory.md."""
