"""Wiring, processes and the watchdog."""
