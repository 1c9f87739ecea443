"""Clients that register themselves, by a request or by a metadata document."""
