"""An index for each package tool, with one small package that holds the word `installed`."""

import hashlib
import io
import json
import tarfile
import zipfile


def index_files():
    """By path, for one server that answers as pip.test, uv.test, npm.test, cargo.test and go.test."""
    return _python("pip") | _python("uv") | _npm() | _cargo() | _go()


def _python(tool):
    wheel, info = "tiny-1.0-py3-none-any.whl", "tiny-1.0.dist-info"
    contents = {
        "tiny.py": "installed",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    page = f'<!DOCTYPE html><a href="{wheel}">{wheel}</a>'.encode()
    return {f"/{tool}/tiny/": page, f"/{tool}/tiny/{wheel}": _zip(contents)}


def _npm():
    facts = {"name": "tiny", "version": "1.0.0"}
    version = facts | {"dist": {"tarball": "http://npm.test/npm/tiny.tgz"}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    archive = _tar({"package/package.json": json.dumps(facts), "package/index.js": "installed"})
    return {"/npm/tiny": json.dumps(listing).encode(), "/npm/tiny.tgz": archive}


def _cargo():
    manifest = '[package]\nname = "tiny"\nversion = "1.0.0"\n'
    crate = _tar({"tiny-1.0.0/Cargo.toml": manifest, "tiny-1.0.0/src/lib.rs": "installed"})
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
    return {
        "/cargo/config.json": b'{"dl": "http://cargo.test/cargo/files", "auth-required": true}',
        "/cargo/ti/ny/tiny": json.dumps(entry | {"cksum": hashlib.sha256(crate).hexdigest()}).encode(),
        "/cargo/files/tiny/1.0.0/download": crate,
    }


def _go():
    module, start = "module example.com/tiny\n", "/go/example.com/tiny/@v/v1.0.0"
    contents = {"example.com/tiny@v1.0.0/go.mod": module, "example.com/tiny@v1.0.0/word": "installed"}
    return {
        f"{start}.info": b'{"Version": "v1.0.0"}',
        f"{start}.mod": module.encode(),
        f"{start}.zip": _zip(contents),
    }


def _zip(contents):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in contents.items():
            archive.writestr(name, text)
    return data.getvalue()


def _tar(contents):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in contents.items():
            (entry := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return data.getvalue()
