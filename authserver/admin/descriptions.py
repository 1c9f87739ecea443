"""Records as `--json` and the management API show them. No secret or digest is among the fields."""

from collections.abc import Iterable

from typing_extensions import TypedDict

from authserver.store.accounts import Account, Membership
from authserver.store.clients import Client
from authserver.store.users import User


class AccountRecord(TypedDict):
    id: str
    title: str
    registered_apps_only: bool
    created_at: int


class UserRecord(TypedDict):
    id: str
    username: str
    name: str | None
    email: str | None
    roles: dict[str, str]
    disabled: bool
    created_at: int


class ClientRecord(TypedDict):
    client_id: str
    name: str
    origin: str
    public: bool
    grant_types: list[str]
    redirect_uris: list[str]
    required: list[str]
    optional: list[str]
    introspects: list[str]
    manages: bool
    disabled: bool
    created_at: int


def describe_account(account: Account) -> AccountRecord:
    return AccountRecord(
        id=account.name,
        title=account.title,
        registered_apps_only=account.registered_apps_only,
        created_at=account.created_at,
    )


def describe_user(user: User, memberships: Iterable[Membership]) -> UserRecord:
    return UserRecord(
        id=user.subject,
        username=user.username,
        name=user.name,
        email=user.email,
        roles={membership.account.name: membership.role for membership in memberships},
        disabled=user.disabled_at is not None,
        created_at=user.created_at,
    )


def describe_client(client: Client) -> ClientRecord:
    return ClientRecord(
        client_id=client.id,
        name=client.name,
        origin=client.origin.value,
        public=not client.confidential,
        grant_types=sorted(client.grant_types),
        redirect_uris=list(client.redirect_uris),
        required=sorted(client.required),
        optional=sorted(client.optional),
        introspects=sorted(client.introspects),
        manages=client.manages,
        disabled=client.disabled_at is not None,
        created_at=client.created_at,
    )
