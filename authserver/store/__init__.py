"""Tables, queries and transactions. The only place with SQL."""
