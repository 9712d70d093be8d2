//! Web pages, with their CSS, MathML and shadow trees, and the writer that documents share with them.
#![no_main]

use toolcrib_tools::fuzzing::page_as_markdown;

libfuzzer_sys::fuzz_target!(|page: &str| {
    let text = page_as_markdown(page);
    assert!(text.len() < page.len() * 100 + (1 << 20), "the page multiplied itself");

    // Whatever a style attribute holds, it affects only its own element.
    let style = page.replace('&', "&amp;").replace('"', "&quot;");
    let text = page_as_markdown(&format!(r#"<p>before</p><p style="{style}">x</p><p>after</p>"#));
    assert!(text.starts_with("before\n") && text.ends_with("\nafter"), "{text}");
});
