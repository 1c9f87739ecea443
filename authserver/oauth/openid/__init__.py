"""The OpenID provider: ID tokens, their keys, and claims about the user."""
