//! What a reader of a PDF sees is what `read_file` gives.

use toolcrib_testing::documents::{annotated_pdf, pdf, stream};

use super::documents::read;

/// The text of a file with one page, after `[page 1 of 1`.
fn annotated(content: &str, annotations: &str) -> String {
    let text = read("a.pdf", &annotated_pdf(&[stream("", content.as_bytes())], annotations));
    text.trim_start_matches("[page 1 of 1").trim_start_matches("]\n").trim_end().to_owned()
}

fn page(content: &str) -> String {
    annotated(content, "")
}

/// Draws each text at its place, in 12 points.
fn placed(texts: &[(u32, u32, &str)]) -> String {
    texts.iter().map(|(x, y, text)| format!("BT /F 12 Tf {x} {y} Td ({text}) Tj ET\n")).collect()
}

#[test]
fn an_empty_cell_keeps_the_next_one_in_its_column() {
    let expected = "| Item | Debit | Credit |\n| Rent | 500 |  |\n| Refund |  | 80 |";
    let content = "BT /F 12 Tf 72 700 Td (Item) Tj 100 0 Td (Debit) Tj 100 0 Td (Credit) Tj
        -200 -20 Td (Rent) Tj 100 0 Td (500) Tj -100 -20 Td (Refund) Tj 200 0 Td (80) Tj ET";
    assert_eq!(page(content), expected);

    let header = [(72, 700, "Item"), (172, 700, "Debit"), (272, 700, "Credit")];
    let right_aligned = [(72, 680, "Rent"), (240, 680, "500"), (72, 660, "Refund"), (346, 660, "80")];
    let column_by_column = [(72, 680, "Rent"), (72, 660, "Refund"), (172, 680, "500"), (272, 660, "80")];
    for body in [right_aligned, column_by_column] {
        assert_eq!(page(&(placed(&header) + &placed(&body))), expected);
    }
}

#[test]
fn columns_that_have_only_a_heading_are_kept() {
    let header = [(72, 700, "Item"), (172, 700, "Debit"), (272, 700, "Credit"), (372, 700, "Fee")];
    let body = [(72, 680, "Refund"), (272, 680, "80"), (72, 660, "Interest"), (272, 660, "12")];
    let expected = "| Item | Debit | Credit | Fee |\n| Refund |  | 80 |  |\n| Interest |  | 12 |  |";
    assert_eq!(page(&(placed(&header) + &placed(&body))), expected);
}

#[test]
fn a_row_whose_cells_wrap_stays_one_row() {
    let cells = placed(&[
        (72, 700, "Item"),
        (172, 700, "Debit"),
        (272, 700, "Credit"),
        (72, 680, "Refund of"),
        (72, 666, "deposit"),
        (272, 680, "80"),
        (72, 646, "Rent"),
        (172, 646, "500"),
        (72, 626, "That is all for this month, thank you."),
    ]);
    let expected = "| Item | Debit | Credit |\n| Refund of<br>deposit |  | 80 |\n| Rent | 500 |  |\nThat is all for this month, thank you.";
    assert_eq!(page(&cells), expected);
}

#[test]
fn a_table_keeps_its_columns_on_the_next_page() {
    let first =
        placed(&[(72, 700, "Item"), (172, 700, "Debit"), (272, 700, "Credit"), (72, 680, "Rent"), (172, 680, "500")]);
    let second = placed(&[(72, 700, "Refund"), (272, 700, "80"), (72, 680, "Gift"), (272, 680, "20")]);
    let text = read("a.pdf", &pdf(&[first, second].map(|content| stream("", content.as_bytes()))));
    assert!(text.ends_with("[page 2 of 2]\n| Refund |  | 80 |\n| Gift |  | 20 |\n"), "{text}");
}

#[test]
fn columns_of_prose_and_hanging_lists_are_no_tables() {
    let columns = [(72, 700, "One goes"), (72, 686, "on here."), (300, 700, "Two goes"), (300, 686, "on there.")];
    assert_eq!(page(&placed(&columns)), "One goes\non here.\nTwo goes\non there.");
    assert_eq!(
        page(&placed(&[(72, 700, "1."), (110, 700, "Pay"), (72, 686, "2."), (110, 686, "Ship")])),
        "1.  Pay\n2.  Ship"
    );
}

#[test]
fn text_that_is_not_drawn_is_left_out() {
    let (current, old) = (placed(&[(72, 700, "Total 500")]), placed(&[(72, 680, "Total 900")]));
    for hiding in ["3 Tr", "/Clear gs", "/OC/Off BDC", "/OC/Both BDC", "/OC/Off BDC /OC/On BDC"] {
        assert_eq!(page(&format!("{current}{hiding} {old}")), "; hidden text is left out]\nTotal 500", "{hiding}");
    }
    assert_eq!(page(&format!("q 3 Tr Q /OC/Off BDC EMC /OC/On BDC {current} EMC {old}")), "Total 500\nTotal 900");
    assert_eq!(annotated(&current, "<</Subtype/FreeText/Contents(Draft)/OC 5 0 R>>"), "Total 500");
}

