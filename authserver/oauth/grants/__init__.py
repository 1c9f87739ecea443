"""One module for each grant type."""
