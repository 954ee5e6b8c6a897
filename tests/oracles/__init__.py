"""Independent implementations that tests and benchmarks compare the package against."""
