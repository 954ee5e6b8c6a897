"""Speed, memory and accuracy, measured against peers in the same run. See docs/benchmarks.md."""
