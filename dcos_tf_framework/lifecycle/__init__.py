"""Every decision about a job: start, restart, verdict. No I/O and no clock."""
