"""Small problems with an intercept, such as the pairs of many classes, solved without returning to Python."""
