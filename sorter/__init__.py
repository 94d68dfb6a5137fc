"""A camera, a belt and a few gates, made into a sorting machine."""
