"""Each module here is found at start-up. It has a `blueprint`, and may have a `navigation` entry."""
