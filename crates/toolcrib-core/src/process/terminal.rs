//! Turns what a program wrote for a terminal into plain text.
//!
//! Escape sequences are dropped, but those that erase are obeyed. A carriage return by itself starts a new line, and the
//! old one goes only if [`progress`](super::progress) finds that it was redrawn.

use super::progress::redraws;
use crate::text::decode_output;

const ESCAPE: u8 = 0x1b;

/// Anything longer is not taken for an escape sequence, so a stray escape byte cannot swallow the output.
const MAX_SEQUENCE_BYTES: usize = 2048;

/// `bytes` as text, without colours and other escape sequences, and with only the last state of a redrawn line.
pub fn clean(bytes: &[u8]) -> String {
    let text = decode_output(bytes).text;
    let mut screen = Screen { text: String::with_capacity(text.len()), ..Screen::default() };
    let mut rest = &*text;
    while let Some(at) = rest.bytes().position(|byte| byte.is_ascii_control() && byte != b'\t') {
        screen.print(&rest[..at]);
        let mut length = 1;
        match rest.as_bytes()[at] {
            b'\n' => screen.new_line(),
            b'\r' => screen.carriage_return(),
            0 => screen.print("\\0"),
            0x08 if screen.text.len() > screen.line_start => drop(screen.text.pop()),
            ESCAPE => {
                // An unfinished sequence is no text either: the escape that ends it may be held back for the next read.
                length = sequence_length(&rest.as_bytes()[at..]).unwrap_or(rest.len() - at);
                screen.obey(&rest[at..at + length]);
            }
            _ => {}
        }
        rest = &rest[at + length..];
    }
    screen.print(rest);
    screen.settle();
    screen.text
}

/// How much of `bytes` can be cleaned now: all but a character or an escape sequence that has only begun.
pub fn complete_prefix(bytes: &[u8]) -> usize {
    let begun = |at: &usize| std::str::from_utf8(&bytes[*at..]).is_err_and(|e| e.error_len().is_none());
    let end = (bytes.len().saturating_sub(3)..bytes.len()).rev().find(begun).unwrap_or(bytes.len());
    let recent = end.saturating_sub(MAX_SEQUENCE_BYTES);
    let escape = memchr::memrchr(ESCAPE, &bytes[recent..end]).map(|at| recent + at);
    escape.filter(|at| sequence_length(&bytes[*at..end]).is_none()).unwrap_or(end)
}

/// The length of the escape sequence that `bytes` starts with, or `None` if more bytes may complete it.
fn sequence_length(bytes: &[u8]) -> Option<usize> {
    let window = &bytes[..bytes.len().min(MAX_SEQUENCE_BYTES)];
    let after = |skipped: usize, goes_on: fn(u8) -> bool| {
        window[skipped..].iter().position(|byte| !goes_on(*byte)).map(|at| skipped + at)
    };
    let with_final = |at: usize| at + usize::from(window[at].is_ascii_graphic());
    let length = match *window.get(1)? {
        b'[' => after(2, |byte| (0x20..0x40).contains(&byte)).map(with_final),
        b']' | b'P' | b'_' => after(2, |byte| !matches!(byte, 0x07 | b'\n' | ESCAPE)),
        _ => after(1, |byte| (0x20..0x30).contains(&byte)).map(with_final),
    };
    length.or((window.len() == MAX_SEQUENCE_BYTES).then_some(1))
}

#[derive(Default)]
struct Screen {
    text: String,
    line_start: usize,
    /// How many carriage returns have come since the last text.
    returns: usize,
    /// The cursor was sent to the line's start by an escape sequence, so the next text replaces the line.
    overwrites: bool,
    /// Where the line starts that a carriage return ended, and that the current one may turn out to redraw.
    earlier_start: Option<usize>,
    /// A carriage return came before any text, since the last line feed.
    is_led: bool,
}

impl Screen {
    fn print(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }

