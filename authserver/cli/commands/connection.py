import click

from authserver.admin import connections as admin
from authserver.admin.access_descriptions import describe_task
from authserver.admin.accounts import find_account
from authserver.admin.clients import find_client
from authserver.admin.descriptions import describe_connection
from authserver.admin.scope_lists import read_scope_list
from authserver.admin.sweeps import sweep
from authserver.admin.users import find_user
from authserver.cli.operator import account_option, with_server
from authserver.cli.output import cell, json_option, print_record, print_table
from authserver.errors import NotFound
from authserver.server import Server
from authserver.store import connection_lists, connections
from authserver.store.audit import OPERATOR
from authserver.store.paging import every
from authserver.store.selections import Selection

command = click.Group("connection", help="Logins of apps and services: list, trim and revoke them.")

_REASON = "The operator revoked it"


@command.command("list")
@account_option
@click.option("--user", help="Only this user's, in every account unless --account is given.")
@click.option("--client", metavar="CLIENT_ID", help="Only this client's.")
@json_option
@with_server()
def list_(server: Server, account: str | None, user: str | None, client: str | None, as_json: bool) -> None:
    """List the live connections, newest first."""
    with server.db.read() as tx:
        account_id = find_account(tx, account).id if account or not user else None
        user_id = find_user(tx, user).id if user else None
        client_id = find_client(tx, client).id if client else None
        found = every(
            lambda after: connection_lists.live(
                tx, account_id=account_id, user_id=user_id, client_id=client_id, after=after, limit=1000
            )
        )
        records = [describe_connection(it) for it in found]
    print_table(
        records, ("grant_id", "username", "account", "client_id", "ip", "created_at", "last_used_at"), as_json
    )


@command.command()
@click.argument("connection_id")
@json_option
@with_server()
def show(server: Server, connection_id: str, as_json: bool) -> None:
    """Show a connection, what it can do now, and its running tasks."""
    with server.db.read() as tx:
        found = admin.find_connection(tx, connection_id)
        effective = admin.effective_now(tx, server.catalogues.current(tx), found.connection)
        record = {**describe_connection(found), "allowed_now": sorted(effective.allowed)}
        live = found.connection.is_live(tx.now)
        running = connection_lists.tasks(tx, found.connection.id, limit=1000) if live else []
    tasks = [describe_task(token) for token in running]
    print_record(record | ({"live": live, "tasks": tasks} if as_json else {"live": cell(live)}), as_json)
    if tasks and not as_json:
        click.echo()
        print_table(tasks, ("task", "task_id", "expires_at", "scope"))


@command.command()
@click.argument("connection_id")
@click.argument("scopes", nargs=-1, required=True)
@with_server()
def trim(server: Server, connection_id: str, scopes: tuple[str, ...]) -> None:
    """Remove scopes from a connection, with those that imply them."""
    with server.db.write() as tx:
        catalogue, connection = (
            server.catalogues.current(tx),
            admin.find_connection(tx, connection_id).connection,
        )
        removed = admin.remove_scopes(
            tx, catalogue, OPERATOR, connection, read_scope_list(catalogue, " ".join(scopes))
        )
    click.echo(f"Removed {cell(removed)}." if removed else "Nothing was removed: they were already declined.")


@command.command()
@click.argument("connection_id", required=False)
@click.option("--task", metavar="TASK", help="End only this task of the connection.")
@click.option("--account", help="With --user or --client: only in this account.")
@click.option("--user", help="End all of this user's.")
@click.option("--client", metavar="CLIENT_ID", help="End all of this client's.")
@with_server()
def revoke(
    server: Server,
    connection_id: str | None,
    task: str | None,
    account: str | None,
    user: str | None,
    client: str | None,
) -> None:
    """End one connection, or all that match."""
    if bool(connection_id) == bool(user or client) or (account if connection_id else task is not None):
        raise click.UsageError("Give a connection's id, or else --user, --client or both.")
    # An unset shell variable must not widen what is revoked.
    if "" in (task, account, user, client):
        raise click.UsageError("An option is empty.")
    with server.db.read() as tx:
        connection = admin.find_connection(tx, connection_id).connection if connection_id else None
        which = {"id": connection.id} if connection else {}
        for name, typed, find in (
            ("account_id", account, find_account),
            ("user_id", user, find_user),
            ("client_id", client, find_client),
        ):
            if typed:
                which[name] = find(tx, typed).id
    if connection and task:
        with server.db.write() as tx:
            if not admin.revoke_task(tx, OPERATOR, connection, task):
                raise NotFound(f"The connection has no running task {task!r}. See `connection show`.")
        click.echo("Ended the task.")
        return
    ended = 0
    if client and not user:
        everyones = Selection(which.get("account_id"), which["client_id"])
        ended = sweep(server.db, OPERATOR, _REASON, everyones, leave_last=True)
    with server.db.write() as tx:
        ended += len(connections.end(tx, OPERATOR, _REASON, **which))
    click.echo(f"Connections ended: {ended:,}.")
