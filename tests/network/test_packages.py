"""`allow_hosts: [packages]`."""

import base64
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from runbell.engines.protocol import Blocked
from runbell.run.confinement.packages import package_hosts, package_settings
from tests.network.indexes import index_files
from tests.support import missing_program, outcome, write

FETCHED = Path(__file__).parents[2] / ".tools"
SETTINGS = {
    ".config/pip/pip.conf": """
[global]
index_url = http://me:pip-login@pip.test/pip
trusted-host = pip.test
proxy = http://me:proxy-secret@proxy.test:1
""",
    ".config/uv/uv.toml": """
cache-dir = "/nowhere"
[[index]]
url = "http://uv.test/uv"
default = true
[pip]
publish-token = "uv-secret"
""",
    ".netrc": "machine uv.test login me password uv-login\nmachine mail.test login me password mail-secret\n",
    ".npmrc": """
; the company's
registry = "http://npm.test/npm/"
//npm.test/npm/:_authToken=${COMPANY_TOKEN}
//registry.npmjs.org/:_authToken=npm-secret
""",
    ".cargo/config.toml": """
source.crates-io.replace-with = "company"
registries.company.index = "sparse+http://cargo.test/cargo/"
""",
    ".cargo/credentials.toml": 'registry.token = "crates-secret"\nregistries.company.token = "cargo-login"\n',
    ".config/go/env": "GOPROXY=http://go.test/go,direct\nGOSUMDB=off\n",
}
PROJECT = {
    "package.json": '{"dependencies": {"tiny": "1.0.0"}}',
    "pyproject.toml": '[project]\nname = "a"\nversion = "1"\ndependencies = ["tiny"]\n',
    "Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\n[dependencies]\ntiny = "1"\n',
    "src/lib.rs": "",
    "go.mod": "module a\ngo 1.18\nrequire example.com/tiny v1.0.0\n",
}
INSTALL = f"""set -e
python -m pip -q install --disable-pip-version-check --target by-pip tiny; cat by-pip/tiny.py; echo
uv -q sync --python {sys._base_executable}; cat .venv/lib/*/site-packages/tiny.py; echo
npm install --silent; cat node_modules/tiny/index.js; echo
cargo -q fetch; cat "${{CARGO_HOME:-$HOME/.cargo}}"/registry/src/*/tiny-1.0.0/src/lib.rs; echo
go mod download; cat "$(go env GOMODCACHE)/example.com/tiny@v1.0.0/word"; echo
"""
PUBLIC = {"pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "index.crates.io", "static.crates.io"}
PUBLIC |= {"proxy.golang.org", "storage.googleapis.com", "sum.golang.org"}


def install_tools(user):
    user.install("bwrap", package="bubblewrap")
    user.install("node", "npm")
    (user.bin / "python").symlink_to(sys._base_executable)
    for name, fetched in (("uv", "bin/uv"), ("go", "go/bin/go"), ("rustc", "rust/bin/rustc")):
        if not (found := shutil.which(FETCHED / fetched) or shutil.which(name)):
            missing_program(name, ".ci/run")
        if name == "rustc":  # past rustup's launcher, which looks in the home
            found = Path(subprocess.check_output([found, "--print=sysroot"], text=True).strip(), "bin/rustc")
            (user.bin / "cargo").symlink_to(found.with_name("cargo"))
        (user.bin / name).symlink_to(found)


def saved(home, files, **variables):
    for name, text in files.items():
        write(home / name, text)
    # The last two keep this machine's own settings out, but for /etc/pip.conf.
    elsewhere = {"XDG_CONFIG_DIRS": str(home / "system"), "PATH": str(home / "bin")}
    write(home / "bin/node").chmod(0o755)
    write(home / "system/uv/uv.toml", "")
    return {"HOME": str(home), "GOROOT": str(home)} | elsewhere | variables


@pytest.mark.slow
def test_each_real_tool_installs_from_its_own_index_through_the_users_proxy(user, serve):
    install_tools(user)
    proxy = serve(index_files())
    proxy.logins = {"/npm/": "Bearer npm-login", "/cargo/files": "cargo-login"}
    for tool in ("pip", "uv"):
        proxy.logins[f"/{tool}/"] = f"Basic {base64.b64encode(f'me:{tool}-login'.encode()).decode()}"
    user.env |= {"HTTP_PROXY": f"127.0.0.1:{proxy.port}", "HTTPS_PROXY": f"127.0.0.1:{proxy.port}"}
    user("env", "set", "COMPANY_TOKEN", stdin="npm-login")
    for folder, files in ((user.user_home, SETTINGS), (user.project, PROJECT)):
        for name, text in files.items():
            write(folder / name, text)
    user.save("job", INSTALL, cwd=user.project, permissions="{preset: confined, allow_hosts: [packages]}")

    run = user.json("run", "job", "--wait", expect=None)

    assert outcome(run) == ("completed", None), run["error"]
    assert run["output"].split() == ["installed"] * 5
    assert run["denials"] == []


def test_only_logins_for_private_indexes_that_are_allowed_go_in(tmp_path):
    env = saved(tmp_path, SETTINGS, COMPANY_TOKEN="npm-login")
    allowed = [*package_hosts(env), "registry.npmjs.org", "mail.test", "proxy.test"]

    opened, closed = str(package_settings(env, allowed)), str(package_settings(env, []))

    for tool in ("pip", "uv", "npm", "cargo"):
        assert f"{tool}-login" in opened
        assert f"{tool}.test" in closed
    assert "-login" not in closed
    assert "secret" not in opened


@pytest.mark.parametrize("resave", [str, lambda text: "\ufeff" + text.lstrip().replace("\n", " \r\n")])
def test_the_indexes_that_are_set_replace_the_public_ones(tmp_path, resave):
    env = saved(tmp_path, {name: resave(text) for name, text in SETTINGS.items()})
    assert package_hosts(env) == [f"{tool}.test:80" for tool in ("pip", "uv", "npm", "cargo", "go")]


def test_with_no_settings_it_is_the_public_indexes(tmp_path):
    env = saved(tmp_path, {}, PIP_CONFIG_FILE="/dev/null")
    assert set(package_hosts(env)) == {f"{name}:443" for name in PUBLIC}


def test_variables_come_before_files_and_are_set_inside(tmp_path):
    variables = {
        "PIP_INDEX_URL": "https://a.test/simple",
        "PIP_EXTRA_INDEX_URL": "https://b.test http://localhost:3141",
        "UV_DEFAULT_INDEX": "https://c.test",
        "UV_INDEX": "torch=https://d.test",
        "UV_INDEX_TORCH_PASSWORD": "login",
        "NPM_CONFIG_REGISTRY": "https://e.test",
        "CARGO_REGISTRIES_COMPANY_INDEX": "sparse+https://f.test/",
        "GOPROXY": "g.test|https://h.test,off",
        "GOSUMDB": "sums+key https://i.test",
    }
    cached = {".cargo/registry/index/f.test-0123/config.json": '{"dl": "https://j.test/{crate}"}'}
    env = saved(tmp_path, SETTINGS | cached, UV_PUBLISH_TOKEN="secret", **variables)

    hosts = package_hosts(env)

    assert set(hosts) == {"localhost:3141", "uv.test:80", *(f"{letter}.test:443" for letter in "abcdefghij")}
    assert package_settings(env, hosts).env == variables


@pytest.mark.parametrize(
    ("tool", "files"),
    [
        ("pip", {".config/pip/pip.conf": '[global]\rindex-url = "https://a.test"\r'}),
        ("go", {".config/go/env": 'GOPROXY="https://a.test,direct"'}),
    ],
)
def test_an_index_that_the_tool_could_not_use_is_not_passed_over(tmp_path, tool, files):
    with pytest.raises(Blocked, match=f"{tool}'s settings has quotes"):
        package_hosts(saved(tmp_path, files))


def test_a_company_s_certificates_go_in_without_a_key(tmp_path):
    certificate = "-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----\n"
    files = {"ca.pem": f"-----BEGIN PRIVATE KEY-----\nkey\n{certificate}", ".npmrc": "cafile=~/ca.pem"}
    assert package_settings(saved(tmp_path, files), []).files[tmp_path / "ca.pem"] == certificate


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (".config/pip/pip.conf", "index-url = https://me:secret@a.test", "line 1"),
        (".cargo/config.toml", "\n[source", "end of document"),
        (".npmrc", "registry=https://a.test".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_broken_file_stops_only_a_run_that_needs_it(tmp_path, name, text, cause):
    env = saved(tmp_path, {name: text})
    with pytest.raises(Blocked, match=f"{name}.*{cause}") as blocked:
        package_hosts(env)
    assert "secret" not in str(blocked.value)
    assert tmp_path / name not in package_settings(env, []).files
