"""What is to be learned, and by which rule: `Task`, a file for each kind of task, and `Learner`."""
