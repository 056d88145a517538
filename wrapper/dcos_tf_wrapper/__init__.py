"""Supervises one task inside the user's image.

This package runs on Python 3.7 and later with the standard library alone. It also owns what the
scheduler shares with it: the messages, job archives and entry points.
"""
