"""Benchmarks. Run one from the repository's root, as `python -m tests.bench.NAME`."""

import json
import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"


def report(**fields):
    rounded = {k: float(f"{v:.5g}") if isinstance(v, float) else v for k, v in fields.items()}
    print(json.dumps(rounded), flush=True)
