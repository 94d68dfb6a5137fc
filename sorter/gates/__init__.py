"""Pulses and pins."""
