use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

fn project() -> Workspace {
    Workspace::with(&[
        (
            "app/server.py",
            "PORT = 80\nclass Server:\n    # Starts it.\n    @retry(\n        3)\n    def run(self):\n        run()\n",
        ),
        ("go/s.go", "package s\nfunc (s *Server) run() {}\n"),
        ("lib/job.rb", "class Job\n  attr_accessor :name\n  def run = 1\n  def valid?; end\n  def <=>(o) end\nend\n"),
        ("src/net.rs", "struct Pool<T>(T);\nimpl<T> Pool<T> {\n    /// Opens.\n    #[inline]\n    fn open() {}\n}\n"),
        ("src/box.cc", "void ui::Box<T>::draw() {}\n"),
        ("notes.md", "# run\n"),
        ("node_modules/x/i.js", "function hidden() {}\n"),
    ])
}

#[test]
fn finds_definitions_and_not_uses() {
    let workspace = project();
    let expected =
        "app/server.py:6-7 def run(self) (in Server)\ngo/s.go:2 func (s *Server) run()\nlib/job.rb:3 def run (in Job)";
    assert_eq!(workspace.tools().ok("find_symbol", json!({"name": "run"})), expected);
    assert_eq!(
        workspace.tools().ok("find_symbol", json!({"name": "run", "path": "lib"})),
        "lib/job.rb:3 def run (in Job)"
    );
}

#[test]
fn names_are_taken_as_each_language_writes_them() {
    let workspace = project();
    let tools = workspace.tools();
    for (name, places) in [
        ("Server.run", "app/server.py:6-7 go/s.go:2"),
        ("(*Server).run()", "app/server.py:6-7 go/s.go:2"),
        ("app.server.Server.run", "app/server.py:6-7"),
        ("Job#run", "lib/job.rb:3"),
        ("valid?", "lib/job.rb:4"),
        ("Job#<=>", "lib/job.rb:5"),
        ("name=", "lib/job.rb:2"),
        ("crate::net::Pool::open", "src/net.rs:5"),
        ("Pool", "src/net.rs:1"),
        ("Box::draw", "src/box.cc:1"),
        ("PORT", "app/server.py:1"),
        ("class Job", "lib/job.rb:1-6"),
    ] {
        let found = tools.ok("find_symbol", json!({"name": name}));
        let found: Vec<&str> = found.lines().filter_map(|line| line.split(' ').next()).collect();
        assert_eq!(found.join(" "), places, "{name}");
    }
}

#[test]
fn a_body_comes_with_its_comments_and_decorators() {
    let workspace = project();
    let body = |name: &str| workspace.tools().ok("find_symbol", json!({"name": name, "body": true}));
    assert_eq!(body("open"), "src/net.rs:5 fn open() (in Pool)\n3│    /// Opens.\n4│    #[inline]\n5│    fn open() {}");
    assert_contains(&body("server.Server.run"), "4│    @retry(\n5│        3)\n6│    def run(self):\n7│        run()");
}

#[test]
fn a_miss_says_what_to_try() {
    let workspace = project();
    let tools = workspace.tools();
    assert_contains(
        &tools.ok("find_symbol", json!({"name": "Client.open"})),
        "Other definitions of `open`:\nsrc/net.rs:5",
    );
    assert_contains(&tools.ok("find_symbol", json!({"name": "retry"})), "appears in 1 file");
    assert_contains(&tools.ok("find_symbol", json!({"name": "hidden"})), "ignored files");
    assert_contains(&tools.ok("find_symbol", json!({"name": "hidden", "path": "node_modules"})), "i.js:1");
    tools.fails(ErrorCode::BadArguments, "find_symbol", json!({"name": "two words"}));
}

#[test]
fn denied_files_stay_unread() {
    let workspace = project();
    let found =
        workspace.tools_with(json!({"deny_paths": ["lib/"]})).ok("find_symbol", json!({"name": "Job", "body": true}));
    assert!(found.starts_with("No definition"), "{found}");
}

#[test]
fn a_name_used_everywhere_is_still_found() {
    let workspace = Workspace::with(&[("z.py", "def common(): pass\n")]);
    (0..520).for_each(|index| drop(workspace.write(&format!("a{index}.py"), "def f():\n    common()\n")));
    let found = workspace.tools().ok("find_symbol", json!({"name": "common"}));
    assert_contains(&found, "z.py:1 def common()");
    assert_contains(&found, "521 files mention");
}

#[test]
fn one_bad_file_does_not_hide_the_others() {
    let workspace =
        Workspace::with(&[("good.rs", "fn a() {}\n"), ("deep.rs", &("mod a {".repeat(200) + &"}".repeat(200)))]);
    let found = workspace.tools().ok("find_symbol", json!({"name": "a"}));
    assert_contains(&found, "good.rs:1 fn a()");
    assert_contains(&found, "1 file could not be parsed. deep.rs");
}
