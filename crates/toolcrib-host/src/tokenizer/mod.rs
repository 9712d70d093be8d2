//! Counts tokens in OpenAI's byte-pair encodings, from tables in the binary that processes share and need not load.

mod layout;
mod pieces;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use toolcrib_core::Tokenizer;

static O200K: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/o200k_base"));
static CL100K: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/cl100k_base"));

pub(crate) struct Tiktoken {
    table: &'static [u8],
    first_piece: fn(&str) -> usize,
}

/// The parts of a piece that is being merged, each known by where it starts.
#[derive(Default)]
struct Parts {
    /// For each byte, where the part before it starts and where its own ends. An end of zero marks a byte inside a part.
    links: Vec<(usize, usize)>,
    /// The rank, start and end of each two neighbours that make a token, or once did.
    pairs: BinaryHeap<Reverse<(u32, usize, usize)>>,
}

impl Tiktoken {
    pub fn for_model(model: &str) -> Self {
        match model == "cl100k_base" || tiktoken::model_to_encoding(model) == Some("cl100k_base") {
            true => Self { table: CL100K, first_piece: pieces::cl100k },
            false => Self { table: O200K, first_piece: pieces::o200k },
        }
    }

    fn rank(&self, token: &[u8]) -> Option<u32> {
        let word = |at: usize| u32::from_le_bytes(self.table.as_chunks().0[at]);
        let slots = word(0) as usize;
        let start = |rank: u32| word(1 + slots + rank as usize) as usize;
        let (probes, tag) = layout::probes(token, slots);
        let filled = probes.map(|slot| word(1 + slot)).take_while(|slot| *slot != 0);
        let mut ranks = filled.map(|slot| slot ^ tag).filter(|rank| *rank <= layout::RANK_MASK);
        ranks.find(|rank| &self.table[start(*rank)..start(rank + 1)] == token)
    }

    /// Joins neighbours, the lowest rank first, and gives the number of parts that are left.
    fn merge(&self, piece: &[u8], Parts { links, pairs }: &mut Parts) -> usize {
        let pair = |start: usize, end: usize| Some(Reverse((self.rank(&piece[start..end])?, start, end)));
        links.clear();
        links.extend((0..piece.len()).map(|at| (at.wrapping_sub(1), at + 1)));
        pairs.extend((2..=piece.len()).filter_map(|end| pair(end - 2, end)));
        let mut count = piece.len();
        while let Some(Reverse((_, start, end))) = pairs.pop() {
            let (before, middle) = links[start];
            if middle == 0 || links.get(middle).is_none_or(|second| second.1 != end) {
                continue;
            }
            (links[start].1, links[middle].1, count) = (end, 0, count - 1);
            if start > 0 {
                pairs.extend(pair(before, end));
            }
            if let Some(after) = links.get_mut(end) {
                after.0 = start;
                pairs.extend(pair(start, after.1));
            }
        }
        count
    }
}

impl Tokenizer for Tiktoken {
    fn count(&self, mut text: &str) -> usize {
        let (mut count, mut parts) = (0, Parts::default());
        while !text.is_empty() {
            let (piece, rest) = text.split_at((self.first_piece)(text));
            let is_token = piece.len() == 1 || self.rank(piece.as_bytes()).is_some();
            count += if is_token { 1 } else { self.merge(piece.as_bytes(), &mut parts) };
            text = rest;
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each kind of character in and outside ASCII, and what the encodings treat specially.
    const FRAGMENTS: &str = "a,the,Word,HTTP,É,é,ǅ,ʰ,日本,ि,क,\u{301},7,2024,٣,½, , ,   ,\t,\u{a0},\u{2028},\u{85},\n,\r\n,\r,\
                             /,//,.,(,│,🦀,\u{200d},\0,','s,'ſ,'T,'re,'VE,'m,'Ll,'d,_,<|endoftext|>";

    #[test]
    fn counts_agree_with_another_implementation() {
        let mut samples =
            vec![include_str!("../settings.rs").to_owned(), "a".repeat(3000) + &" ".repeat(3000) + &"9".repeat(100)];
        let (mut random, fragments) = (fastrand::Rng::with_seed(1), Vec::from_iter(FRAGMENTS.split(',')));
        for _ in 0..4000 {
            samples.push((0..random.usize(..12)).map(|_| fragments[random.usize(..fragments.len())]).collect());
        }
        samples.extend((0..300).map(|_| (0..20).map(|_| random.char(..'\u{3400}')).collect()));
        for (model, peer) in [("claude-sonnet", tiktoken_rs::o200k_base()), ("gpt-4", tiktoken_rs::cl100k_base())] {
            let (ours, peer) = (Tiktoken::for_model(model), peer.unwrap());
            for sample in &samples {
                assert_eq!(ours.count(sample), peer.encode_ordinary(sample).len(), "{model}: {sample:?}");
            }
            let tokens = (0..100_000).step_by(7).map(|rank| (rank, peer.decode_bytes(&[rank]).unwrap()));
            tokens.for_each(|(rank, token)| assert_eq!(ours.rank(&token), Some(rank)));
        }
    }
}
