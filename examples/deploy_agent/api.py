"""The API that the agent deploys to. It keeps everything in memory.

    GUARD_ISSUER=... GUARD_RESOURCE=http://127.0.0.1:5000 GUARD_CLIENT_ID=api GUARD_CLIENT_SECRET=... \\
        flask --app api run
"""

from flask import Flask, request

from authserver.guard.flask import current_caller, needs, protect


def create_app(**guard_settings):
    app = Flask(__name__)
    protect(app, **guard_settings)
    changes = app.config["CHANGES"] = []

    def apply():
        caller = current_caller()
        change = {"path": request.path, "body": request.get_json(), "task": caller.task_id}
        changes.append(change | {"approver": caller.approver})
        return change

    @app.get("/config")
    @needs("account:read", object="config")
    def read_config():
        return {"zone": "example.com"}

    @app.put("/workers/<name>")
    @needs("workers:write", object="workers/{name}")
    def upload_script(name):
        return apply()

    @app.put("/kv/<name>")
    @needs("kv:write", object="kv/{name}")
    def create_namespace(name):
        return apply()

    @app.put("/routes/<name>")
    @needs("routes:write", object="routes/{name}")
    def bind_route(name):
        return apply()

    return app
