"""Backends place, launch, observe, stop and release tasks. They hold no policy."""
