"""What users keep: model archives, the trial store, and atomic writes."""
