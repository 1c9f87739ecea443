"""A deploy agent that checks its whole plan first, works with a task token, and resumes where it stopped.

    python agent.py --issuer URL --api URL deploy NAME worker.js
    python agent.py --issuer URL --api URL tools

The plan is fixed here. A model could choose among `available_tools` instead, and be held to the same limits.
"""

import hashlib
import json
import re
import time
from pathlib import Path
from typing import NamedTuple

import click
import httpx2

from authserver.client import Session, Unavailable, UserError, printable


class Tool(NamedTuple):
    scope: str
    method: str
    object: str


TOOLS = {
    "read_config": Tool("account:read", "GET", "config"),
    "upload_script": Tool("workers:write", "PUT", "workers/{name}"),
    "create_namespace": Tool("kv:write", "PUT", "kv/{name}"),
    "bind_route": Tool("routes:write", "PUT", "routes/{name}"),
}
RETRY_SECONDS = 2


class Stopped(UserError):
    pass


def available_tools(session):
    """What the agent can use right now, and whether a person must approve each use."""
    info = session.info()
    return {
        name: "allowed" if tool.scope in info.scopes else "asks first"
        for name, tool in TOOLS.items()
        if not info.missing(tool.scope, or_ask=True)
    }


def deploy(session, name, script, checkpoints, say=print, wait=time.sleep):
    # Another script, name or API is another deploy, with a checkpoint of its own.
    run = hashlib.sha256(json.dumps([session.key.resource, name, script]).encode()).hexdigest()[:12]
    checkpoint = checkpoints / f"{run}.json"
    done = json.loads(checkpoint.read_text()) if checkpoint.exists() else {}
    objects = {step: tool.object.format(name=name) for step, tool in TOOLS.items() if step not in done}
    if objects:
        scopes = [TOOLS[step].scope for step in objects]
        session.require(scopes, valid_for=600, or_ask=True)
        with (
            session.task(f"deploy-{run}", scopes=scopes, objects=objects.values()) as task,
            task.http() as api,
        ):
            for step, target in objects.items():
                body = arguments(step, name, script, done)
                done[step] = call(api, TOOLS[step].method, f"/{target}", body, say, wait)
                save(checkpoint, done)
                say(f"done: {step}")
    checkpoint.unlink()
    say(f"Deployed {name}.")


def arguments(step, name, script, done):
    match step:
        case "upload_script":
            return {"script": script}
        case "create_namespace":
            return {"title": name}
        case "bind_route":
            return {"pattern": f"{name}.{done['read_config']['zone']}/*", "script": name}
    return None


def call(api, method, path, body, say, wait):
    """An approval is bound to this task, so the agent waits for it here: a new run would be a new task."""
    shown = None
    while not (response := api.request(method, path, json=body)).is_success:
        refusal = response.json() if response.headers.get("Content-Type") == "application/json" else {}
        if refusal.get("error") != "approval_required":
            reason = printable(refusal.get("error_description", ""))
            raise Stopped(f"{method} {path} got {response.status_code}. {reason} Run again to resume.")
        if shown != refusal["approval_url"]:
            shown = refusal["approval_url"]
            say(f"{method} {path} needs approval: {printable(shown)}")
        wait(RETRY_SECONDS)
    return response.json()


def save(checkpoint, done):
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    draft = checkpoint.with_suffix(".draft")
    draft.write_text(json.dumps(done))
    draft.replace(checkpoint)


@click.group()
@click.option("--issuer", required=True, envvar="AUTHSERVER_ISSUER")
@click.option("--api", required=True, envvar="AUTHSERVER_RESOURCE")
@click.option("--client-id", default="deploy-agent", envvar="AUTHSERVER_CLIENT_ID")
@click.pass_context
def main(context, issuer, api, client_id):
    context.obj = context.with_resource(Session(issuer, client_id, api))


@main.command("tools")
@click.pass_obj
def tools_command(session):
    for name, state in available_tools(session).items():
        print(f"{name}: {state}")


@main.command("deploy")
@click.argument("name")
@click.argument("script", type=click.File(encoding="utf-8-sig"))
@click.pass_obj
def deploy_command(session, name, script):
    if not re.fullmatch(r"[a-z0-9-]{1,63}", name):
        raise click.BadParameter("use up to 63 lower-case letters, digits and dashes.", param_hint="NAME")
    try:
        text = script.read()
    except UnicodeDecodeError:
        raise click.BadParameter("save it as UTF-8.", param_hint="SCRIPT") from None
    deploy(session, name, text, Path(".deploy"), say=click.echo)


if __name__ == "__main__":
    try:
        main()
    except (UserError, Unavailable, httpx2.TransportError) as error:
        raise SystemExit(f"Error: {error}") from None
