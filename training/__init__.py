"""Draws belts and goods at random, and trains the item finder on them. No photo goes in."""
