"""The management API, through which the operator's own backend changes users, accounts and clients."""
