# Sourced by the other scripts: makes .venv match uv.lock, fetching uv first if there is none.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
  for candidate in python3 python3.13 python3.12 python3.11 python; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$candidate" -c 'import sys; print(sys.executable)'
      return
    fi
  done
  echo "Runbell needs Python 3.11 or later on PATH." >&2
  return 1
}

sync_environment() {
  local python uv
  python=$(find_python)
  uv=$(command -v uv || echo "$root/.tools/bin/uv")
  if [ ! -x "$uv" ]; then
    echo "Fetching uv into .tools ..." >&2
    "$python" -m venv "$root/.tools"
    "$root/.tools/bin/python" -m pip install --quiet --disable-pip-version-check 'uv>=0.8'
  fi
  UV_PROJECT_ENVIRONMENT="$root/.venv" VIRTUAL_ENV= \
    "$uv" sync --quiet --project "$root" --python "$python" "$@"
}
