use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains};

fn outline(name: &str, source: impl AsRef<[u8]>) -> String {
    let workspace = Workspace::new();
    workspace.write(name, source);
    workspace.tools().ok("outline", json!({"path": name}))
}

#[track_caller]
fn check(name: &str, source: &str, expected: &[&str]) {
    assert_eq!(outline(name, source).lines().collect::<Vec<_>>(), expected);
}

#[test]
fn python() {
    let source = "LIMIT = 3\n@register\nclass Server(Base):\n    async def run(\n        self,  # why\n        port: int = 80,\n    ) -> None:\n        def inner(): pass\n        '''\ndef fake(): pass\n'''\n        # trailing\n\nif x:\n    def late(): ...\n";
    let expected = [
        "3-11 class Server(Base)",
        "  4-11 async def run(self, port: int = 80) -> None",
        "    8 def inner()",
        "15 def late()",
    ];
    check("a.py", source, &expected);
}

#[test]
fn ruby() {
    let source = "module Shop\n  RATE = 0.2\n  class Cart < Base # note\n    attr_reader :items\n    def self.build(a, b = 1)\n    end\n    private def empty? = items.empty?\n    class << self\n      def [](i) end\n    end\n  end\nend\n";
    let expected = [
        "1-12 module Shop",
        "  2 RATE = 0.2",
        "  3-11 class Cart < Base",
        "    5-6 def self.build(a, b = 1)",
        "    7 def empty?",
        "    8-10 class << self",
        "      9 def [](i)",
    ];
    check("a.rb", source, &expected);
}

#[test]
fn rust() {
    let source = "#[derive(Debug)]\npub struct Id(u32);\nimpl<T> Show for Vec<T> {\n    fn show(&self) -> String {\n        todo!()\n    }\n}\ntrait Show {\n    fn show(&self) -> String;\n}\nmacro_rules! twice { () => {} }\nconst MAX: u8 = 1;\n";
    let expected = [
        "2 pub struct Id(u32)",
        "3-7 impl<T> Show for Vec<T>",
        "  4-6 fn show(&self) -> String",
        "8-10 trait Show",
        "  9 fn show(&self) -> String",
        "11 macro_rules! twice",
        "12 const MAX: u8 = 1",
    ];
    check("a.rs", source, &expected);
}

#[test]
fn go() {
    let source = "package p\ntype Runner interface {\n\tRun() error\n}\nconst Max = 3\nfunc (s *Server[T]) Run() error {\n\tconst local = 1\n\treturn nil\n}\n";
    let expected =
        ["2-4 type Runner interface", "  3 Run() error", "5 const Max = 3", "6-9 func (s *Server[T]) Run() error"];
    check("a.go", source, &expected);
}

#[test]
fn javascript() {
    let source = "const fs = require('fs');\nexport const add = async (a, b) => {\n  const sum = [a].map(x => x);\n};\nclass A extends B {\n  #go = () => 1;\n  get size() { return <b/> }\n}\nA.prototype.old = function (x) {};\nconst api = {\n  list() {},\n};\nexport default function () {}\n";
    let expected = [
        "2-4 export const add = async (a, b)",
        "5-8 class A extends B",
        "  6 #go = ()",
        "  7 get size()",
        "9 A.prototype.old = function (x)",
        "10-12 const api =",
        "  11 list()",
        "13 export default function ()",
    ];
    check("a.jsx", source, &expected);
}

#[test]
fn typescript() {
    let source = "export interface Shape {\n  area(): number;\n  name: string;\n}\ntype Id = string;\n@Component({})\nexport class View<T> {\n  @Input()\n  draw(a: T): void {}\n}\nconst Row = React.memo((p: Props) => <tr/>);\n";
    let expected = [
        "1-4 export interface Shape",
        "  2 area(): number",
        "5 type Id = string",
        "7-10 export class View<T>",
        "  9 draw(a: T): void",
        "11 const Row = React.memo((p: Props)",
    ];
    check("a.tsx", source, &expected);
    check("a.ts", "export function f(x: unknown) { return <string>x }\n", &["1 export function f(x: unknown)"]);
}

#[test]
fn java() {
    let source = "@Service\npublic class A implements B {\n  static final int MAX = 1;\n  private int n;\n  A() {}\n  @Override\n  public void run() throws E {\n  }\n  record P(int x) {}\n}\n";
    let expected = [
        "2-10 public class A implements B",
        "  3 static final int MAX = 1",
        "  5 A()",
        "  7-8 public void run() throws E",
        "  9 record P(int x)",
    ];
    check("A.java", source, &expected);
}

