"""`Task`, and one file for each kind of task behind it."""
