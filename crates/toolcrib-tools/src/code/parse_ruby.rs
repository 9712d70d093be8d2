use serde_json::json;
use toolcrib_core::{Tool, arguments};

use super::language::Language;
use super::outline::outline;

arguments! {
    /// Outline a file as Ruby, whatever its name: modules, classes, methods and constants with line ranges.
    pub struct ParseRuby for "parse_ruby" {
        required {
            path: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(|args: ParseRuby, handles| outline(args.path, Some(Language::Ruby), handles))
        .returns::<crate::results::Symbols>()
        .paths(|args| vec![args.path.clone()])
        .example(json!({"path": "bin/deploy"}))
        .into()
}
