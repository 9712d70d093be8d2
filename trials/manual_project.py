"""The project in which the manual's examples run, and what some pages take for granted besides."""

from __future__ import annotations

import json


def pdf(*pages: str) -> str:
    """A PDF with these content streams."""
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for content in pages:
        font = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]{font}/Contents {len(objects) + 2} 0 R>>")
        objects.append(f"<</Length {len(content)}>>\nstream\n{content}\nendstream")
    body, size = "%PDF-1.4\n", len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n"
    for number, text in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{text}\nendobj\n"
    return f"{body}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n"


SERVER = """\
from app.base import Base, retry, serve


class Server(Base):
    @retry(3)
    def run(self, port: int = 80) -> None:
        serve(port)


def main():
    Server().run()  # TODO: read the port from the environment
"""

FILES = {
    "README.md": "# Shop\n",
    ".gitignore": "__pycache__/\nnode_modules/\n.env\n",
    ".env": "PASSWORD=decoy\n",
    "app/server.py": SERVER,
    "app/settings.py": "retries = 3\n",
    "calc.py": "def add(a, b):\n    return a + b\n",
    "tests/test_calc.py": "from calc import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "orders.csv": "id;status;amount\n007;open;12.50\n008;paid;7.50\n",
    "report.pdf": pdf("BT /F 12 Tf 50 750 Td (Stock report) Tj ET", ""),
    "src/main.rs": "fn main() {\n    let n = 1;\n}\n\nfn parse() {} // TODO\n" + "// More.\n" * 30,
}

DATA = {
    "package.json": '{"scripts": {"test": "vitest run"}}',
    "compose.yaml": "services:\n  web:\n    image: nginx:1.27\n  db:\n    image: postgres:16\n",
    "Cargo.toml": '[dependencies]\nserde = "1"\ntokio = "1"\n',
}
DEV_SERVER = {"package.json": """{"scripts": {"dev": "echo Listening on 3001; cat"}}"""}
CELLS = [
    {"cell_type": "markdown", "source": "# Load the data"},
    {"cell_type": "code", "source": "rows = load()\nprint(len(rows))", "outputs": [{"text": "1200\n"}]},
    {"cell_type": "code", "source": "plot(rows)", "outputs": [{"data": {"image/png": ""}}]},
]
SKILL_RESOURCE = {".agents/skills/review/references/checklist.md": "- Are there tests?\n"}
PYTHON_FILES = {
    "app.py": "import os\n\nretries = 3\nold_name = os.sep\n\n\ndef main():\n    run(3)\n",
    "util.py": "",
    "build/a.o": "",
}

# More files, by page.
PAGE_FILES = {
    "docs/reference/behaviour/commands.md": DEV_SERVER,
    "docs/reference/behaviour/data.md": DATA,
    "docs/reference/behaviour/notebooks.md": {"sales.ipynb": json.dumps({"cells": CELLS})},
    "docs/recipes.md": {
        "../fix.patch": "--- a/app/settings.py\n+++ b/app/settings.py\n@@ -1 +1 @@\n-retries = 3\n+retries = 5\n"
    },
    "docs/reference/results.md": {"server.log": "".join(f"request {number}\n" for number in range(1, 201))},
    "docs/extending.md": SKILL_RESOURCE,
    "docs/reference/behaviour/toolchains.md": {"calc.py": "def add(a, b):\n    return a - b\n"},
    "docs/reference/authoring.md": {
        ".toolcrib/tools/notes.py": 'def write(title: str, text: str) -> str:\n    "Save a note."\n    return title\n',
        ".toolcrib/tools/tools.toml": "offer = []\n",
    },
    "docs/reference/code.md": {"src/server.py": SERVER, "bin/deploy": "def deploy\nend\n"},
    "docs/reference/commands.md": DEV_SERVER,
    "docs/reference/data.md": DATA,
    "docs/reference/edit.md": PYTHON_FILES,
    # An image goes by its content, and this kind can be written as text.
    "docs/reference/files.md": {"screenshot.png": "GIF89a\1\0\1\0\0\0\0,\0\0\0\0\1\0\1\0\x80\0\0\0\0\0\0\2\2D\1\0;"},
    "docs/reference/skills.md": {
        **SKILL_RESOURCE,
        ".agents/skills/review/SKILL.md": "---\nname: review\ndescription: Review a change.\n---\nRead the diff.\n",
    },
    "docs/reference/toolchain.md": {"tests/test_parser.py": "def test_empty_input():\n    pass\n", "src/a.py": ""},
}

PREPARATION = """
mkdir -p ~/reports ~/datasets ~/library ~/.cargo/registry
printf '[user]\nname = Reader\nemail = reader@example.com\n' > ~/.gitconfig
printf 'offline=true\nupdate-notifier=false\n' > ~/.npmrc
git init -q -b main; git add .; git commit -q -m Start
"""
CHANGES = "for n in $(seq 13); do toolcrib call write_file --exec path=note$n.txt content=$n; done"
HISTORY = """
git tag v1.0; git remote add origin ../origin; git update-ref refs/remotes/origin/main HEAD
git branch -q -u origin/main; touch old.rs; git add .; git commit -q -m 'Add a file'
git mv old.rs new.rs; mkdir notes; touch notes/a.md
"""

# More preparation, by page.
PAGE_PREPARATION = {
    "docs/reference/behaviour/git.md": HISTORY,
    # Installed in the project, so that npx downloads nothing.
    "docs/extending.md": """
        program=$(readlink -f "$(command -v mcp-server-filesystem)")
        mkdir -p node_modules/.bin node_modules/@modelcontextprotocol
        ln -s "$program" node_modules/.bin/mcp-server-filesystem
        ln -s "${program%/dist/*}" node_modules/@modelcontextprotocol/server-filesystem
    """,
    "docs/reference/authoring.md": """
        toolcrib call tool_publish message=Start --exec --set authored_tools=true
        echo 'offer = ["notes.py"]' > .toolcrib/tools/tools.toml
    """,
    "docs/reference/edit.md": CHANGES,
    "docs/reference/git.md": HISTORY,
}

# The programs that a page needs besides git, bash and Python. `mcp` stands for the packages in .ci/requirements.txt.
PAGE_PROGRAMS = {
    "docs/reference/behaviour/commands.md": ["npm", "bwrap"],
    "docs/forks.md": ["bwrap"],
    "docs/python-typescript.md": ["mcp", "node"],
    "docs/extending.md": ["npx", "mcp-server-filesystem"],
    "docs/recipes.md": ["mcp", "pytest", "jq", "bwrap"],
    "docs/reference/behaviour/toolchains.md": ["pytest"],
    "docs/reference/commands.md": ["npm"],
    "docs/reference/sandbox.md": ["ruby"],
    "docs/reference/toolchain.md": ["pytest", "ruff"],
}
