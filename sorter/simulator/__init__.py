"""A simulated belt that shows frames, watches pins and knows where each item lands."""
