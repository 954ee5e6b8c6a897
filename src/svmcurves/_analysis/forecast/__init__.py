"""Forecasts of the test error at larger training sizes, from a labelled pilot. See docs/forecast.md."""
