//! The one writer of inline text, lists, tables and formulas, for Word files, PDFs and web pages.
//!
//! A reader works out what a person would see, and tells a [`Writer`]. How that is spelled is decided only here, so the
//! same thing reads the same in every format:
//!
//! | Seen | Written |
//! | --- | --- |
//! | Raised and lowered text | `2^(n+1)`, `H_2O` |
//! | Struck out, or probably not visible | `~~40~~`, `[hidden: 40]` |
//! | A link | `[text](url)` |
//! | A list's label | `b.`, `IV.`, `第二章`, from [`Numerals`] |
//! | A table | `\| a \|  \| c \|`, from a [`Table`] |
//! | An equation | `2 (1/2)`, from a [`Formula`] |

// Each reader uses a part of it.
#![cfg_attr(not(all(feature = "documents", feature = "web")), allow(dead_code, unused_imports))]

mod formula;
mod inline;
mod numerals;
mod table;
mod writer;

pub(crate) use formula::Formula;
pub(crate) use inline::{Mark, Script, Style};
pub(crate) use numerals::Numerals;
pub(crate) use table::{Extent, Header, Table};
pub(crate) use writer::Writer;
