"""One frame in, decisions and pulses out. No threads, no sleeps, the clock passed in."""
