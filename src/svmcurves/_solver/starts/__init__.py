"""Methods that bring a large problem of a special kind near its optimum sooner than SMO would."""
