//! Each kind of call is reported, with the path of the file that it will really touch.

use super::{Sandbox, Scene, sandboxes};

#[test]
fn every_kind_of_write_is_reported() {
    let script = "
open('a', 'w'); open('a', 'a'); open('a', 'r+'); open('new', 'x'); os.open('b', os.O_RDONLY | os.O_CREAT)
libc.creat(b'c', 0o600); os.truncate('a', 0)
os.mkdir('d'); os.symlink('a', 's'); os.mkfifo('fifo'); os.link('a', 'd/hard')
os.rename('c', 'd/c'); libc.renameat2(-100, b'a', -100, b'new', 2)
os.chmod('a', 0o600); os.chown('s', -1, -1); os.lchown('s', -1, -1); os.fchmod(os.open('new', 0), 0o600); os.utime('a')
d = os.open('d', 0)
os.mkdir('e', dir_fd=d); os.symlink('x', 't', dir_fd=d); os.rename('t', 'u', src_dir_fd=d); os.chmod('c', 0o600, dir_fd=d)
os.rmdir('e', dir_fd=d); os.unlink('c', dir_fd=d); os.unlink('d/hard'); os.unlink('s'); os.rmdir('d/')
socket.socket(socket.AF_UNIX).bind('socket'); socket.socket(socket.AF_UNIX).bind('')
error_of(os.setxattr, 'a', 'user.x', b'')";
    let expected = "write a, append a, write a, create new, write b, write c, write a, \
        create d, create s, create fifo, link a d/hard, rename c d/c, exchange a new, \
        mode a, mode a, mode s, mode new, create d/e, create d/t, rename d/t u, mode d/c, \
        remove d/e, remove d/c, remove d/hard, remove s, remove d, create socket, mode a";

    for sandbox in sandboxes() {
        Scene::new(sandbox, "").python(script).expect("", &expected.split(", ").collect::<Vec<_>>());
    }
}

#[test]
fn reading_is_not_reported() {
    for sandbox in sandboxes() {
        Scene::new(sandbox, "mkdir d; echo x > d/a").shell("cat d/a; ls d; grep -r y . || true").expect("x\na\n", &[]);
    }
}

#[test]
fn links_are_followed_where_the_call_follows_them() {
    let preparation = r#"mkdir -p d/e; touch a d/b; ln -s a rel; ln -s "$PWD/d/b" abs; ln -s d/missing dangling
        ln -s d/e deep; ln -s rel chain; ln -s loop loop; ln -s /dev/null away"#;
    let script = "
for path in ['rel', 'abs', 'dangling', 'chain', 'deep/../b', './d//e/../../a', '/../..' + os.getcwd() + '/a', 'away']:
    open(path, 'w')
os.mkdir('deep/f/'); os.chmod('deep/.', 0o700); os.lchown('deep/', -1, -1)
libc.linkat(-100, b'rel', -100, b'followed', 0x400); libc.linkat(-100, b'rel', -100, b'unfollowed', 0)
os.rename('abs', 'deep/abs'); os.unlink('rel')
os.chdir('deep'); open('g', 'w'); os.unlink('../b')";
    let expected = "write a, write d/b, write d/missing, write a, write d/b, write a, write a, \
        create d/e/f, mode d/e, mode d/e, link a followed, link rel unfollowed, rename abs d/e/abs, remove rel, \
        write d/e/g, remove d/b";

    for sandbox in sandboxes() {
        Scene::new(sandbox, preparation).python(script).expect("", &expected.split(", ").collect::<Vec<_>>());
    }
}

