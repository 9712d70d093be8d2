//! The `calculator` tool: exact rationals, and guaranteed bounds where a value is irrational.

mod functions;
mod number;
mod parser;
mod print;

use std::time::{Duration, Instant};

use serde_json::json;
use toolcrib_core::{ErrorCode, Output, Result, Tool, arguments, blocking};

use number::{Fault, Precision};

const MAX_EXPRESSION_BYTES: usize = 1 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// Each is tried in turn, until the bounds agree on every digit to be printed.
const PRECISIONS: [Precision; 3] = [Precision(128), Precision(512), Precision(4096)];

arguments! {
    /// Evaluate arithmetic exactly: + - * / // % ^ !, pi, e, and functions such as sqrt, ln, log(x,base), sin (radians), round(x,places), min, gcd, comb.
    pub struct Calculator for "calculator" {
        required {
            /// Such as `2^64 / (3 + 0.5)`
            expression: String,
        }
    }
}

pub(super) fn tool() -> Tool {
    Tool::typed(run).example(json!({"expression": "round(1000 * 1.05^10, 2)"})).into()
}

async fn run(args: Calculator, (): ()) -> Result<Output> {
    if args.expression.len() > MAX_EXPRESSION_BYTES {
        return Err(ErrorCode::TooLarge.with("the expression is over 1 MiB long; work it out in parts"));
    }
    blocking(move || calculate(&args.expression)).await
}

fn calculate(expression: &str) -> Result<Output> {
    let deadline = Instant::now() + TIME_LIMIT;
    let mut last = None;
    for precision in PRECISIONS {
        last = match parser::evaluate(expression, precision, deadline) {
            Ok((value, notes)) => match print::settled(&value) {
                Some(output) => return Ok(output.notes(notes)),
                None => print::unsettled(&value).map(|output| output.notes(notes)),
            },
            Err(Fault::Undecided) => None,
            Err(Fault::Failed(error)) => return Err(error),
        };
    }
    last.ok_or_else(|| {
        ErrorCode::BadExpression.with(
            "1,200 digits of precision do not settle the result: a value lies at or too near a point where a step \
             jumps or is undefined, as in tan(pi/2) or floor(sqrt(2)^2). Simplify it, or round(x, 50) that value first",
        )
    })
}
