//! Unmaps the pages of the running program that it can read from its file again.
//!
//! When a process touches one page of its program, Linux maps the cached pages around it too, 64 KiB at a time. Code
//! that runs once, at the start, therefore leaves many times its size in the resident set. Unmapping loses nothing: the
//! pages stay in the page cache, and one that is needed again comes back with a minor fault.

/// Unmaps the program's code and constants. It does nothing on macOS, or without `/proc`.
pub fn release() {
    #[cfg(target_os = "linux")]
    if crate::platform::is_linux() {
        linux::release();
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::{c_int, c_void};
    use std::ops::Range;

    pub fn release() {
        let Ok(smaps) = std::fs::read_to_string("/proc/self/smaps") else { return };
        let segments = read_only_segments();

        for mapping in unmodified_file_mappings(&smaps) {
            if segments.iter().any(|segment| segment.start <= mapping.start && mapping.end <= segment.end) {
                // SAFETY: the range maps a file, nothing writes to it, and it has no private copy of any page. So every
                // page reads the same after it has been dropped.
                unsafe { libc::madvise(mapping.start as *mut c_void, mapping.len(), libc::MADV_DONTNEED) };
            }
        }
    }

    /// The program's segments that not even the loader writes to, widened to whole pages.
    fn read_only_segments() -> Vec<Range<usize>> {
        unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
            // SAFETY: the loader passes a valid description with `dlpi_phnum` headers, and `found` is the vector below.
            let (object, headers, found) = unsafe {
                let object = &*object;
                let headers = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
                (object, headers, &mut *found.cast::<Vec<Range<usize>>>())
            };
            // SAFETY: it takes no pointer.
            let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;

            for header in headers {
                if header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0 {
                    let start = object.dlpi_addr as usize + header.p_vaddr as usize;
                    found.push(start / page * page..(start + header.p_memsz as usize).next_multiple_of(page));
                }
            }
            // The first object is the program. This stops before the shared libraries.
            1
        }

        let mut found: Vec<Range<usize>> = Vec::new();
        // SAFETY: `visit` uses the pointer as the vector that it is, and only during this call.
        unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
        found
    }

    /// The mappings that hold nothing but their file's bytes. This leaves out a program that a packer has unpacked into
    /// anonymous memory, and one in which a debugger has set a breakpoint.
    fn unmodified_file_mappings(smaps: &str) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        let mut candidate = None;
        for line in smaps.lines() {
            let fields: Vec<&str> = line.split_ascii_whitespace().take(5).collect();
            match fields[..] {
                ["Anonymous:", kib, _] if kib != "0" => candidate = None,
                // This comes after `Anonymous`, and counts private copies that have been swapped out.
                ["Swap:", kib, _] => found.extend(candidate.take().filter(|_| kib == "0")),
                [addresses, permissions, _, _, inode] if !addresses.ends_with(':') => {
                    candidate = range(addresses).filter(|_| inode != "0" && !permissions.contains('w'));
                }
                _ => {}
            }
        }
        found
    }

    fn range(addresses: &str) -> Option<Range<usize>> {
        let (start, end) = addresses.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn only_a_mapping_that_its_file_can_restore_is_chosen() {
            let mapping = |heading: &str, anonymous: u32, swap: u32| {
                format!("{heading}\nRss: 8 kB\nAnonymous: {anonymous} kB\nSwap: {swap} kB\nVmFlags: rd ex mr mw\n")
            };
            let smaps = [
                mapping("1000-3000 r-xp 00000000 fe:00 77 /bin/a b", 0, 0),
                mapping("3000-4000 r--p 00002000 fe:00 77 /bin/a b", 4, 0),
                mapping("4000-5000 r--p 00003000 fe:00 77 /bin/a b", 0, 4),
                mapping("5000-6000 rw-p 00004000 fe:00 77 /bin/a b", 0, 0),
                mapping("6000-7000 r-xp 00000000 00:00 0", 0, 0),
                mapping("8000-9000 r--p 00000000 fe:00 78 /lib/c", 0, 0),
            ];
            assert_eq!(unmodified_file_mappings(&smaps.concat()), [0x1000..0x3000, 0x8000..0x9000]);
        }

        #[test]
        fn a_constant_is_unmapped_and_still_reads_the_same() {
            const MIB: usize = 1 << 20;
            static CONSTANT: [u8; 8 * MIB] = [7; 8 * MIB];
            let is_intact = || std::hint::black_box(&CONSTANT).iter().step_by(4096).all(|byte| *byte == 7);
            let resident_kib = || -> usize {
                let smaps = std::fs::read_to_string("/proc/self/smaps").unwrap();
                let holds_it = |line: &str| {
                    range(line.split(' ').next().unwrap()).is_some_and(|at| at.contains(&CONSTANT.as_ptr().addr()))
                };
                let mut lines = smaps.lines().skip_while(|line| !holds_it(line));
                lines.find_map(|line| line.strip_prefix("Rss:")).unwrap().trim_end_matches("kB").trim().parse().unwrap()
            };

            assert!(is_intact() && resident_kib() >= 8 * 1024);
            release();
            assert!(resident_kib() < 8 * 1024);
            assert!(is_intact());
        }
    }
}
