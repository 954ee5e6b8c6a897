"""The paper's theory, which takes the features to be Gaussian."""
