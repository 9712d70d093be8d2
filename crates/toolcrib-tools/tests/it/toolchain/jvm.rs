//! Maven and Gradle, offline, with Debian's JUnit and plugins.

use std::path::Path;

use serde_json::json;
use toolcrib_testing::{Ran, Workspace, assert_contains, assert_starts_with, have, skip};

const CALC: &str = "package calc;\nclass Calc { static int boom() { throw new IllegalStateException(\"<bad>\"); } }\n";
const TESTS: &str = "package calc;\nimport org.junit.*;\npublic class CalcTest {\n\
                     @Test public void wrong() { Assert.assertEquals(1, 2); }\n@Test public void boom() { Calc.boom(); }\n\
                     @Test public void fine() {}\n@Ignore @Test public void later() {}\n}\n";
const REPOSITORY: &str = "/usr/share/maven-repo";

fn project(program: &str) -> Option<Workspace> {
    let is_there = Path::new(REPOSITORY).join("org/apache/maven/plugins/maven-surefire-plugin").exists();
    if !is_there {
        skip("Debian's junit4, libsurefire-java and Maven plugins are not installed");
    }
    let files = [
        ("m/src/main/java/calc/Calc.java", CALC),
        ("m/src/test/java/calc/CalcTest.java", TESTS),
        (".gitignore", "build\ntarget\n.gradle\n"),
    ];
    (is_there && have(&[program])).then(|| Workspace::with(&files))
}

fn check(workspace: &Workspace, counts: &str) {
    let own = ["gradle-home", "repository"].map(|name| workspace.base.join(name));
    own.iter().for_each(|directory| std::fs::create_dir_all(directory).unwrap());
    let settings = json!({"env": {"GRADLE_USER_HOME": own[0]}, "grants": {"commands": {"write_paths": own}}});
    let tools = workspace.tools_with(settings);
    let run = |arguments| tools.ok("run_tests", arguments);
    let failed = run(json!({}));
    assert_starts_with(&failed, &format!("FAILED: {counts}, 1 passed, 1 skipped ("));
    assert_contains(&failed, "\nm/src/test/java/calc/CalcTest.java:4: ");
    assert_contains(&failed, "expected:<1> but was:<2>");
    assert_contains(&failed, "\nm/src/main/java/calc/Calc.java:2: ");
    assert_contains(&failed, "IllegalStateException: <bad>\n  from m/src/test/java/calc/CalcTest.java:5: ");
    assert_starts_with(
        &run(json!({"path": "m/src/test/java/calc/CalcTest.java", "filter": "fin"})),
        "PASSED: 1 passed (",
    );
    assert_starts_with(&run(json!({"filter": "absent"})), "NO TESTS FOUND");
    workspace.write("m/src/main/java/calc/Calc.java", "package calc;\nclass Calc { int a = absent; }\n");
    let broken = run(json!({}));
    assert_starts_with(&broken, "FAILED before the tests could finish");
    assert_contains(&broken, "\nm/src/main/java/calc/Calc.java:2: cannot find symbol");
}

#[test]
fn maven_with_a_module() {
    let Some(workspace) = project("mvn") else { return };
    let own = workspace.base.join("repository");
    Ran::of(std::process::Command::new("cp").args(["-r", "--symbolic-link", REPOSITORY]).arg(&own)).ok();
    workspace.write(".mvn/maven.config", format!("--offline\n-Dmaven.repo.local={}\n", own.display()));
    let plugin = |name: &str| {
        let versions = std::fs::read_dir(own.join("org/apache/maven/plugins").join(name)).unwrap();
        let has_jar = |version: &String| {
            own.join(format!("org/apache/maven/plugins/{name}/{version}/{name}-{version}.jar")).exists()
        };
        let versions = versions.map(|entry| entry.unwrap().file_name().into_string().unwrap()).filter(has_jar);
        let newest =
            versions.max_by_key(|it| it.split('.').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>()).unwrap();
        format!("<plugin><artifactId>{name}</artifactId><version>{newest}</version></plugin>")
    };
    let plugins = ["maven-resources-plugin", "maven-compiler-plugin", "maven-surefire-plugin"].map(plugin).concat();
    let pom = |name: &str, rest: &str| {
        format!(
            "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId><artifactId>{name}</artifactId><version>1</version>{rest}</project>"
        )
    };
    workspace.write("pom.xml", pom("top", "<packaging>pom</packaging><modules><module>m</module></modules>"));
    let rest = format!(
        "<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>\
         <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>\
         <build><plugins>{plugins}</plugins></build>"
    );
    workspace.write("m/pom.xml", pom("m", &rest));
    check(&workspace, "1 failed, 1 error");
}

#[test]
fn gradle_with_a_subproject() {
    let Some(workspace) = project("gradle") else { return };
    workspace.write("settings.gradle", "include 'm'\n");
    let jars = "'/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar'";
    workspace.write(
        "m/build.gradle",
        format!("plugins {{ id 'java' }}\ndependencies {{ testImplementation files({jars}) }}\n"),
    );
    check(&workspace, "2 failed");
}
