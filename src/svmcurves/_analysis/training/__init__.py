"""From rows that have their roles to a fitted model, and its score on rows that it has not seen."""
