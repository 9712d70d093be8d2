//! A stopped call waits for the recorder, whatever its process does, and fails if the recorder or the broker does.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use toolcrib_sys::{Errno, process, signal};
use toolcrib_workspace::recording::Processes;

use super::{Sandbox, Scene, sandboxes};

/// Waits for `condition` inside a hook, where giving up fails the call and so the test.
fn wait_until(mut condition: impl FnMut() -> bool) -> std::io::Result<()> {
    for _ in 0..6000 {
        if condition() {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Err(Errno::TIMEDOUT.into())
}

#[test]
fn the_recorder_sees_the_old_bytes_and_can_refuse() {
    let script = "open('a', 'w'); print(error_of(open, 'b', 'w'), error_of(os.unlink, 'b'), open('b').read(), end='')";

    for sandbox in sandboxes() {
        let scene = Scene::new(sandbox, "echo one > a; echo two > b");
        let a = scene.root.join("a");
        let scene = scene.on_intent(move |line, _, _| match line {
            "write a" if std::fs::read(&a)? == b"one\n" => Ok(()),
            _ => Err(Errno::NOSPC.into()),
        });
        scene.python(script).expect("ENOSPC ENOSPC two\n", &["write a", "write b", "remove b"]);
    }
}

#[test]
fn threads_that_write_together_are_all_reported() {
    let script = "
def work(name):
    for number in range(50): os.mkdir(f'{name}-{number}')
threads = [threading.Thread(target=work, args=[name]) for name in range(8)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(len(os.listdir()))";

    for sandbox in sandboxes() {
        let mut outcome = Scene::new(sandbox, "").python(script).finish();
        outcome.lines.sort();
        outcome.lines.dedup();
        assert_eq!(outcome.output, "400\n");
        assert_eq!(outcome.lines.len(), 400);
    }
}

#[test]
fn a_signal_interrupts_neither_a_slow_save_nor_the_call_behind_it() {
    // Python's handlers do not restart calls. The main thread begins its own once the other's is being saved.
    let script = "
signal.signal(signal.SIGTERM, lambda *_: None)
os.mkdir('hello')
def slow():
    print(error_of(os.mkdir, 'slow'), end='')
thread = threading.Thread(target=slow); thread.start()
while not os.path.exists('go'): time.sleep(0.001)
behind = error_of(os.mkdir, 'behind'); thread.join(); print('', behind)";

    for sandbox in sandboxes() {
        let scene = Scene::new(sandbox, "");
        let go = scene.root.join("go");
        let mut main_thread = 0;
        let scene = scene.on_intent(move |line, thread_id, processes| {
            if line == "create hello" {
                main_thread = thread_id;
            } else if line == "create slow" {
                std::fs::write(&go, "")?;
                wait_until(|| processes.0.holds_call_of(main_thread))?;
                for _ in 0..10 {
                    process::kill(main_thread, signal::TERM)?;
                    process::kill(thread_id, signal::TERM)?;
                    std::thread::sleep(Duration::from_millis(2));
                }
            }
            Ok(())
        });
        scene.python(script).expect("ok ok\n", &["create hello", "create slow", "create behind"]);
    }
}

#[test]
fn a_process_cannot_hide_by_becoming_non_dumpable() {
    let script = "
print(error_of(libc.prctl, 4, 0, 0, 0, 0), error_of(libc.prctl, 4, 1, 0, 0, 0)); libc.prctl(4, 0, 0, 0, 0)
open('d/a', 'w'); os.unlink('a', dir_fd=os.open('d', 0)); open(f'/dev/fd/{os.open(\"b\", 0)}', 'w')";

    for sandbox in sandboxes() {
        let output = if sandbox == Sandbox::Bubblewrap { "ok ok\n" } else { "EPERM ok\n" };
        Scene::new(sandbox, "mkdir d; touch b").python(script).expect(output, &["write d/a", "remove d/a", "write b"]);
    }
}

#[test]
fn files_that_are_open_or_mapped_for_writing_are_known() {
    let script = "
held = open('held', 'a'); read = open('read'); open('closed', 'a').close()
libc.mmap.restype = ctypes.c_void_p
for name, protection in [('mapped', 3), ('mappable', 1)]:
    with open(name, 'r+') as file: libc.mmap(None, 1, protection, mmap.MAP_SHARED, file.fileno(), 0)
print(error_of(os.mkdir, 'look'))";

    for sandbox in sandboxes() {
        let scene = Scene::new(sandbox, "for name in held read closed mapped mappable; do echo x > $name; done");
        let files = ["held", "mapped", "mappable", "read", "closed"].map(|name| {
            let file = scene.root.join(name).metadata().unwrap();
            (file.dev(), file.ino())
        });
        let scene = scene.on_intent(move |line, _, processes| {
            // Other tests' processes are descendants too, and can make one answer unsure.
            let found = || processes.files_open_for_writing().map(|open| files.map(|file| open.contains(&file)));
            wait_until(|| line != "create look" || found() == Some([true, true, true, false, false]))
        });
        assert_eq!(scene.python(script).finish().output, "ok\n", "{sandbox:?}");
    }
}

#[test]
fn a_call_has_returned_when_its_thread_sleeps_elsewhere_or_is_gone() {
    // The first child's `open` lasts until the FIFO has a reader, and the second child exits.
    let script = "
if os.fork() == 0: open('fifo', 'w'); os.read(0, 1); os._exit(0)
while not os.path.exists('go'): time.sleep(0.001)
results = [error_of(os.mkdir, 'blocked')]
reader = open('fifo'); results += [error_of(os.mkdir, 'returned')]
if (child := os.fork()) == 0: os.mkdir('last'); os._exit(0)
os.waitpid(child, 0); print('.', *results, error_of(os.mkdir, 'returned-too'))";

    // A sandbox's guard makes the call itself, so only without one can a call outlast the broker's answer.
    for sandbox in sandboxes().into_iter().filter(|sandbox| *sandbox == Sandbox::None) {
        let scene = Scene::new(sandbox, "mkfifo fifo");
        let go = scene.root.join("go");
        let mut watched = 0;
        let scene = scene.on_intent(move |line, thread_id, processes| match line {
            "create blocked" if processes.has_returned(watched) => Err(Errno::INVAL.into()),
            "create blocked" => Ok(()),
            "create returned" | "create returned-too" => wait_until(|| processes.has_returned(watched)),
            _ => {
                watched = thread_id;
                std::fs::write(&go, "")
            }
        });
        let mut running = scene.python(script);
        running.wait_for_output();
        assert_eq!(running.finish().output, " ok ok ok\n", "{sandbox:?}");
    }
}

#[test]
fn the_recorder_is_served_when_it_is_due_or_asked_however_busy_the_broker_is() {
    let script = "until [ -s served ]; do : > busy; done; printf .; until grep -q xx served; do sleep 0.01; done";

    for sandbox in sandboxes() {
        let scene = Scene { next_look: Some(Duration::from_millis(100)), ..Scene::new(sandbox, "") };
        let mut running = scene.shell(script);
        running.wait_for_output();
        running.requests.write_all(b"?").unwrap();
        assert_eq!(running.finish().output, "");
    }
}

#[test]
fn without_the_broker_writes_fail_and_so_do_guarded_reads() {
    let script =
        "print(end='.'); os.read(0, 1); print(error_of(open, 'a', 'w'), error_of(open, 'a'), os.stat('a').st_size)";

    for sandbox in sandboxes() {
        let mut running = Scene::new(sandbox, "echo work > a").python(script);
        running.wait_for_output();
        running.broker = None;
        running.expect(if sandbox == Sandbox::None { "ENOSYS ok 5\n" } else { "ENOSYS ENOSYS 5\n" }, &[]);
    }
}

#[test]
fn a_daemon_can_be_found_by_its_mark() {
    let script = "
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0: print(end='.'); time.sleep(60); print('survived')";

    for sandbox in sandboxes() {
        let mut running = Scene::new(sandbox, "").python(script);
        running.wait_for_output();
        process::kill_marked(running.mark);
        running.expect("", &[]);
    }
}
