//! Undo does not swap a file under a process that is writing to it. It says which process to stop.

use serde_json::json;
use toolcrib::ErrorCode::Conflict;

use super::scene::{Agent, EVERY_WAY, Program, in_each};

const DELETE_ROWS: &str =
    r#"python3 -c "import sqlite3; sqlite3.connect('app.db', isolation_level=None).execute('delete from t')""#;
const PRINT_ROWS: &str =
    r#"python3 -c "import sqlite3; print(sqlite3.connect('app.db').execute('select * from t').fetchall())""#;

/// A program that holds a database with the rows 1 and 2. Its next step inserts 3 and closes the database.
fn database(journal_mode: &str) -> String {
    format!(
        "import sqlite3\n\
         db = sqlite3.connect('app.db', isolation_level=None)\n\
         db.executescript('pragma journal_mode = {journal_mode}; create table t(n); insert into t values (1), (2)')\n\
         print(); input()\n\
         db.execute('insert into t values (3)'); db.close(); print('closed'); input()"
    )
}

#[track_caller]
fn is_refused_for(program: &Program, agent: &mut Agent, id: &str) {
    agent.try_undo(id).fails(Conflict).says("python").says(&program.id().to_string());
}

#[test]
fn a_database_that_a_program_has_open_is_not_swapped() {
    in_each(EVERY_WAY, |scene| {
        let program = scene.you_start(&database("delete"));
        let mut agent = scene.agent(&[]);
        let id = agent.run(DELETE_ROWS).id();
        is_refused_for(&program, &mut agent, &id);
        drop(program);
        agent.undo(&id);
        assert_eq!(scene.you(PRINT_ROWS), "[(1,), (2,)]");
    });
}

#[test]
fn nor_is_its_write_ahead_log() {
    in_each(EVERY_WAY, |scene| {
        let mut program = scene.you_start(&database("wal"));
        let mut agent = scene.agent(&[]);
        let id = agent.run(DELETE_ROWS).id();
        is_refused_for(&program, &mut agent, &id);
        assert_eq!(program.step(), "closed");
        assert_eq!(scene.you(PRINT_ROWS), "[(3,)]");
    });
}

#[test]
fn a_log_goes_on_getting_its_lines() {
    in_each(EVERY_WAY, |scene| {
        scene.you("echo first > app.log");
        let mut program =
            scene.you_start("log = open('app.log', 'a', 1); print(); input(); log.write('later\\n'); print(); input()");
        let mut agent = scene.agent(&[]);
        let id = agent.run(": > app.log; rm a").id();
        is_refused_for(&program, &mut agent, &id);
        assert!(!scene.has("a"), "an undo is all or nothing");
        program.step();
        assert_eq!(scene.text("app.log"), "later");

        agent.call("undo", json!({"id": id, "path": "a"})).ok();
        assert_eq!(scene.text("a"), "1");
    });
}

#[test]
fn a_new_file_is_not_removed_under_its_writer() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let by_command = agent.run("mkdir d; echo new > d/made").id();
        let by_tool = agent.call("write_file", json!({"path": "written", "content": "new"})).id();
        let program = scene.you_start("held = [open(name, 'a') for name in ['d/made', 'written']]; print(); input()");
        is_refused_for(&program, &mut agent, &by_command);
        is_refused_for(&program, &mut agent, &by_tool);
    });
}

#[test]
fn a_shared_mapping_counts_although_its_descriptor_is_closed() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("echo 2 > a").id();
        let program = scene.you_start(
            "import mmap, os\n\
             file = os.open('a', os.O_RDWR); mapping = mmap.mmap(file, 0); os.closerange(3, 100); print(); input()",
        );
        is_refused_for(&program, &mut agent, &id);
    });
}

#[test]
fn a_reader_blocks_nothing() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("echo 2 > a").id();
        let _pager = scene.you_start("held = open('a'); print(); input()");
        agent.undo(&id);
        assert_eq!(scene.text("a"), "1");
    });
}

#[test]
fn the_agents_own_background_process_counts_until_it_is_killed() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        let id = agent.run("echo 2 > a").id();
        let process = agent.start(&format!("exec 3>> a; {}", scene.pause("holder")));
        scene.wait_for_pause("holder");
        agent.try_undo(&id).fails(Conflict).says("open for writing");
        agent.call("process_kill", json!({"id": process})).ok();
        agent.undo(&id);
        assert_eq!(scene.text("a"), "1");
    });
}
