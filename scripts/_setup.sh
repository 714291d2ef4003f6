# Sourced by the other scripts.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
  for candidate in python3 python3.13 python3.12 python3.11 python; do
    "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11) or print(sys.executable))' 2>/dev/null && return
  done
  echo "Runbell needs Python 3.11 or later on PATH." >&2
  return 1
}
python=$(find_python)

run_uv() {
  "$python" "$root/scripts/install.py" uv "$@"
}

install_for_development() {
  "$python" "$root/scripts/install.py" --all-extras --group dev
}
