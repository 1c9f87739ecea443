"""Catalogues other than the sample one."""

from tests.support.site import API, CATALOGUE

WITH_APPROVALS = CATALOGUE.replace("[resources.api]\n", "[resources.api]\napprovals = true\n")
OPEN_TO_ANY_APP = CATALOGUE.replace("[resources.api]\n", "[resources.api]\nself_registered_clients = true\n")


def catalogue_of(reads=(), writes=(), category=lambda name: "General"):
    """Each write implies its read twin, which is added if it is missing."""
    twins = {write: write.replace("write", "read") for write in writes if write.endswith("write")}
    entries = [(name, "read", []) for name in dict.fromkeys([*reads, *twins.values()])]
    entries += [(name, "write", [twins[name]] if name in twins else []) for name in writes]
    return f"""
        resources.api = {{ uri = "{API}", title = "API", scopes = ["*"] }}
        roles.developer = {{ allow = ["*"] }}
    """ + "".join(
        f"""
        [scopes."{name}"]
        title = "Use {name}"
        description = "What {name} lets an app do."
        category = "{category(name)}"
        access = "{access}"
        implies = {implies}
        """
        for name, access, implies in entries
    )


def large_catalogue(scopes):
    """`user:read`, `account:read` and this many more, half of them writes, twenty to a category."""
    writes = [f"product{number:04}:write" for number in range(scopes // 2)]
    return catalogue_of(["user:read", "account:read"], writes, lambda name: f"Family {name[7:10]}")
