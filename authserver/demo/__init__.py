"""`authserver demo`: the real server, a sample API, and a CLI that logs in to them."""
