"""Drafts of the gateway's rules and the catalogue's entries, for a person to review."""
