"""The protocol, on Authlib: one module for each grant or endpoint."""
