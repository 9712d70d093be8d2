//! A Bloom filter of a file's 4-byte and 6-byte sequences, with ASCII case folded.
//!
//! Each sequence, or *gram*, sets one or two bits of one word. If a gram's bits are not all set, the file does not hold it.
//! If they are, it may.

use std::sync::Arc;

use toolcrib_core::text::{Encoding, SNIFF_BYTES};

const MAX_SCRATCH_WORDS: usize = 1 << 18;
/// A false hit on a file this big costs much, and such files repeat themselves, so they get sparser filters.
const COSTLY_BYTES: usize = 96 << 10;
/// The two characters outside ASCII that match an ASCII letter when case is ignored.
pub const ODD_FOLDS: [char; 2] = ['\u{17f}', '\u{212a}'];

/// Its length is a power of two, or zero for a file in which nothing can match.
#[derive(Clone, PartialEq)]
pub struct Filter(pub Arc<[u64]>);

/// What a sequence sets in a filter: some bits of one word.
#[derive(Clone, Copy, Debug)]
pub struct Gram {
    pub word: usize,
    pub bits: u64,
}

/// Calls `each` for every 4-byte and 6-byte sequence. The longer ones rule out more files, so they get a second bit.
pub fn for_each_gram(bytes: &[u8], mut each: impl FnMut(Gram)) {
    let gram = |sequence: u64, second: u64| {
        let product = u128::from(sequence) * 0x9E37_79B9_7F4A_7C15;
        let hash = (product >> 64) as u32 ^ (product >> 32) as u32 ^ product as u32;
        Gram { word: (hash >> 6) as usize, bits: 1 << (hash & 63) | second << (hash >> 26) }
    };

    let mut window = 0u64;
    for (index, byte) in bytes.iter().enumerate() {
        window = window << 8 | u64::from(byte.to_ascii_lowercase());
        if index >= 3 {
            each(gram(window & 0xFFFF_FFFF, 0));
        }
        if index >= 5 {
            each(gram(window & 0xFFFF_FFFF_FFFF, 1));
        }
    }
}

impl Filter {
    /// The file is binary, so no search looks into it.
    pub fn is_binary(&self) -> bool {
        self.0.is_empty()
    }

    /// `None` if a search would look at other bytes than these, as it does in UTF-16 and legacy encodings.
    pub fn of(bytes: &[u8], scratch: &mut Vec<u64>) -> Option<Self> {
        let Some(encoding) = Encoding::detect(bytes) else {
            // A search judges a large file by its start, so the file counts as binary only if that does.
            return Encoding::detect(&bytes[..bytes.len().min(SNIFF_BYTES)]).is_none().then(|| Self(Arc::new([])));
        };
        let plain = bytes.is_ascii() || str::from_utf8(bytes).is_ok_and(|text| !text.contains(ODD_FOLDS));
        if !encoding.is_utf8() || !plain {
            return None;
        }

        let length = (bytes.len() / 12).next_power_of_two().min(MAX_SCRATCH_WORDS);
        scratch.clear();
        scratch.resize(length, 0);
        let mut words = scratch.as_mut_slice();
        let mask = length - 1;
        for_each_gram(bytes, |gram| words[gram.word & mask] |= gram.bits);

        // Halving a filter keeps every answer true, so it shrinks for as long as enough bits stay clear.
        let most_set_in_64 = if bytes.len() < COSTLY_BYTES { 28 } else { 20 };
        while words.len() > 1 {
            let (low, high) = words.split_at_mut(words.len() / 2);
            let set: usize = low.iter().zip(&*high).map(|(a, b)| (a | b).count_ones() as usize).sum();
            if set > low.len() * most_set_in_64 {
                return Some(Self(low.iter().chain(&*high).copied().collect()));
            }
            for (low_word, high_word) in low.iter_mut().zip(high) {
                *low_word |= *high_word;
            }
            words = low;
        }
        Some(Self(words.into()))
    }

    pub fn may_hold(&self, gram: Gram) -> bool {
        self.0.get(gram.word & self.0.len().wrapping_sub(1)).is_some_and(|word| word & gram.bits == gram.bits)
    }
}
