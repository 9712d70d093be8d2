//! The files that the sandbox's guard reads: git's settings, and files that may hold keys or logins.
#![no_main]

use toolcrib_exec::fuzzing::values_in;
use toolcrib_workspace::classifier::logins::Secrets;
use toolcrib_workspace::git::{Config, Setting};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Whatever comes before it, a setting that names a program must not be overlooked.
    let planted = Config::parse(&[input, b"\n\n[core]\nfsmonitor = x\n"].concat());
    assert!(!planted.is_valid || !planted.settings.iter().all(Setting::is_harmless));

    let lines = |text: &[u8]| text.iter().filter(|byte| **byte == b'\n').count();
    for name in [".npmrc", "key.pem", "account.json", ".env"] {
        values_in(name.as_ref(), input);
        if let Some(secrets) = Secrets::in_bytes(name.as_ref(), input) {
            assert_eq!(lines(&secrets.replaced_by("<hidden>")), lines(input));
            secrets.restored_in(input);
        }
    }
});
