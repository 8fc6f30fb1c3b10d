"""One batch job a run: what is asked of the queue, and the driver's side of the jobs."""
