"""The path for problems whose kernel sums cancel: a graded basis in 32 digits, then an interior point."""
