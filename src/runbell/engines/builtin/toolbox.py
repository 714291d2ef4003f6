"""The built-in agent's tools, as the guard sees them. The names are Gemini Scribe's where it has the tool."""

from runbell.engines.guard.policy import Toolbox

DESTRUCTIVE = ("delete_file", "move_file")
# One tool, named for its provider.
SEARCH = ("google_search", "web_search")

TOOLBOX: Toolbox = {
    "read_file": ("read", ["path"]),
    "list_files": ("read", ["path"]),
    "find_files_by_name": ("read", ["path"]),
    "find_files_by_content": ("read", ["path"]),
    "recent_files": ("read", ["path"]),
    "activate_skill": ("harmless", ["name"]),
    "write_file": ("write", ["path"]),
    "append_content": ("write", ["path"]),
    "update_frontmatter": ("write", ["path"]),
    "create_folder": ("write", ["path"]),
    "delete_file": ("write", ["path"]),
    "move_file": ("write", ["path", "target"]),
    "fetch_url": ("network", ["url"]),
    "google_search": ("network", ["query"]),
    "web_search": ("network", ["query"]),
    "run_shell_command": ("command", ["command"]),
}
