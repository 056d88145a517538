"""Runs each task's wrapper on an Apache Mesos cluster."""
