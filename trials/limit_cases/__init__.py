"""The trial of each row of docs/reference/limits.md. `trials/limits.py` runs them."""