        let returns = std::mem::take(&mut self.returns);
        if std::mem::take(&mut self.overwrites) {
            self.text.truncate(self.line_start);
        } else if returns > 0 && self.text.len() > self.line_start {
            self.earlier_start = Some(self.line_start);
            self.text.extend(std::iter::repeat_n('\n', returns));
            self.line_start = self.text.len();
        }
        self.text.push_str(text);
    }

    fn carriage_return(&mut self) {
        self.settle();
        self.is_led |= self.text.len() == self.line_start;
        self.returns += 1;
    }

    fn new_line(&mut self) {
        self.settle();
        self.text.push('\n');
        *self = Self { line_start: self.text.len(), text: std::mem::take(&mut self.text), ..Self::default() };
    }

    /// Now that the current line is complete, drops the earlier one if this redraws it.
    fn settle(&mut self) {
        let Some(earlier_start) = self.earlier_start else { return };
        let (earlier, current) = self.text[earlier_start..].split_at(self.line_start - earlier_start);
        if redraws(earlier.trim_end_matches('\n'), current, self.is_led) {
            self.drop_earlier();
        }
        self.earlier_start = None;
    }

    fn drop_earlier(&mut self) {
        if let Some(earlier_start) = self.earlier_start.take() {
            self.text.replace_range(earlier_start..self.line_start, "");
            self.line_start = earlier_start;
        }
    }

    fn obey(&mut self, sequence: &str) {
        let command = sequence.strip_prefix("\x1b[").unwrap_or_default();
        // A program that erases or moves is drawing, so its carriage return was no line end.
        if command.ends_with(['A', 'F', 'G', 'J', 'K']) {
            self.drop_earlier();
        }

        match command {
            "G" | "0G" | "1G" => self.overwrites = true,
            "2K" => self.text.truncate(self.line_start),
            "K" | "0K" | "J" | "0J" if self.returns > 0 || self.overwrites => self.text.truncate(self.line_start),
            up if up.ends_with(['A', 'F']) => {
                for _ in 0..up[..up.len() - 1].parse::<u8>().unwrap_or(1) {
                    let above = &self.text.as_bytes()[..self.line_start.saturating_sub(1)];
                    self.line_start = memchr::memrchr(b'\n', above).map_or(0, |at| at + 1);
                }
                self.text.truncate(self.line_start);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn leaves_what_a_terminal_would_show() {
        let cases: &[(&[u8], &str)] = &[
            (b"1%\r50%\r\x1b[32m100%\x1b[0m\n", "100%\n"),
            (b"a\r\nb\r\r\n\tc\r", "a\nb\n\tc"),
            (b"building\r\x1b[Kdone\n", "done\n"),
            (b"keep\na 1%\nb 1%\n\x1b[2Aa 9%\nb 9%\n", "keep\na 9%\nb 9%\n"),
            (b"\x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\ \x1b]0;title\x07\x1b(Bend", "link end"),
            (b"_\x08b\n\x08x", "b\nx"),
            (b"a\0b", "a\\0b"),
            (b"le caf\xE9 est tr\xE8s bon\n", "le café est très bon\n"),
            (b"\xC3\xA9 \xC3", "é \u{FFFD}"),
            (b"\x1b]never closed\nnext", "\nnext"),
            (b"cut\x1b[3", "cut"),
        ];
        for (bytes, text) in cases {
            assert_eq!(clean(bytes), *text, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn a_carriage_return_erases_no_data() {
        for rows in [
            "id,qty\r1,5\r2,7",
            "1\r12\r12\r\r-12\r1.2",
            "a,5%\rb,7%\rb,9%",
            "Alice 5%\rBob 7%",
            "2019 5%\r2020 7%",
            "5% apples\r7% pears",
            "Tax 5% food\rTax 20% goods",
            "Order 1/3 apples\rOrder 2/3 pears",
            "Balance + 50\rBalance - 50",
            "rate\t5%\rrate\t7%",
            "1/2/2020 5\r1/3/2020 7",
            "MSH|^~|A\rOBX|1|5\rOBX|2|7",
        ] {
            assert_eq!(clean(format!("{rows}\r").as_bytes()), rows.replace('\r', "\n"));
        }
        assert_eq!(clean(b"\r1,5\r2,7"), "1,5\n2,7");
        assert_eq!(clean(b"Get  5%\rGet 10%\rerror: disk full\n"), "Get 10%\nerror: disk full\n");
    }

    #[test]
    fn progress_collapses() {
        for frames in [
            "Receiving objects:   7% (7/100)\rReceiving objects: 100% (100/100), 1.2 MiB | 3 MiB/s, done.",
            "\r  0%|          | 0/9 [00:00<?, ?it/s]\r 55%|█████▌    | 5/9 [00:01<00:01, 4.1it/s]\r100%|███| 9/9 [00:02]",
            "\r  0     0    0     0 --:--:--     0\r100  100M  100  100M  0:00:02 45.0M",
            "Receiving objects:  9% (9/100), 900.00 KiB | 90 KiB/s\rReceiving objects: 50% (50/100), 1.2 MiB | 3 MiB/s",
            "[=>   ] 1/4\r[===> ] 3/4\r[=====] 4/4",
            "⠋ Linking\r⠙ Linking\r- Linking\rLinking...",
            "Reading lists... 0%\rReading lists... 98%",
            "waiting\r       \rdone   ",
            "\r[1/2] cc a.c\x1b[K\r[2/2] ld app",
        ] {
            let erased = if frames.contains('\x1b') { "\x1b[K" } else { "" };
            assert_eq!(clean(format!("{frames}{erased}").as_bytes()), frames.rsplit('\r').next().unwrap());
        }
    }

    #[test]
    fn a_stream_read_in_two_parts_gives_the_same_text() {
        let whole = "a\x1b[1;32m語\x1b[\x1b[0m \x1b]8;;file:///x\x1b\\😀\x1b]8;;\x1b\\é\n".as_bytes();
        for arrived in 0..=whole.len() {
            let (first, second) = whole.split_at(complete_prefix(&whole[..arrived]));
            assert_eq!(clean(first) + &clean(second), "a語 😀é\n", "after {arrived} bytes");
        }
    }

    #[test]
    fn text_after_a_stray_escape_survives_a_cut_inside_a_character() {
        let text = format!("]{}😀😀", "a".repeat(MAX_SEQUENCE_BYTES - 5));
        let whole = format!("\x1b{text}").into_bytes();
        for arrived in MAX_SEQUENCE_BYTES - 5..=whole.len() {
            let (first, second) = whole.split_at(complete_prefix(&whole[..arrived]));
            assert_eq!(clean(first) + &clean(second), text, "after {arrived} bytes");
        }
    }

    #[test]
    fn no_bytes_leave_a_control_character() {
        let alphabet = b"\x1b\x1b[]A2K;\r\n\x08\x07a\xC3\xA9\xFF ";
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let bytes: Vec<u8> = (0..random.usize(..16)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            assert!(!clean(&bytes).contains(['\x1b', '\r', '\x08']), "{}", bytes.escape_ascii());
        }
    }
}
