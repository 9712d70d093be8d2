//! Holds a stream of any length in bounded memory, by keeping its start and its end and counting what lay between.

use std::collections::VecDeque;

use toolcrib_core::process::{Captured, complete_prefix};

#[derive(Clone)]
pub struct OutputBuffer {
    head: Vec<u8>,
    head_limit: usize,
    dropped: u64,
    tail: VecDeque<u8>,
    tail_limit: usize,
}

impl OutputBuffer {
    pub fn new(head_limit: usize, tail_limit: usize) -> Self {
        Self { head: Vec::new(), head_limit, dropped: 0, tail: VecDeque::new(), tail_limit }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (first, rest) = bytes.split_at(bytes.len().min(self.head_limit - self.head.len()));
        self.head.extend(first);
        let excess = (self.tail.len() + rest.len()).saturating_sub(self.tail_limit);
        let from_tail = excess.min(self.tail.len());
        self.tail.drain(..from_tail);
        self.tail.extend(&rest[excess - from_tail..]);
        self.dropped += excess as u64;
    }

    pub fn has_dropped(&self) -> bool {
        self.dropped > 0
    }

    pub fn tail(&mut self) -> &[u8] {
        self.tail.make_contiguous()
    }

    pub fn tail_length(&self) -> usize {
        self.tail.len()
    }

    /// The last bytes, as far as they lie in one piece.
    pub fn end(&mut self) -> &[u8] {
        if self.tail.is_empty() { &self.head } else { self.tail.make_contiguous() }
    }

    /// Takes everything.
    pub fn take(&mut self) -> Captured {
        let Self { head, dropped, tail, .. } = std::mem::replace(self, Self::new(self.head_limit, self.tail_limit));
        Captured::default().head(head).dropped(dropped).tail(Vec::from(tail))
    }

    /// Takes everything but a character or an escape sequence that the next bytes will complete.
    pub fn take_complete(&mut self) -> Captured {
        let begun = self.take_begun();
        let taken = self.take();
        self.push(&begun);
        taken
    }

    /// Takes only such a character or escape sequence.
    pub fn take_begun(&mut self) -> Vec<u8> {
        let complete = complete_prefix(self.end());
        if self.tail.is_empty() { self.head.split_off(complete) } else { self.tail.split_off(complete).into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_both_ends_however_the_stream_arrives() {
        let stream: Vec<u8> = (0..100).collect();
        for piece in 1..=100 {
            let mut buffer = OutputBuffer::new(10, 20);
            for bytes in stream.chunks(piece) {
                buffer.push(bytes);
            }
            let kept = buffer.take();
            assert_eq!((&kept.head[..], kept.dropped, &kept.tail[..]), (&stream[..10], 70, &stream[80..]));
        }
    }
}
