"""Kubeflow's TFJob as a second kind of input."""
