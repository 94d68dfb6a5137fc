"""Classifying, rejecting and ranking feature vectors."""
