"""The replica theory, which predicts a curve without training a student.

`choice` picks the `Predictor` of one theory: `gaussian`, `radial`, `mixture` or `table`. Each alternates a
step over the modes, which is its own, with the `example_step`, which all share. `doubts` judges the result.
"""
