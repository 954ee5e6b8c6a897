"""The students that simulations train."""
