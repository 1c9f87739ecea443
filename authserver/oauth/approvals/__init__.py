"""A person's yes to one action, or to one scope for some minutes."""
