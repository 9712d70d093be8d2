#!/usr/bin/env python3
"""Forks in the pods of a real cluster: `scripts/cluster.sh with python3 trials/pods.py [--short] [CASE…]`."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pod_support import BARE, WORK, Project, eventually, expect, project
from support import BINARY, PATIENCE, REPOSITORY, options, reply, require

KEY = "-----BEGIN EC PRIVATE KEY-----\nDECOY-KEY\n-----END EC PRIVATE KEY-----\n"


def many_at_once(short: bool) -> None:
    """Each fork's command waits for a file that is only written once all of them are running."""
    names = [f"agent-{number}" for number in range(3 if short else 8)]
    shared = "".join(f"{name}: to do\n\n\n" for name in names)
    with project({"shared.txt": shared}) as here, ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(here.fork, names))
        servers = [here.serve(name) for name in names]
        work = "sed -i 's/{0}: to do/{0}: done/' shared.txt; pwd > {0}.txt; until [ -e go ]; do sleep 0.1; done; rm go"
        calls = [
            server.send("shell", command=work.format(name))[1] for name, server in zip(names, servers, strict=True)
        ]
        for name, server in zip(names, servers, strict=True):
            eventually(f"{name} runs", lambda: server.call("read_file", path=f"{name}.txt").code is None)  # noqa: B023

        require(not any(call.done() for call in calls), "the commands did not run at once")
        require(here.run("fork", "list").count("in use") == len(names), "not all are in use")
        for server, call in zip(servers, calls, strict=True):
            with server:
                server.ok("write_file", path="go", content="")
                expect(reply(call).text, "exit code 0")

        for name in names:
            here.run("fork", "merge", name)
            require(here.path(f"{name}.txt").read_text() == f"{here.workspace.root}\n", "the path differs")
        require(here.path("shared.txt").read_text() == shared.replace("to do", "done"), "work is missing")
        list(pool.map(lambda name: here.run("fork", "drop", name), names))


def safe_defaults(_: bool) -> None:
    files = {
        "app.py": "print('hello')\n",
        ".env": "TOKEN=DECOY-ENV\n",
        "deploy/key": KEY,
        ".npmrc": "fund=false\n//registry.example.com/:_authToken=DECOY-LOGIN\n",
        "node_modules/left/index.js": "DECOY-DEPENDENCY\n",
        ".gitignore": "node_modules\n",
    }
    with project(files) as here:
        here.git("init", "-q")
        here.git("config", "user.name", "Trial")
        here.git("config", "user.email", "trial@example.com")
        here.git("add", "-A")
        here.git("commit", "-qm", "start")
        expect(here.fork("safe", image=WORK), "ends in 12 hours", ".env", "node_modules", ".npmrc, deploy/key")

        (pod,) = here.pods()
        require(pod["spec"]["activeDeadlineSeconds"] == 12 * 3600, "it has no deadline")
        require(pod["metadata"]["labels"]["toolcrib/fork"] == "safe", "it has no label")
        here.in_pod(f"! ls /var/run/secrets && ! grep -r DECOY- {here.workspace.root} /.toolcrib/state /.toolcrib/home")
        expect(here.shell("safe", "cat .npmrc; python3 app.py"), "fund=false", "hello")

        # The pod's own user can read this file and reach this server. A confined command must not.
        here.in_pod(
            "mkdir /tmp/www; echo DECOY-FILE | tee /.toolcrib/decoy > /tmp/www/a; httpd -p 127.0.0.1:8123 -h /tmp/www"
        )
        probes = ["cat /.toolcrib/decoy", "wget -Y off -qO- http://127.0.0.1:8123/a", "touch .git/hooks/probe"]
        for probe in probes:
            here.shell("safe", f"! {probe}")
            here.in_pod(f"cd {here.workspace.root}; {probe}; code=$?; rm -f .git/hooks/probe; exit $code")

        # What was not sent must not be committed as deleted, nor be lost in the merge.
        here.shell("safe", "echo '# more' >> app.py; git commit -qam 'in the pod'")
        expect(here.run("fork", "merge", "safe"), "changed 1 file: app.py", "fork/safe")
        expect(here.git("show", "--stat", "--format=%an", "fork/safe"), "Trial", "1 file changed")
        require(all(here.path(name).read_text().startswith(text) for name, text in files.items()), "a file was harmed")

        here.write({"deploy/second": KEY, ".env": "TOKEN=DECOY-NEW\n", "app.py": "print('parent')\n"})
        expect(here.run("fork", "update", "safe"), "changed 1 file: app.py", "Left out deploy/second")
        here.in_pod(f"! grep -r DECOY- {here.workspace.root}")
        expect(here.run("wrap", "--fork=safe", "--", "sh", "-c", "python3 app.py > out; exit 3", code=3), "--fork safe")
        expect(here.run("fork", "drop", "safe", code=1), "not merged: out")
        here.run("fork", "drop", "safe", "--force")


