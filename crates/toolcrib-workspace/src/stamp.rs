//! Stamps: how anything that remembers a file or a directory can tell, from one `stat`, that it has not changed since.

use std::time::{Duration, SystemTime};

use toolcrib_sys::fs::{FileTime, Stat};

/// The tick of a file system's clock, unless it counts whole seconds.
pub const TICK: Duration = Duration::from_millis(20);
/// The tick of the coarsest clock, which is FAT's.
const COARSE_TICK: Duration = Duration::from_secs(2);

/// A number that differs after any write, even one that keeps the size and the modification time. It is never zero.
pub fn stamp(stat: &Stat) -> u64 {
    stamp_of(stat.inode(), stat.size(), stat.modified(), stat.changed(), stat.mode())
}

/// The stamp of a file whose metadata someone else has recorded.
pub fn stamp_of(inode: u64, size: u64, modified: FileTime, changed: FileTime, mode: u32) -> u64 {
    let facts: [i128; 7] = [
        inode.into(),
        size.into(),
        modified.seconds.into(),
        modified.nanoseconds.into(),
        changed.seconds.into(),
        changed.nanoseconds.into(),
        mode.into(),
    ];

    let mut mixed = 0_u64;
    for fact in facts {
        mixed = (mixed.rotate_left(29) ^ fact as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }
    mixed | 1
}

/// The stamp, unless the file changed within `margin`: a second write in the same tick would not show in it.
pub fn settled_stamp(stat: &Stat, margin: Duration) -> Option<u64> {
    let changed = stat.changed();
    let margin = if changed.nanoseconds == 0 { margin.max(COARSE_TICK) } else { margin };
    let changed = Duration::new(changed.seconds.try_into().unwrap_or(0), changed.nanoseconds);
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (now >= changed + margin).then(|| stamp(stat))
}
