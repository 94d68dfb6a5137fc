"""Regions in frames to items on a belt."""