def pods_that_end(short: bool) -> None:
    with project({"old.txt": "old\n", "doomed/a.txt": "a\n"}) as here:
        here.fork("work")
        with here.serve("work") as server:
            server.ok("shell", command="echo one > one.txt; rm -r doomed; mkdir node_modules; ln -s one.txt link")
            server.ok("edit_file", path="old.txt", old_string="old", new_string="edited")

            here.kubectl("delete", "pod", here.pod())
            said = server.ok("shell", command="cat link old.txt; ls")
            expect(said, "one\nedited\nlink\nold.txt\none.txt\n", "was deleted", "new pod", "installing again")
            require("new pod" not in server.ok("shell", command="echo two > two.txt"), "it is said twice")

            _, interrupted = server.send("shell", command="echo half > half.txt; sleep 100")
            eventually("the command runs", lambda: server.call("read_file", path="half.txt").code is None)
            here.kubectl("delete", "pod", here.pod())
            lost = reply(interrupted)
            require(lost.code == "io_error", f"the interrupted call gave {lost}")
            expect(lost.text, "was deleted", "during this call", "finished calls is safe")
            expect(server.ok("read_file", path="two.txt"), "two", "new pod")

            # The history has come along too.
            server.ok("undo", id="chg_2")
            expect(server.ok("read_file", path="old.txt"), "old")

        for end in [replace_by_empty] if short else [replace_by_empty, evict]:
            expect(here.shell("work", "cat one.txt two.txt"), "one\ntwo")
            loss = end(here)
            expect(here.shell("work", "cat one.txt two.txt"), "one\ntwo", loss, "new pod")

        # No cluster can be reached with this PATH.
        expect(here.run("fork", "diff", "work", PATH="/nowhere"), "+two")
        expect(here.run("fork", "merge", "work", PATH="/nowhere"), "4 files")
        require(
            sorted(os.listdir(here.workspace.root)) == ["link", "old.txt", "one.txt", "two.txt"], "the merge is wrong"
        )
        expect(here.run("fork", "drop", "work", code=1, PATH="/nowhere"), "needs `kubectl`", "--force")
        here.run("fork", "drop", "work")


def replace_by_empty(here: Project) -> str:
    (pod,) = here.pods()
    here.kubectl("replace", "--force", "-f-", given=pod)
    here.kubectl("wait", "--for=condition=Ready", f"pod/{here.pod()}")
    return "was replaced by an empty one"


def evict(here: Project) -> str:
    name = here.pod()
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    here.kubectl("create", f"--raw=/api/v1/namespaces/{here.namespace}/pods/{name}/eviction", "-f-", given=eviction)
    eventually("the pod is gone", lambda: not here.pods())
    return "evicted"


