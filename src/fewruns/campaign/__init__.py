"""Points to runs: models, their supervision, and the store that keeps what they found."""
