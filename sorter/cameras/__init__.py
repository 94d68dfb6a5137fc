"""Sources of timestamped RGB frames."""