def clear_errors(_: bool) -> None:
    with project({"a.txt": "a\n"}) as here:

        def refused(*flags: str, image: str = BARE, **variables: str) -> str:
            said = here.fork("failed", *flags, image=image, code=1, **variables)
            require(not here.pods() and "No forks" in here.run("fork", "list"), f"something is left after:\n{said}")
            return said

        expect(refused(image="Not An Image"), "cannot pull the image")
        never_pull = here.workspace.base / "template.yaml"
        never_pull.write_text("spec:\n  containers:\n  - name: toolcrib\n    imagePullPolicy: Never\n")
        expect(refused(f"--set=pod.template={never_pull}", image="localhost/absent:1"), "cannot pull", "absent")
        expect(refused("--set=pod.requests.cpu=999", "--set=pod.schedule_timeout=1"), "scheduled", "Insufficient cpu")
        expect(refused("--context=absent"), "absent", "pod.context")

        for_arm = here.workspace.base / "toolcrib-arm"
        for_arm.write_bytes(b"\x7fELF".ljust(18, b"\0") + (183).to_bytes(2, "little"))
        expect(refused(f"--set=pod.binary={for_arm}"), "the pod is x86_64", "aarch64", "`pod.binary`")

        here.kubectl("create", "serviceaccount", "nobody")
        login = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
        login["users"][0]["user"]["token"] = here.kubectl("create", "token", "nobody").strip()
        without_rights = here.workspace.base / "kubeconfig"
        without_rights.write_text(json.dumps(login))
        expect(refused(KUBECONFIG=str(without_rights)), "cannot use pods", "rights")

        starting = here.start("fork", "new", "stopped", "--pod", BARE, "--namespace", here.namespace)
        eventually("the pod is asked for", here.pods)
        starting.send_signal(signal.SIGINT)
        expect(starting.communicate(timeout=PATIENCE)[0], "cancelled")

        here.kubectl("create", "quota", "none", "--hard=pods=0")
        eventually("the quota counts", lambda: "used" in here.kubectl("get", "quota", "--output=json"))
        expect(refused(), "exceeded quota", "Drop a fork")


def operators_choices(_: bool) -> None:
    """A template, resources, files that are sent after all, a short deadline, and the Python package."""
    with project({".env": "TOKEN=made-up\n", "node_modules/a/index.js": "sent\n"}) as here:
        template = here.workspace.base / "template.yaml"
        template.write_text("metadata:\n  labels: {team: tools}\nspec:\n  securityContext: {runAsUser: 2000}\n")
        settings = {"template": str(template), "send": [".env", "node_modules"], "limits.memory": "1Gi", "deadline": 20}
        here.fork("chosen", *(f"--set=pod.{key}={json.dumps(value)}" for key, value in settings.items()))
        (pod,) = here.pods()
        require(pod["metadata"]["labels"]["team"] == "tools", "the template's label is missing")
        require(pod["spec"]["containers"][0]["resources"]["limits"] == {"memory": "1Gi"}, "the limit is missing")
        expect(here.in_pod(f"id -u; cd {here.workspace.root}; cat .env node_modules/a/*"), "2000", "made-up", "sent")

        here.shell("chosen", "echo kept > kept.txt")
        eventually("the deadline passes", lambda: here.pods()[0]["status"]["phase"] == "Failed")
        expect(here.run("call", "read_file", "--fork=chosen", "path=kept.txt"), "kept", "reached its deadline")
        here.run("fork", "drop", "chosen", "--force")

        program = f"""
from toolcrib import Toolbox
with Toolbox(".", profile="coding", pod={{"namespace": {here.namespace!r}}}) as tools:
    fork = tools.fork("program", pod={BARE!r})
    fork.shell(command="hostname > host.txt")
    fork.merge()
    fork.drop()
"""
        variables = {**here.workspace.env, "PYTHONPATH": str(REPOSITORY / "python"), "TOOLCRIB_BIN": BINARY}
        subprocess.run([sys.executable, "-c", program], cwd=here.workspace.root, env=variables, check=True)
        expect(here.path("host.txt").read_text(), "toolcrib-program-")


SHORT: list[Callable[[bool], None]] = [many_at_once, safe_defaults, pods_that_end, clear_errors]
CASES = {case.__name__: case for case in [*SHORT, operators_choices]}


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; the default is all")
    args = parser.parse_args()
    # It deletes and evicts pods, so it must never meet anyone's own cluster.
    require(os.environ.get("IN_TRIAL_CLUSTER"), "run this through `scripts/cluster.sh with`")

    def run(case: Callable[[bool], None]) -> None:
        began = time.monotonic()
        case(args.short)
        print(f"{case.__name__}: passed in {time.monotonic() - began:.0f} s", flush=True)

    chosen = [CASES[name] for name in args.cases] or (SHORT if args.short else list(CASES.values()))
    # The cases mostly wait for the cluster.
    with ThreadPoolExecutor(2) as pool:
        outcomes = [pool.submit(run, case) for case in chosen]
    for outcome in outcomes:
        outcome.result()


if __name__ == "__main__":
    main()
