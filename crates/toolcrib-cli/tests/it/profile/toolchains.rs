//! The user's version managers, browsers, caches and registry settings, with and without mounts.

use serde_json::json;

use super::{Machine, User, succeeds};
use crate::support::server::{Reply, Server};
use crate::support::{assert_contains, eventually};

/// What a line prints, on each kind of machine. The two must agree.
#[track_caller]
fn printed_everywhere(user: &User, line: &str) -> String {
    let [first, second] = Machine::ALL.map(|machine| succeeds(&mut user.serve_on(machine, &[]), line));
    assert_eq!(first, second, "{line}");
    first.trim_start_matches("exit code 0").trim_start_matches("\nstdout:\n").to_owned()
}

#[test]
fn mise_runs_the_chosen_version_and_keeps_the_users_trust() {
    let files = [
        ("../home/.config/mise/config.toml", "[tools]\nnode = '99.0.0'\n[env]\nOWN = 'MARKER'\n"),
        ("../home/.local/share/mise/installs/node/99.0.0/bin/node", "#!/bin/sh\necho v99 $OF_PROJECT $OWN\n"),
        ("mise.toml", "[env]\nOF_PROJECT = 'trusted'\n"),
    ];
    let Some(user) = User::new(&["mise"], &files) else { return };
    user.types(
        "export MISE_OFFLINE=1; chmod +x ~/.local/share/mise/installs/node/99.0.0/bin/node; mise trust -q; mise reshim; \
         ln -s ~/.local/share/mise/shims ~/bin",
    );
    assert_eq!(user.types("node -v"), "v99 trusted MARKER\n");
    assert_eq!(printed_everywhere(&user, "node -v"), "v99 trusted");
}

#[test]
fn a_version_manager_is_at_its_usual_place_and_stays_unchanged() {
    let files = [
        ("../home/.nvm/nvm.sh", "echo nvm"),
        ("../home/.sdkman/bin/sdkman-init.sh", "echo sdkman"),
        ("../home/.tool-versions", "nodejs 22\n"),
    ];
    let Some(user) = User::new(&[], &files) else { return };
    let line = ". ~/.nvm/nvm.sh; . $NVM_DIR/nvm.sh; . ~/.sdkman/bin/sdkman-init.sh; cat ~/.tool-versions; \
                ! (echo planted >> ~/.nvm/nvm.sh) 2>/dev/null";
    assert_eq!(printed_everywhere(&user, line), "nvm\nnvm\nsdkman\nnodejs 22");
}

#[test]
fn a_program_that_is_linked_into_the_path_during_a_session_starts() {
    let Some(user) = User::new(&[], &[("../home/bin/keep", ""), ("../home/apps/bin/late", "#!/bin/sh\necho 7")]) else {
        return;
    };
    let mut agent = user.serve(&[]);
    succeeds(&mut agent, "! command -v late");
    user.types("chmod +x ~/apps/bin/late; ln -s ~/apps/bin/late ~/bin");
    assert_contains(&succeeds(&mut agent, "late"), "stdout:\n7");
}

#[test]
fn playwright_finds_its_browser_and_debians_chromium_shows_a_page() {
    let Some(user) = User::new(&["node", "playwright-core", "chromium"], &[]) else { return };
    let playwright = user.types("dirname $(realpath $(command -v playwright-core))");
    let script = |code: &str| format!("const {{ chromium }} = require({:?}); {code}", playwright.trim());
    user.0.write("where.js", script("console.log(chromium.executablePath())"));
    user.0.write(
        "show.js",
        script(
            "(async () => { const browser = await chromium.launch({ channel: 'chromium', \
             args: ['--no-proxy-server', '--host-resolver-rules=MAP * ~NOTFOUND'] }); \
             const page = await browser.newPage(); await page.setContent('<p>shown</p>'); \
             console.log(await page.innerText('p')); await browser.close() })()",
        ),
    );
    // Debian's stands in for the one that Playwright would download.
    user.types(
        r#"own=$(node where.js); mkdir -p ${own%/*}; printf '#!/bin/sh\nexec chromium "$@"' > $own; chmod +x $own"#,
    );
    assert_eq!(printed_everywhere(&user, "node show.js"), "shown");
}