#[test]
fn a_call_that_would_fail_gets_the_kernels_own_error() {
    let script = "
for path in ['loop', 'missing/a', 'missing/../a', 'a/b', 'a/../b', '', 'x' * 256, 'x/' * 2048, '/proc/self/fd/99']:
    print(error_of(os.open, path, os.O_WRONLY | os.O_CREAT), end=' ')
print(error_of(libc.unlink, 8), error_of(libc.unlinkat, 99, b'a', 0), error_of(os.fchmod, 99, 0), error_of(os.rmdir, '.'))
os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone'); print(error_of(os.mkdir, 'a'), error_of(os.unlink, '../a'))";
    let errors = "ELOOP ENOENT ENOENT ENOTDIR ENOTDIR ENOENT ENAMETOOLONG ENAMETOOLONG ENOENT \
        EFAULT EBADF EBADF EINVAL\nENOENT ok\n";

    for sandbox in sandboxes() {
        let outcome = Scene::new(sandbox, "touch a; ln -s loop loop").python(script).finish();
        assert_eq!(outcome.output, errors, "{sandbox:?}");
        assert_eq!(outcome.lines.last().unwrap(), "remove a");
    }
}

#[test]
fn links_in_proc_lead_to_the_callers_own_files() {
    let script = "
a = os.open('a', os.O_RDONLY)
for directory in ['/proc/self/fd', '/dev/fd', '/proc/thread-self/fd', f'/proc/{os.getpid()}/fd', '/proc/self/./fd']:
    open(f'{directory}/{a}', 'w')
open('/proc/self/cwd/b', 'w'); open('/proc/self/root' + os.getcwd() + '/c', 'w')
os.unlink(f'/proc/self/fd/{os.open(\"d\", 0)}/e')
open(f'/proc/self/task/{os.getpid()}/comm', 'w')
print('to a pipe', file=open('/dev/stdout', 'w'), flush=True)
os.dup2(a, 1); open('/dev/stdout', 'a')";
    let expected =
        ["write a", "write a", "write a", "write a", "write a", "write b", "write c", "remove d/e", "append a"];

    for sandbox in sandboxes() {
        Scene::new(sandbox, "mkdir d; touch a d/e").python(script).expect("to a pipe\n", &expected);
    }
}

#[test]
fn a_file_without_a_name_is_reported_when_it_gets_one() {
    let script = "
path = b'/proc/self/fd/%d' % os.open('.', os.O_TMPFILE | os.O_WRONLY)
open(path, 'w'); os.chmod(path, 0o600)
print(error_of(libc.linkat, -100, path, -100, b'named', 0x400))";

    for sandbox in sandboxes() {
        Scene::new(sandbox, "").python(script).expect("ok\n", &["create named"]);
    }
}

#[test]
fn a_file_whose_name_is_unknown_cannot_be_reopened_for_writing() {
    let script = "
kept = os.open('a', 0); os.unlink('a')
print(error_of(open, f'/proc/self/fd/{kept}', 'w'), open('b').read(), end='')
open(f'/proc/self/fd/{os.open(\"c (deleted)\", 0)}', 'w')";

    for sandbox in sandboxes() {
        let scene = Scene::new(sandbox, "echo work > a; ln a b; touch 'c (deleted)'");
        scene.python(script).expect("EACCES work\n", &["remove a", "write c (deleted)"]);
    }
}

#[test]
fn paths_over_4096_bytes_are_resolved_or_refused() {
    let script = "
for _ in range(30):
    os.mkdir('d' * 200); os.chdir('d' * 200)
file = open('a', 'w'); os.rename('a', '../b'); print(error_of(os.fchmod, file.fileno(), 0))";
    let directory = |depth| format!("{}/", "d".repeat(200)).repeat(depth);

    for sandbox in sandboxes() {
        let outcome = Scene::new(sandbox, "").python(script).finish();
        assert_eq!(outcome.output, "ENAMETOOLONG\n");
        let expected = [format!("write {}a", directory(30)), format!("rename {}a {}b", directory(30), directory(29))];
        assert_eq!(outcome.lines[30..], expected);
    }
}

