# Sourced by the other scripts: installs the packages of requirements.lock into .venv.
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

# Runs uv in the checkout, fetching it first if there is none.
run_uv() {
  local python uv
  python=$(find_python)
  uv=$(type -P uv || echo "$root/.tools/bin/uv")
  if [ ! -x "$uv" ]; then
    echo "Fetching uv into .tools ..." >&2
    "$python" -m venv "$root/.tools"
    "$root/.tools/bin/python" -m pip install --quiet --disable-pip-version-check 'uv>=0.8'
  fi
  UV_PYTHON="$python" "$uv" --quiet --directory "$root" "$@"
}

# Installs what Runbell needs, and whatever more the arguments select.
# It fails if a package has no pin, or one that pyproject.toml does not allow.
install_runbell() {
  local wanted stamp="$root/.venv/.installed"
  wanted="$(cksum "$root/pyproject.toml" "$root/requirements.lock") $*"
  if [ -x "$root/.venv/bin/python" ] && [ "$wanted" = "$(cat "$stamp" 2>/dev/null)" ]; then
    return
  fi
  [ -x "$root/.venv/bin/python" ] || run_uv venv --clear .venv
  run_uv pip install --python .venv --require-hashes -r pyproject.toml -c requirements.lock "$@"
  run_uv pip install --python .venv --no-deps --editable .
  echo "$wanted" >"$stamp"
}

install_for_development() {
  install_runbell --all-extras --group dev
}
