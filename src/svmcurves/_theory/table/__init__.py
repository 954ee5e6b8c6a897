"""The theory of a labelled table: each row is a node with its own label, and there is no teacher."""