#[test]
fn pre_commit_runs_the_hooks_that_the_user_has_installed() {
    let hook = "- {id: own, name: own, entry: check, language: script}";
    let files = [("../hooks/.pre-commit-hooks.yaml", hook), ("../hooks/check", "#!/bin/sh\n! grep FORBIDDEN \"$@\"")];
    let Some(user) = User::new(&["pre-commit"], &files) else { return };
    user.types(
        r#"cd ../hooks; chmod +x check; git init -q; git add .; git commit -qm hooks; rev=$(git rev-parse HEAD); cd -
        echo "repos: [{repo: '${PWD%/*}/hooks', rev: '$rev', hooks: [{id: own}]}]" > .pre-commit-config.yaml
        git init -q; git add .; pre-commit install; pre-commit run -a; rm -rf ../hooks"#,
    );
    let cache = || user.types("cd ~/.cache/pre-commit; find . -type f -exec cksum {} + | sort");
    let before = cache();

    for machine in Machine::ALL {
        let mut agent = user.serve_on(machine, &[]);
        user.types("echo FORBIDDEN >> a; git add a");
        let refused = agent.fails(toolcrib::ErrorCode::GitFailed, "git_commit", json!({"message": "No"}));
        assert_contains(&refused, "hook id: own");
        user.types(&format!("echo {machine:?} > a; git add a"));
        agent.ok("git_commit", json!({"message": "Yes"}));
    }
    assert_eq!(cache(), before);
}

/// Gives the user `files`, and checks what `line` prints, and that no copy holds a login.
#[track_caller]
fn settings_arrive(programs: &[&str], files: &[(&str, &str)], line: &str, expected: &str) {
    let Some(user) = User::new(programs, &[]) else { return };
    for (file, text) in files {
        user.0.write(&format!("../home/{file}"), text.replace("URL", "http://me:MARKER@registry.test"));
    }
    assert_eq!(printed_everywhere(&user, line), expected.replace("URL", "http://registry.test"));

    let places = files.iter().map(|(file, _)| format!("~/{file} {}/home/{file}", user.0.base.display()));
    let all = printed_everywhere(&user, &format!("cat {} 2>/dev/null; true", places.collect::<Vec<_>>().join(" ")));
    assert!(!all.contains("MARKER"), "{all}");
}

#[test]
fn pnpm_gets_its_registries() {
    let files = [
        (".config/pnpm/config.yaml", "\u{feff}# MARKER\r\nregistry: URL/all/\r\n"),
        (".config/pnpm/auth.ini", "@own:registry=URL/own/\n//registry.test/:_authToken=MARKER\n"),
    ];
    settings_arrive(&["pnpm"], &files, "pnpm config get registry; pnpm config get @own:registry", "URL/all/\nURL/own/");
}

#[test]
fn yarn_gets_its_registries() {
    let modern = "npmRegistryServer: 'URL/all'\nnpmAuthToken: MARKER\n\
                  npmScopes:\n  auth0:\n    npmRegistryServer: URL/own\n    npmAuthIdent: me:MARKER\n";
    let files =
        [(".yarnrc.yml", modern), (".yarnrc", "registry \"URL/old\"\n\"//registry.test/:_authToken\" MARKER\n")];
    let line = "yarn4 config get npmRegistryServer; yarn4 config get npmScopes | grep -o 'http.*/own'; \
                yarn -s config get registry 2>/dev/null";
    settings_arrive(&["yarn", "yarn4"], &files, line, "URL/all\nURL/own\nURL/old");
}

#[test]
fn bun_gets_its_registry() {
    let Some(user) = User::new(&["bun"], &[("package.json", "{}")]) else { return };
    let registry = Server::always(Reply::text("").status(404));
    let settings = format!("[install]\nregistry = {{ url = '{}', token = 'MARKER' }}\n", registry.url("/bun/"));
    user.0.write("../home/.bunfig.toml", settings);

    succeeds(&mut user.serve(&["--allow-host", &registry.address.to_string()]), "! bun add absent");
    assert_eq!((registry.last().path(), registry.last().header("authorization")), ("/bun/absent", None));
}

#[test]
fn maven_gets_its_mirror() {
    let settings = "<settings><servers><server><id>own</id><password>MARKER</password></server></servers>\
                    <mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>URL/maven</url></mirror></mirrors></settings>";
    let line = "mvn -o -B t:absent:1:goal 2>&1 | grep -om1 'own (http[^)]*)'";
    settings_arrive(&["mvn"], &[(".m2/settings.xml", settings)], line, "own (URL/maven)");
}

#[test]
fn gem_and_bundler_get_their_sources() {
    let files = [
        (".gemrc", "---\n:sources:\n- URL/gems/\n:rubygems_api_key: MARKER\n"),
        (".bundle/config", "---\nBUNDLE_MIRROR__ALL: \"URL/mirror/\"\nBUNDLE_REGISTRY__TEST: \"me:MARKER\"\n"),
    ];
    let line = "gem sources | tail -1; bundle config get mirror.all --parseable";
    settings_arrive(&["gem", "bundle"], &files, line, "URL/gems/\nmirror.all=URL/mirror/");
}

