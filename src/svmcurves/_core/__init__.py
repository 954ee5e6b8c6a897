"""What every layer shares: tasks, spectra, learners, argument checks and errors."""
