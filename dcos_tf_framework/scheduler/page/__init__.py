"""The status page: its files, and what it is told of a job."""
