"""The parts of speed.py: recordings to time, the timed calls, and the processes that run them."""