#[test]
fn c_with_macros_gets_no_claim_of_an_error() {
    check("a.c", "int f(int __user *p){return *p;}", &["1 int f(int __user *p)"]);
    check("a.h", "X_EXTERN int XEXPORT h OF((int a));", &["1 int XEXPORT h OF((int a))"]);
    check("a.c", "int g(int MY_ANNOTATION *p){return *p;}", &["1 int g(int MY_ANNOTATION *p)"]);
    let source = "#define MIN(a, b) a\ntypedef struct {\n  int (*call)(void);\n} ops_t;\nchar *name(int id);\nstatic int __init\nstart(void)\n{\n  for_each(x) {\n  }\n}\n";
    let expected = [
        "1 #define MIN(a, b)",
        "2-4 typedef struct {…} ops_t",
        "5 char *name(int id)",
        "6-11 static int __init start(void)",
    ];
    check("a.c", source, &expected);
}

#[test]
fn cpp_in_a_dot_h_file() {
    let source = "namespace ui {\nclass UI_EXPORT Box : public View {\n public:\n  Box() : n(1) {}\n  bool operator==(const Box&) const;\n};\ntemplate <class T>\nT& Box::get() {}\n}\n";
    let expected = [
        "1-9 namespace ui",
        "  2-6 class UI_EXPORT Box : public View",
        "    4 Box()",
        "    5 bool operator==(const Box&) const",
        "  7-8 template <class T> T& Box::get()",
    ];
    check("box.h", source, &expected);
}

#[test]
fn markdown() {
    let source = "---\ntitle: x\n---\n# One\n```sh\n# not a heading\n```\nTwo `x`\n---\ntext\n\n# Three\n";
    check("a.md", source, &["4-10 # One", "  8-10 ## Two x", "12 # Three"]);
}

#[test]
fn a_file_that_does_not_parse_still_gives_an_outline() {
    let python = outline(
        "a.py",
        "class A:\n    def a(self):\n        x = foo(1,\n\n    def b(self):\n        pass\n\ndef c():\n    pass\n",
    );
    for part in [
        "1-6 class A\n",
        "  2-3 def a(self)\n",
        "  5-6 def b(self)\n",
        "\n8-9 def c()",
        "possible syntax error at line",
    ] {
        assert_contains(&python, part);
    }
    let ruby = outline("a.rb", "class A\n  def a\n    if x\n  end\n\n  def b\n  end\nend\n");
    for part in ["1-8 class A\n", "\n  2-4 def a\n", "\n  6-7 def b\n", "possible syntax error at line"] {
        assert_contains(&ruby, part);
    }
}

#[test]
fn line_endings_and_encodings_make_no_difference() {
    let source = "class Café:\n    def run(self,\n            x):\n        pass\n";
    let utf16: Vec<u8> = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = encoding_rs::WINDOWS_1252.encode(source).0.into_owned();
    let texts = [source.replace('\n', "\r\n"), source.replace('\n', "\r"), format!("\u{feff}{source}")];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(outline("a.py", bytes), "1-4 class Café\n  2-4 def run(self, x)");
    }
}

#[test]
fn the_language_comes_from_the_name_or_the_first_line() {
    check("Rakefile", "def go\nend\n", &["1-2 def go"]);
    check("tool", "#!/usr/bin/env python3\ndef go(): pass\n", &["2 def go()"]);
    check("empty.py", "", &["No definitions in 0 lines."]);
    let workspace = Workspace::with(&[("notes.txt", "def go\nend\n"), (".env", "def secret\nend\n")]);
    let tools = workspace.tools();
    assert_contains(&tools.fails(ErrorCode::BadArguments, "outline", json!({"path": "notes.txt"})), "Python");
    assert_eq!(tools.ok("parse_ruby", json!({"path": "notes.txt"})), "1-2 def go");
    tools.fails(ErrorCode::PathDenied, "parse_ruby", json!({"path": ".env"}));
}

#[test]
fn preprocessor_branches_do_not_unbalance_c() {
    let source = "#ifdef A\nint f(int a) {\n#else\nint f(void) {\n#endif\n}\n#if 0\nint dead() {\n#endif\n#if B\nint g() {}\n#else\nint h() {}\n#endif\n";
    check("a.c", source, &["2-6 int f(int a)", "11 int g()", "13 int h()"]);
}
