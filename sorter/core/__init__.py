"""Records, the clock and validated settings, shared by every other package."""
