//! How anything that remembers a file knows that it has not changed since: the sweep, the index and the sandbox's masks.

use std::time::{Duration, SystemTime};

use toolcrib_sys::fs::Stat;

/// The tick of a file system's clock, unless it counts whole seconds.
pub const TICK: Duration = Duration::from_millis(20);

/// Differs after any write, even one that keeps the size and the modification time.
pub fn stamp(stat: &Stat) -> u64 {
    let (modified, changed) = (stat.modified(), stat.changed());
    let facts: [i128; 7] = [
        stat.inode().into(),
        stat.size().into(),
        modified.seconds.into(),
        modified.nanoseconds.into(),
        changed.seconds.into(),
        changed.nanoseconds.into(),
        stat.mode().into(),
    ];
    facts
        .into_iter()
        .fold(0, |mixed: u64, fact| (mixed.rotate_left(29) ^ fact as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        | 1
}

/// The stamp, unless the file changed within `margin`: a second write in the same tick would not show in it.
pub fn settled_stamp(stat: &Stat, margin: Duration) -> Option<u64> {
    let margin = if stat.changed().nanoseconds == 0 { margin.max(Duration::from_secs(2)) } else { margin };
    let changed = Duration::new(stat.changed().seconds.try_into().unwrap_or(0), stat.changed().nanoseconds);
    (SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default() >= changed + margin).then(|| stamp(stat))
}
