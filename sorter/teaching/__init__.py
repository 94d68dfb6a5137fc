"""Recipes and lessons."""
