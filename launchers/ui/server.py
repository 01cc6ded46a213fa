"""MLflow's application behind the guard, in one process that listens on one socket.

`mlflow server` is not used: it takes no middleware, and a guard in front of it would leave its own port open.

Arguments: the descriptor of the listening socket, the database's address, and the artifacts' address.
The token is the first line of standard input, since every user can read a command line.
"""

import logging
import os
import socket
import sys
import threading
from pathlib import Path

import waitress  # MLflow checks Host headers only if it finds a web server imported before it.

from launchers.ui.guard import Guard

# MLflow keeps two choices in the browser. Left to itself, it opens its assistant, which is not served, over the table,
# and it leads from a run's page to its tools for chat bots, whatever the experiment's kind.
_DEFAULTS = """<script>
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
</script>"""


def serve(listener: socket.socket, database: str, artifacts: str, token: str) -> None:
    """Prints a line once it is ready, and returns when standard input closes."""
    from mlflow.server import ARTIFACT_ROOT_ENV_VAR, BACKEND_STORE_URI_ENV_VAR, app, handlers

    # This is how `mlflow server` configures its workers.
    os.environ.update({BACKEND_STORE_URI_ENV_VAR: database, ARTIFACT_ROOT_ENV_VAR: artifacts})
    # Now, so that a database which cannot be opened stops the command instead of breaking each page.
    handlers.initialize_backend_stores(database, database, artifacts)
    front_page = Path(app.static_folder, "index.html").read_text(encoding="utf-8")
    app.view_functions["serve"] = lambda: front_page.replace("</head>", f"{_DEFAULTS}</head>", 1)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request waits for a thread
    server = waitress.create_server(Guard(app, token), sockets=[listener])
    threading.Thread(target=server.run, daemon=True).start()
    print("ready", flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads further lines, and a full pipe would block
    # The pipe closes however `wsd ui` ends, so no server is left behind on a login node.
    sys.stdin.read()


if __name__ == "__main__":
    descriptor, database, artifacts = sys.argv[1:]
    serve(socket.socket(fileno=int(descriptor)), database, artifacts, token=input())
