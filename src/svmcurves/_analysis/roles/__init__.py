"""What each column is for, and which rows are related. docs/fitting.md gives the rules."""
