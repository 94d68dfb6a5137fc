"""Learned features: a pretrained network's description of an item. They need the extra `learned`.

Importing this package, and asking `problem`, loads nothing heavy and downloads nothing.
"""

from sorter.recognition.learned.weights import MODEL, fetch, is_ready, problem

__all__ = ["MODEL", "fetch", "is_ready", "problem"]
