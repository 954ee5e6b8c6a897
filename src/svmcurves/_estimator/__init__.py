"""The scikit-learn classifier, its preparation of tables, and its model files."""
