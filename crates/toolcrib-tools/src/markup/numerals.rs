//! The ways in which lists count: `3`, `c`, `III`, `三`. Text refers to an item by its label, so the label must be right.

const LATIN: &str = "abcdefghijklmnopqrstuvwxyz";
const GREEK: &str = "αβγδεζηθικλμνξοπρστυφχψω";
const RUSSIAN: &str = "абвгдежзиклмнопрстуфхцчшщыэюя";
const KATAKANA: &str = "アイウエオカキクケコサシスセソタチツテトナニヌネノハヒフヘホマミムメモヤユヨラリルレロワ";
const IROHA: &str = "イロハニホヘトチリヌルヲワカヨタレソツネナラムウヰノオクヤマケフコエテアサキユメミシヱヒモセス";

#[derive(Clone, Copy)]
enum System {
    /// Ten digits, written by place.
    Digits(&'static str),
    TwoPlaces,
    /// `1st`, `2nd`.
    Ordinal,
    Roman,
    /// After the last letter come `aa`, `ab`, as on the web.
    Alphabet(&'static str),
    /// After the last letter come `aa`, `bb`, as in Word.
    Doubling(&'static str),
    /// These signs, and after them plain numbers.
    Signs(&'static str),
    /// Zero to nine, then the signs for ten, a hundred and a thousand.
    Chinese(&'static str),
    /// As Chinese, without zeros or a one before a ten, a hundred or a thousand.
    Japanese,
    Nothing,
}

/// A way to write an item's number.
#[derive(Clone, Copy)]
pub(crate) struct Numerals {
    system: System,
    is_upper_case: bool,
}

impl Numerals {
    pub const DECIMAL: Self = Self { system: System::Digits("0123456789"), is_upper_case: false };

    /// By its name in Word (`lowerRoman`), in CSS (`lower-roman`) or in HTML's `type` (`i`). `None` if it is not known.
    pub fn named(name: &str) -> Option<Self> {
        let system = match name {
            "decimal" | "decimalHalfWidth" | "1" => Self::DECIMAL.system,
            "decimalZero" | "decimal-leading-zero" => System::TwoPlaces,
            "ordinal" => System::Ordinal,
            "lowerRoman" | "upperRoman" | "lower-roman" | "upper-roman" | "i" | "I" => System::Roman,
            "lowerLetter" | "upperLetter" => System::Doubling(LATIN),
            "lower-alpha" | "upper-alpha" | "lower-latin" | "upper-latin" | "a" | "A" => System::Alphabet(LATIN),
            "lower-greek" => System::Alphabet(GREEK),
            "russianLower" | "russianUpper" => System::Doubling(RUSSIAN),
            "decimalFullWidth" | "decimalFullWidth2" => System::Digits("０１２３４５６７８９"),
            "ideographDigital" | "cjk-decimal" => System::Digits("〇一二三四五六七八九"),
            "hindiNumbers" | "devanagari" => System::Digits("०१२३४५६७८९"),
            "thaiNumbers" | "thai" => System::Digits("๐๑๒๓๔๕๖๗๘๙"),
            "arabic-indic" => System::Digits("٠١٢٣٤٥٦٧٨٩"),
            "persian" => System::Digits("۰۱۲۳۴۵۶۷۸۹"),
            "chineseCounting"
            | "chineseCountingThousand"
            | "taiwaneseCounting"
            | "taiwaneseCountingThousand"
            | "simp-chinese-informal"
            | "trad-chinese-informal"
            | "cjk-ideographic" => System::Chinese("零一二三四五六七八九十百千"),
            "chineseLegalSimplified" | "simp-chinese-formal" => System::Chinese("零壹贰叁肆伍陆柒捌玖拾佰仟"),
            "ideographLegalTraditional" | "trad-chinese-formal" => System::Chinese("零壹貳參肆伍陸柒捌玖拾佰仟"),
            "japaneseCounting" | "japanese-informal" => System::Japanese,
            "decimalEnclosedCircle" | "decimalEnclosedCircleChinese" => System::Signs("①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳"),
            "ideographTraditional" | "cjk-heavenly-stem" => System::Signs("甲乙丙丁戊己庚辛壬癸"),
            "ideographZodiac" | "cjk-earthly-branch" => System::Signs("子丑寅卯辰巳午未申酉戌亥"),
            "aiueoFullWidth" | "katakana" => System::Signs(KATAKANA),
            "irohaFullWidth" | "katakana-iroha" => System::Signs(IROHA),
            "ganada" | "hangul" => System::Signs("가나다라마바사아자차카타파하"),
            "chosung" | "hangul-consonant" => System::Signs("ㄱㄴㄷㄹㅁㅂㅅㅇㅈㅊㅋㅌㅍㅎ"),
            "none" => System::Nothing,
            _ => return None,
        };
        Some(Self { system, is_upper_case: name.starts_with("upper") || matches!(name, "A" | "I" | "russianUpper") })
    }

    /// A number that the system cannot write is given in plain digits.
    pub fn spell(self, number: i64) -> String {
        let spelled = usize::try_from(number).ok().and_then(|count| self.system.spell(count));
        let spelled = spelled.unwrap_or_else(|| number.to_string());
        if self.is_upper_case { spelled.to_uppercase() } else { spelled }
    }
}

impl System {
    fn spell(self, count: usize) -> Option<String> {
        match self {
            Self::Nothing => Some(String::new()),
            Self::Digits(digits) => places(count).map(|digit| digits.chars().nth(digit)).collect(),
            Self::TwoPlaces => Some(format!("{count:02}")),
            _ if !(1..4000).contains(&count) => None,
            Self::Ordinal => {
                let last = if (11..=13).contains(&(count % 100)) { 0 } else { count % 10 };
                Some(format!("{count}{}", ["th", "st", "nd", "rd"].get(last).unwrap_or(&"th")))
            }
            Self::Roman => Some(roman(count)),
            Self::Signs(signs) => signs.chars().nth(count - 1).map(String::from),
            Self::Doubling(letters) => {
                let size = letters.chars().count();
                Some(letters.chars().nth((count - 1) % size)?.to_string().repeat(count.div_ceil(size)))
            }
            Self::Alphabet(letters) => {
                let size = letters.chars().count();
                let before = self.spell((count - 1) / size).unwrap_or_default();
                Some(format!("{before}{}", letters.chars().nth((count - 1) % size)?))
            }
            Self::Chinese(signs) => {
                let spelled = chinese(count, signs);
                Some(spelled.strip_prefix("一十").map_or(spelled.clone(), |rest| format!("十{rest}")))
            }
            Self::Japanese => {
                let spelled = chinese(count, "零一二三四五六七八九十百千").replace('零', "");
                Some(spelled.replace("一十", "十").replace("一百", "百").replace("一千", "千"))
            }
        }
    }
}

/// The decimal digits of `count`, the highest first.
fn places(count: usize) -> impl Iterator<Item = usize> {
    count.to_string().into_bytes().into_iter().map(|digit| usize::from(digit - b'0'))
}

fn roman(mut count: usize) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut spelled = String::new();
    for (value, numeral) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        spelled += &numeral.repeat(count / value);
        count %= value;
    }
    spelled
}

/// Each digit with the sign of its place. Zeros between two digits are written once.
fn chinese(count: usize, signs: &str) -> String {
    let sign = |index: usize| signs.chars().nth(index);
    let digits: Vec<usize> = places(count).collect();
    let mut spelled = String::new();
    for (index, digit) in digits.iter().enumerate().filter(|(_, digit)| **digit > 0) {
        let place = digits.len() - 1 - index;
        spelled.extend(sign(0).filter(|_| index > 0 && digits[index - 1] == 0));
        spelled.extend(sign(*digit));
        spelled.extend(sign(9 + place).filter(|_| place > 0));
    }
    spelled
}
