"""What connections and tasks used, and what they were refused."""
