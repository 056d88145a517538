"""The loop that stores a job's state and performs its actions, and its HTTP API."""
