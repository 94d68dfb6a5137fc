"""The ways of recognising, apart from the records so that `--help` need not load NumPy."""

from enum import StrEnum


class Method(StrEnum):
    COMBINED = "combined"
    PAPER = "paper"
    MKNN = "mknn"
