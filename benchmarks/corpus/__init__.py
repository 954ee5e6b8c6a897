"""The tasks on which the forecast is fitted and scored. CONTRIBUTING.md describes them."""