#[test]
fn the_invisible_text_over_a_scan_is_given() {
    let scan = format!("q 600 0 0 800 0 0 cm /Scan Do Q q 3 Tr {} Q ", placed(&[(72, 700, "Total 900")]));
    assert_eq!(page(&scan), "Total 900");
    assert_eq!(page(&(scan + &placed(&[(72, 680, "Received")]))), "Total 900\nReceived");
}

#[test]
fn text_that_cannot_be_made_out_is_marked() {
    let text = placed(&[(72, 700, "Fee 40")]);
    for (content, expected) in [
        (format!("1 g {text}"), "[hidden: Fee 40]"),
        (format!("0 0 1 rg 60 690 99 30 re f {text}"), "[hidden: Fee 40]"),
        (format!("{text} 1 g 60 690 99 30 re f"), "[hidden: Fee 40]"),
        (format!("0 0 9 9 re W n {text}"), "[hidden: Fee 40]"),
        (placed(&[(900, 700, "Fee 40")]), "[hidden: Fee 40]"),
        (text.replace("12 Tf", "0.5 Tf"), "[hidden: Fee 40]"),
        (format!("60 690 99 30 re f 1 g {text}"), "Fee 40"),
        (format!("q 600 0 0 800 0 0 cm /Scan Do Q 1 g {text}"), "Fee 40"),
        (format!("{text} /Half gs 1 1 0 rg 60 690 99 30 re f"), "Fee 40"),
    ] {
        assert_eq!(page(&content), expected, "{content}");
    }
}

#[test]
fn text_that_is_struck_out_is_marked() {
    let text = placed(&[(72, 700, "Fee 40 Fee 55")]);
    for (drawn, annotation, expected) in [
        ("72 703.5 m 109 703.5 l S", "", "~~Fee 40~~ Fee 55"),
        ("72 703 37 0.8 re f", "", "~~Fee 40~~ Fee 55"),
        ("", "<</Subtype/StrikeOut/Rect[0 0 600 800]/QuadPoints[72 712 109 712 72 697 109 697]>>", "~~Fee 40~~ Fee 55"),
        ("72 698.5 m 109 698.5 l S", "", "Fee 40 Fee 55"),
        ("0 703.5 m 600 703.5 l S", "", "Fee 40 Fee 55"),
    ] {
        assert_eq!(annotated(&format!("{text}{drawn}"), annotation), expected, "{drawn}");
    }
}

#[test]
fn a_link_keeps_its_address() {
    let link = "<</Subtype/Link/Rect[72 695 140 712]/A<</S/URI/URI(https://example.com/form)>>>>";
    assert_eq!(annotated(&placed(&[(72, 700, "Order form")]), link), "[Order form](https://example.com/form)");
    assert_eq!(annotated(&placed(&[(72, 600, "Logo")]), link), "Logo\n[link: https://example.com/form]");
}

#[test]
fn raised_and_lowered_text_is_marked() {
    let script = |rise: i32, text: &str| format!("/F 8 Tf {rise} Ts ({text}) Tj /F 12 Tf 0 Ts");
    let content = format!(
        "BT /F 12 Tf 72 700 Td (101) Tj {} ( and 2) Tj {} ( and x) Tj {} {} (.) Tj ET",
        script(-2, "2"),
        script(4, "n+1"),
        script(-2, "i"),
        script(5, "2")
    );
    assert_eq!(page(&content), "101_2 and 2^(n+1) and x_i^2.");
}

#[test]
fn a_fraction_is_told_from_the_line_over_a_sum() {
    let bar = "81 703 14 0.4 re f";
    let fraction = placed(&[(72, 700, "2"), (85, 706, "1"), (81, 691, "16"), (99, 700, "cups")]);
    assert_eq!(page(&format!("{fraction}{bar}")), "2 1/16 cups");
    let sum = placed(&[(20, 706, "Rent"), (81, 706, "10"), (81, 691, "16")]);
    assert_eq!(page(&format!("{sum}{bar}")), "Rent  10\n16");
}

#[test]
fn a_heading_parts_two_tables() {
    let first = placed(&[(72, 700, "A"), (172, 700, "B"), (272, 700, "C"), (72, 682, "1"), (272, 682, "3")]);
    let second = placed(&[(72, 640, "D"), (130, 640, "E"), (220, 640, "F"), (130, 622, "5"), (220, 622, "6")]);
    let text = page(&[first, placed(&[(72, 660, "Next")]), second].concat());
    assert_eq!(text, "| A | B | C |\n| 1 |  | 3 |\n\nNext\n| D | E | F |\n|  | 5 | 6 |");
}

#[test]
fn a_root_ends_where_its_bar_does() {
    let sign = "/Span<</ActualText<FEFF221A>>>BDC BT /F 12 Tf 90 706 Td (v) Tj ET EMC ";
    let halves = placed(&[(96, 706, "a+1"), (100, 691, "2")]);
    let content = [&placed(&[(72, 700, "x=")]), sign, &halves, "96 717 21 0.4 re f 90 703 27 0.4 re f"].concat();
    assert_eq!(page(&content), "x= (root(a+1))/2");
}
