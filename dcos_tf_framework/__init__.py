"""Distributed TensorFlow from one options file."""
