//! Fonts that draw other characters than their codes say: in Symbol, `m` is μ.

/// The Symbol font from code 0x20 to 0x7E, and from 0xA0 to 0xFE. Pieces of large brackets have no character.
const SYMBOL: [&str; 2] = [
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_�αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼",
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…��↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑�����������⟩∫⌠�⌡���������",
];
/// The ticks, boxes, bullets and arrows. The other signs are pictures that seldom carry meaning.
const WINGDINGS: (&[u8], &str) =
    (b" \xFB\xFC\xFD\xFE\xA8opqrx\xA7ln\x9F\xD8v\xDF\xE0\xE1\xE2\xE8JL(*\xAB", " ✗✓☒☑☐☐☐☐☐☒▪●■•➢❖←→↑↓➔☺☹☎✉★");
const WINGDINGS_2: (&[u8], &str) = (b" OPQRST\xA3", " ✗✓☒☑☒☒☐");

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Font {
    #[default]
    Ordinary,
    Symbol,
    Wingdings,
    Wingdings2,
    OtherPictures,
}

impl Font {
    /// A PDF puts a prefix such as `ABCDEF+` before the name.
    pub fn named(name: &str) -> Self {
        let name = name.rsplit('+').next().unwrap_or(name).to_ascii_lowercase().replace(' ', "");
        match name.trim_end_matches("-regular") {
            "symbol" | "symbolmt" | "standardsymbolsps" => Self::Symbol,
            "wingdings" => Self::Wingdings,
            "wingdings2" => Self::Wingdings2,
            "wingdings3" | "webdings" => Self::OtherPictures,
            _ => Self::Ordinary,
        }
    }

    /// What the font draws for `character`, or `None` if that is not known. Word processors store such a font's codes
    /// as they are, or moved into the private range from U+F000.
    pub fn draws(self, character: char) -> Option<char> {
        let moved = u32::from(character).checked_sub(0xF000).and_then(|code| u8::try_from(code).ok());
        let code = moved.or(u8::try_from(character).ok());
        let listed = |(codes, signs): (&[u8], &str), code| signs.chars().nth(codes.iter().position(|it| *it == code)?);
        match (self, code) {
            // Whatever the font is called, this is the bullet of Word's lists.
            (Self::Ordinary, _) if character == '\u{f0b7}' => Some('•'),
            (Self::Ordinary, _) | (_, None) => Some(character).filter(|character| !is_private(*character)),
            (Self::Symbol, Some(code)) => {
                let at = usize::from(code & 0x7F).checked_sub(0x20)?;
                SYMBOL[usize::from(code >> 7)].chars().nth(at).filter(|sign| *sign != char::REPLACEMENT_CHARACTER)
            }
            (Self::Wingdings, Some(code)) => listed(WINGDINGS, code),
            (Self::Wingdings2, Some(code)) => listed(WINGDINGS_2, code),
            (Self::OtherPictures, Some(code)) => (code == b' ').then_some(' '),
        }
    }
}

/// Such a character means what its font says, and nothing to a reader without that font.
pub(super) fn is_private(character: char) -> bool {
    ('\u{e000}'..='\u{f8ff}').contains(&character)
}
