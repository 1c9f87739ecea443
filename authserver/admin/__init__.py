"""Changes to users, accounts, clients and the catalogue, each with its audit event.

The CLI, the admin pages and the management API all call these functions, and each decides who may.
"""
