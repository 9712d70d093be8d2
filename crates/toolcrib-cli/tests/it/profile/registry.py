"""Serves the packages `first`, `second` and `third` to pip, npm, cargo and Go."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PAGES = {}
TIDY = """#!/usr/bin/env node
const fs = require('fs'), file = process.argv[2];
fs.writeFileSync(file, fs.readFileSync(file, 'utf8').replace(/ +/g, ' '));
"""


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = PAGES.get(self.path, b"")
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "text/html" if self.path.startswith("/simple") else "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return out.getvalue()


def tarred(top, files):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    return out.getvalue()


def publish(name, url):
    wheel, info = f"/files/{name}-1.0.0-py3-none-any.whl", f"{name}-1.0.0.dist-info"
    PAGES[wheel] = zipped(
        {
            f"{name}.py": f"def name(): return '{name}'",
            f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/RECORD": f"{name}.py,,\n{info}/METADATA,,\n{info}/WHEEL,,\n{info}/RECORD,,\n",
        }
    )
    PAGES[f"/simple/{name}/"] = f'<a href="{wheel}">{wheel[7:]}</a>'.encode()

    about = {"name": name, "version": "1.0.0", "bin": {f"tidy-{name}": "tidy.js"}}
    files = {"package.json": json.dumps(about), "index.js": f"exports.name = () => '{name}'", "tidy.js": TIDY}
    PAGES[f"/npm/{name}/-/{name}-1.0.0.tgz"] = package = tarred("package", files)
    integrity = "sha512-" + base64.b64encode(hashlib.sha512(package).digest()).decode()
    about["dist"] = {"tarball": f"{url}/npm/{name}/-/{name}-1.0.0.tgz", "integrity": integrity}
    listing = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": about}}
    PAGES[f"/npm/{name}"] = json.dumps({**listing, "time": {"1.0.0": "2020-01-01T00:00:00Z"}}).encode()

    files = {
        "Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": f'pub fn name() -> &\'static str {{ "{name}" }}',
    }
    PAGES[f"/crates/{name}/1.0.0/download"] = crate = tarred(f"{name}-1.0.0", files)
    entry = {"name": name, "vers": "1.0.0", "deps": [], "cksum": hashlib.sha256(crate).hexdigest(), "features": {}}
    PAGES[f"/cargo/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(entry).encode()
    PAGES["/cargo/config.json"] = json.dumps({"dl": f"{url}/crates"}).encode()

    module = f"example.test/{name}"
    files = {"go.mod": f"module {module}\n", "a.go": f'package {name}\nfunc Name() string {{ return "{name}" }}\n'}
    PAGES[f"/go/{module}/@v/list"] = b"v1.0.0\n"
    PAGES[f"/go/{module}/@v/v1.0.0.info"] = b'{"Version": "v1.0.0"}'
    PAGES[f"/go/{module}/@v/v1.0.0.mod"] = files["go.mod"].encode()
    PAGES[f"/go/{module}/@v/v1.0.0.zip"] = zipped({f"{module}@v1.0.0/{file}": text for file, text in files.items()})


# Not 127.0.0.1, for which programs would pass the proxy by.
server = ThreadingHTTPServer(("127.0.0.2", 0), Handler)
for name in ("first", "second", "third"):
    publish(name, f"http://127.0.0.2:{server.server_port}")
print(f"127.0.0.2:{server.server_port}", flush=True)
server.serve_forever()
