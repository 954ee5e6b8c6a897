"""Independent answers and seeded problems, which the tests and the benchmarks share."""
