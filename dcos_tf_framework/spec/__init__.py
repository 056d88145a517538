"""Options files in, a frozen JobSpec out."""