#[test]
fn pips_files_are_merged_and_its_certificates_are_readable() {
    let Some(user) = User::new(&[], &[("../home/own/authority.crt", "trusted")]) else { return };
    let authority = user.0.base.join("home/own/authority.crt");
    let older = format!(
        "[global]\nindex-url = http://one.test\nextra-index-url = http://old.test\ncert = {}\n",
        authority.display()
    );
    user.0.write("../home/.pip/pip.conf", older);
    user.0.write("../home/.config/pip/pip.conf", "[global]\nextra_index_url = http://two.test\n");
    let line = "python3 -m pip config list | grep index-url; cat $(python3 -m pip config get global.cert)";
    assert_eq!(
        printed_everywhere(&user, line),
        "global.extra-index-url='http://two.test'\nglobal.index-url='http://one.test'\ntrusted"
    );
}

#[test]
fn uv_gets_its_choice_of_certificates() {
    let line = "uv pip list --show-settings | grep -om1 'tls_ca_stores: [A-Za-z]*'";
    settings_arrive(&["uv"], &[(".config/uv/uv.toml", "system-certs = true\n")], line, "tls_ca_stores: System");

    let Some(user) = User::new(&["uv"], &[]) else { return };
    let mut server = user.command(crate::support::BINARY);
    let mut agent =
        crate::support::McpClient::start(server.args(["serve", "--profile=coding"]).env("UV_SYSTEM_CERTS", "1"));
    assert_contains(&succeeds(&mut agent, line), "tls_ca_stores: System");
}

#[test]
fn cargo_gets_its_settings_and_not_its_token() {
    let files = [(".cargo/config.toml", "[registry]\ntoken = 'MARKER'\n[alias]\nown = 'locate-project --help'\n")];
    let line = "cargo own > /dev/null && ! grep -s MARKER $CARGO_HOME/config.toml";
    settings_arrive(&["cargo"], &files, line, "");
}

#[test]
fn a_setting_that_the_user_has_removed_is_gone_in_the_next_session() {
    let Some(user) = User::new(&[], &[("../home/.npmrc", "registry=http://registry.test/")]) else { return };
    assert_eq!(printed_everywhere(&user, "cat ~/.npmrc"), "registry=http://registry.test/");
    user.types("rm ~/.npmrc");
    printed_everywhere(&user, "test ! -e ~/.npmrc");
}

#[test]
fn programs_that_look_above_the_project_work_in_the_home_directory() {
    let files = [
        ("../home/.cargo/config.toml", "[registry]\ntoken = 'MARKER'\n[alias]\nown = 'locate-project --help'\n"),
        ("../home/.yarnrc.yml", "npmRegistryServer: 'http://registry.test'\nnpmAuthToken: MARKER\n"),
        ("../home/.npmrc", "//registry.test/:_authToken=MARKER\n"),
        ("../home/.config/mise/config.toml", "[env]\nOWN = 'MARKER'\n"),
        ("../home/work/app/package.json", "{}"),
    ];
    let Some(user) = User::new(&["cargo", "yarn", "yarn4", "mise"], &files) else { return };
    let root = format!("--root={}", user.0.base.join("home/work/app").display());
    let line = "cargo own > /dev/null && yarn -s config list > /dev/null 2>&1 && mise env > /dev/null && \
                yarn4 config get npmRegistryServer && ! grep -s MARKER ../../.{npmrc,yarnrc.yml,cargo/config.toml}";
    for machine in Machine::ALL {
        assert_eq!(succeeds(&mut user.serve_on(machine, &[&root]), line), "exit code 0\nstdout:\nhttp://registry.test");
    }
}

/// It looks at the permissions, since root could delete the directories whatever those are.
#[test]
fn the_layers_can_be_deleted_by_their_owner() {
    let Some(user) = User::new(&[], &[("../home/.npm/keep", "")]) else { return };
    // As Go leaves its modules.
    succeeds(&mut user.serve(&[]), "cd $npm_config_cache; mkdir module; touch module/file; chmod 555 module");
    let closed =
        "cd ~/.local/state/toolcrib; cd $(find . -name cache-layers -prune); find . -type d ! -perm -700 -prune";
    eventually("no directory is closed to its owner", || user.types(closed).is_empty());
}
