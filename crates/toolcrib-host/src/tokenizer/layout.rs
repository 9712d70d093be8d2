//! A vocabulary's table, which `build.rs` writes.
//!
//! It holds little-endian 32-bit words: the number of slots, the slots, and where each token starts in the table, by
//! rank. The tokens' bytes follow. A slot is zero, or a tag above a rank.

pub const RANK_MASK: u32 = (1 << 18) - 1;

/// The slots that a token may be in, in order, and its tag.
pub fn probes(token: &[u8], slots: usize) -> (impl Iterator<Item = usize> + use<>, u32) {
    let hash = token.iter().fold(1u64, |hash, byte| (hash ^ u64::from(*byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let tag = (hash >> 12) as u32 & !RANK_MASK | 1 << 31;
    (((hash >> 44) as usize..).map(move |slot| slot & (slots - 1)), tag)
}
