//! Each way that a program has to destroy bytes is seen.

use super::scene::{EVERY_WAY, in_each};

const SETUP: &str = "head -c 20000 /dev/urandom > f; mkdir d; echo x > d/x; ln -s f link; ln -s d dirlink";

fn python(statements: &str) -> String {
    format!("python3 -Sc \"import os; {statements}\"")
}

fn each_comes_back(lines: &[String]) {
    in_each(EVERY_WAY, |scene| {
        scene.you(SETUP);
        let mut agent = scene.agent(&[]);
        for line in lines {
            agent.comes_back(line);
        }
    });
}

#[test]
fn writes_in_place() {
    each_comes_back(&[
        python("import mmap; f = open('f', 'r+b'); m = mmap.mmap(f.fileno(), 0); f.close(); m[:4] = b'zzzz'"),
        python("os.pwrite(os.open('f', os.O_WRONLY), b'zzzz', 5000)"),
        python("os.truncate('f', 3)"),
        python("os.ftruncate(os.open('f', os.O_WRONLY | os.O_APPEND), 3)"),
        python("os.open('f', os.O_RDONLY | os.O_TRUNC)"),
        python("os.sendfile(os.open('f', os.O_WRONLY), os.open('a', os.O_RDONLY), 0, 2)"),
        "fallocate --punch-hole --offset 4096 --length 8192 f".to_owned(),
        "touch -r f d/time; printf zzzz 1<> f; touch -r d/time f; rm d/time".to_owned(),
    ]);
}

#[test]
fn writes_by_another_name() {
    each_comes_back(&[
        "echo over > link".to_owned(),
        "rm dirlink/x".to_owned(),
        "cd d; echo over > ../d/./../f".to_owned(),
        "echo over > \"$PWD/f\"".to_owned(),
        "exec 3< f; echo over > /dev/fd/3".to_owned(),
        "echo over > /proc/self/cwd/f".to_owned(),
        "ln -s made dangling; echo new > dangling".to_owned(),
        python("d = os.open('d', os.O_RDONLY); os.rename('d', 'e'); os.unlink('x', dir_fd=d)"),
        python("os.fchmod(os.open('f', os.O_RDONLY), 0o700)"),
        python("import threading; threading.Thread(target=os.unlink, args=['f']).start()"),
    ]);
}

#[test]
fn a_write_through_a_hard_link_is_undone_under_every_name() {
    in_each(EVERY_WAY, |scene| {
        let mut agent = scene.agent(&[]);
        agent.comes_back("ln a twin; echo over > twin");
        agent.comes_back("ln a twin; echo over > twin; rm twin");
        scene.you("mkdir d; ln a d/twin");
        agent.comes_back("echo over > d/twin");
    });
}

#[test]
fn a_saved_file_is_not_changed_through_a_name_that_it_still_has() {
    in_each(EVERY_WAY, |scene| {
        scene.you("echo kept > f; ln f twin");
        let mut agent = scene.agent(&[]);
        let id = agent.run("rm f").id();
        scene.you("echo typed > twin");
        agent.undo(&id);
        assert_eq!([scene.text("f"), scene.text("twin")], ["kept", "typed"]);
    });
}

#[test]
fn renames_in_any_order() {
    each_comes_back(&[
        "mv a t; mv f a; mv t f".to_owned(),
        "echo more >> d/x; mv d e; echo again >> e/x".to_owned(),
        "mv d e; mkdir d; echo other > d/x".to_owned(),
        "mv d e; rm -r e".to_owned(),
        "mkdir n; mv a f d n; mv n m; rm m/d/x".to_owned(),
        "exec 3>> f; mv f g; echo more >&3".to_owned(),
        "exec 3<> f; rm f; echo over >&3".to_owned(),
        "mv d/x x; rmdir d; mv x d".to_owned(),
        python("import ctypes; assert ctypes.CDLL(None).renameat2(-100, b'd', -100, b'f', 2) == 0"),
        python(
            "t = os.open('.', os.O_TMPFILE | os.O_WRONLY); os.write(t, b'new'); d = os.open('.', os.O_RDONLY); \
                os.link(f'/proc/self/fd/{t}', 'made', dst_dir_fd=d)",
        ),
    ]);
}

#[test]
fn a_call_that_hides_its_flags_is_seen_or_refused() {
    // `openat2` is 437 on every architecture, and 0o1001 is `O_WRONLY | O_TRUNC`.
    let openat2 =
        "import ctypes as c; c.CDLL(None).syscall(437, -100, b'a', (c.c_uint64 * 3)(0o1001, 0, 0), c.c_size_t(24))";
    in_each(EVERY_WAY, |scene| {
        scene.agent(&[]).loses_nothing(&python(openat2));
    });
}

#[test]
fn what_leaves_no_difference_is_no_change() {
    in_each(EVERY_WAY, |scene| {
        scene.you(SETUP);
        let mut agent = scene.agent(&[]);
        for line in [": >> f", "echo 1 > a", "mv d e; mv e d", "echo t > t; rm t", "rmdir d 2>&- || touch f"] {
            assert_eq!(agent.run(line).text, "exit code 0", "{line}");
        }
    });
}

#[test]
fn a_deep_tree_comes_and_goes() {
    each_comes_back(&["mkdir -p $(printf 'n/%.0s' $(seq 300))".to_owned()]);
}
