"""Pages list scopes in the catalogue's order, which is the operator's."""

from authserver.permissions.catalogue import Catalogue, Scope
from authserver.permissions.levels import Scopes


def scopes_in(catalogue: Catalogue, names: Scopes) -> list[Scope]:
    return [scope for name, scope in catalogue.scopes.items() if name in names] if names else []
