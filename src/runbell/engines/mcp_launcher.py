"""`python -I -S mcp_launcher.py FILE` becomes the local MCP server that FILE describes.

Each agent expands `$` and braces in a server's variables by rules of its own, which would garble a secret.
"""

import json
import os
import subprocess
import sys

if __name__ == "__main__":
    with open(sys.argv[1], "rb") as file:
        server = json.load(file)
    env = os.environ | server["env"]
    os.chdir(server["cwd"])
    if sys.platform == "win32":
        sys.exit(subprocess.call(server["argv"], env=env))
    os.execve(server["argv"][0], server["argv"], env)
