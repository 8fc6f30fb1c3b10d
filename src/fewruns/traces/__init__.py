"""One time trace to a mean with its error, and when to stop."""
