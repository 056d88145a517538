"""Tasks as pods. The scheduler that uses this runs in the cluster too."""