#[test]
fn a_path_may_end_at_the_end_of_its_mapping() {
    let script = "
pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
end = ctypes.addressof(ctypes.c_char.from_buffer(pages)) + mmap.PAGESIZE
pages[mmap.PAGESIZE - 1000:mmap.PAGESIZE] = b'./' * 499 + b'd\\0'
libc.mprotect(ctypes.c_void_p(end), mmap.PAGESIZE, 0)
print(error_of(libc.mkdir, ctypes.c_void_p(end - 1000), 0o700))";

    for sandbox in sandboxes() {
        Scene::new(sandbox, "").python(script).expect("ok\n", &["create d"]);
    }
}

#[test]
fn a_caller_that_changed_its_root_is_followed_there() {
    let script = "
open('before/a', 'w')
if libc.unshare(0x10000000) != 0: print('no user namespace')
os.chroot('jail'); os.chdir('/')
for path in ['/a', '../../b', 'link', 'd/c']: error_of(open, path, 'w')";
    let expected = ["write before/a", "write jail/a", "write jail/b", "write jail/d/e", "write jail/d/c"];

    if sandboxes().contains(&Sandbox::Bubblewrap) {
        Scene::new(Sandbox::None, "mkdir -p before jail/d; ln -s /d/e jail/link").python(script).expect("", &expected);
    }
}

#[test]
fn calls_that_hide_their_work_look_missing() {
    let script = "
how = (ctypes.c_uint64 * 3)(os.O_WRONLY | os.O_TRUNC, 0, 0)
openat2, io_uring_setup, fchmodat2 = 437, 425, 452
print(error_of(libc.syscall, openat2, -100, b'a', how, 24), error_of(libc.syscall, io_uring_setup, 1, 0))
print(error_of(libc.syscall, fchmodat2, -100, b'a', 0, 0), open('a').read(), end='')";

    for sandbox in sandboxes() {
        Scene::new(sandbox, "echo work > a").python(script).expect("ENOSYS ENOSYS\nENOSYS work\n", &[]);
    }
}

#[test]
fn tar_and_git_leave_no_file_unreported() {
    let preparation = "mkdir -p p/d; echo 1 > p/a; echo 2 > p/d/b; ln -s a p/s; ln p/a p/h; tar cf p.tar p; rm -r p";
    let script = "tar xf p.tar; cd p; git init -q; git add .; git -c user.name=n -c user.email=e@x commit -qm one
        git gc -q; cd ..; find p";

    for sandbox in sandboxes() {
        let outcome = Scene::new(sandbox, preparation).shell(script).finish();
        assert!(outcome.output.contains("p/.git/packed-refs\n"), "{}", outcome.output);
        for path in outcome.output.lines() {
            let makes_it = |line: &String| !line.starts_with("mode") && line.ends_with(&format!(" {path}"));
            assert!(outcome.lines.iter().any(makes_it), "{path} under {sandbox:?}");
        }
    }
}

#[test]
fn under_landlock_attributes_change_only_in_writable_places() {
    if !sandboxes().contains(&Sandbox::Landlock) {
        return;
    }
    let decoy = tempfile::NamedTempFile::new().unwrap();
    let script = format!(
        "decoy = {:?}
for path in [decoy, 'link', f'/proc/self/fd/{{os.open(decoy, 0)}}', f'/proc/{{os.getppid()}}/root{{os.getcwd()}}/a', 'a']:
    print(error_of(os.chmod, path, 0o644), error_of(os.utime, path, (1, 2)) == 'ok')
print(oct(os.stat(decoy).st_mode), oct(os.stat('a').st_mode), os.stat('a').st_mtime, error_of(os.chown, 'a', 4242, -1))",
        decoy.path()
    );

    let scene = Scene::new(Sandbox::Landlock, &format!("touch a; chmod 600 a; ln -s {:?} link", decoy.path()));
    let expected = "EROFS False\n".repeat(3) + "EPERM False\nok True\n0o100600 0o100644 2.0 EPERM\n";
    assert_eq!(scene.python(&script).finish().output, expected);
}
