"""What the commands do: submit, observe, copy and remove jobs."""
