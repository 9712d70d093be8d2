use proptest::prelude::*;
use serde_json::json;
use toolcrib::ErrorCode;
use toolcrib_testing::{Workspace, assert_contains, seeded};

#[track_caller]
fn check(cases: &[(&str, &str)], remark: Option<&str>) {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (expression, expected) in cases {
        let answer = tools.ok("calculator", json!({"expression": expression}));
        assert_eq!(answer.lines().next(), Some(*expected), "{expression}");
        assert_eq!(answer.lines().count() > 1, remark.is_some(), "{expression}: {answer}");
        assert_contains(&answer, remark.unwrap_or_default());
    }
}

#[test]
fn exact_answers_have_every_digit() {
    let cases = [
        ("0.1+0.2", "0.3"),
        ("2^200", "1606938044258990275541962092341162602522202993782792835301376"),
        ("2**3**2 - -2^2", "516"),
        ("2^-2 * 3", "0.75"),
        ("1/3*3", "1"),
        ("-7 % 3 + 7 // 2 + 7.5 mod 2", "6.5"),
        ("25! / 1_000", "15511210043330985984000"),
        ("1.5e3 × 2 ÷ 4 − .5", "749.5"),
        ("1e-30", "1e-30"),
        ("0xff & 0b1010 | 1 << 4", "26"),
        ("sqrt(2.25) + cbrt(-27) + 8^(2/3)", "2.5"),
        ("floor(log10(1000)) + log2(1/8) + log(81, 3)", "4"),
        ("round(2.5) + round(-0.125, 2) + round(1250, -2)", "1302.87"),
        ("round(pi, 40)", "3.1415926535897932384626433832795028841972"),
        ("comb(52, 5) + perm(5, 2) + gcd(12, 18) + lcm(4, 6)", "2598998"),
        ("pow(-7, 10^20 + 1, 13)", "2"),
        ("mean([1, 2, 6]) + Math.max(1, 2) + hypot(3, 4) + abs(-1)", "11"),
        ("sin(0) + cos(0) + ln(1) + exp(0) + 0^0 + (-1)^(10^30)", "4"),
    ];
    check(&cases, None);
}

#[test]
fn rounded_answers_say_so_and_are_right_to_the_last_digit() {
    let cases = [
        ("2/3", "0.66666666666666666667"),
        ("sqrt(2)", "1.4142135623730950488"),
        ("ln(2)", "0.69314718055994530942"),
        ("-e", "-2.7182818284590452354"),
        ("sin(radians(30))", "0.5"),
        ("sin(10^22)", "-0.85220084976718880177"),
        ("exp(100)", "2.6881171418161354484e43"),
        ("atan2(1, -1)", "2.3561944901923449288"),
        ("(1 + 1/10^9)^(10^9)", "2.7182818270999043224"),
        ("tanh(10^9)", "1"),
        ("exp(1e-9999)", "1"),
        ("degrees(asin(sin(pi/2)))", "90"),
        // Both lose every digit in floating point.
        ("sqrt(10^100 + 1) - 10^50", "5e-51"),
        ("exp(pi * sqrt(163)) - 262537412640768744", "-7.4992740280181431112e-13"),
    ];
    check(&cases, Some("rounded to 20 significant digits"));
    check(&[("1/7", "0.14285714285714285714")], Some("exactly 1/7"));
    check(&[("sin(pi)", "0"), ("sqrt(2)^2 - 2", "0")], Some("decimal places"));
}

#[test]
fn a_bad_expression_gets_its_cause() {
    let workspace = Workspace::new();
    let tools = workspace.tools();
    for (expression, cause) in [
        ("", "expected a number"),
        ("1/0", "division by zero"),
        ("0^-1", "division by zero"),
        ("(1 + 2", "expected `)`"),
        ("1 + * 2", "column 5"),
        ("1,000 + 1", "thousands separator"),
        ("max(1,000, 5)", "thousands separator"),
        ("100 + 10% - 5", "15/100"),
        ("2pi", "Write *"),
        ("sqrt(-1)", "not a real number"),
        ("ln(0)", "above 0"),
        ("asin(2)", "-1 to 1"),
        ("2.5!", "whole numbers"),
        ("sqr(4)", "Did you mean `sqrt`"),
        ("atan2(1)", "atan2(y,x)"),
        ("tan(pi/2)", "undefined"),
        ("system('ls')", "column 8"),
    ] {
        assert_contains(&tools.fails(ErrorCode::BadExpression, "calculator", json!({"expression": expression})), cause);
    }
}

#[test]
fn functions_agree_with_floating_point() {
    type Function = fn(f64) -> f64;
    let functions: [(&str, Function); 16] = [
        ("sin", f64::sin),
        ("cos", f64::cos),
        ("tan", f64::tan),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
        ("asinh", f64::asinh),
        ("acosh", f64::acosh),
        ("atanh", f64::atanh),
        ("exp", f64::exp),
        ("log10", f64::log10),
        ("sqrt", f64::sqrt),
        ("cbrt", f64::cbrt),
    ];
    let workspace = Workspace::new();
    let tools = workspace.tools();
    let outcome = seeded(300).run(&(0..functions.len(), -300..300_i32), |(index, hundredths)| {
        let ((name, function), x) = (functions[index], f64::from(hundredths) / 100.0);
        let answer = tools.call("calculator", json!({"expression": format!("{name}({x})")}));
        let answer = answer.ok().map(|output| output.text().lines().next().unwrap().parse::<f64>().unwrap());
        prop_assert_eq!(answer.is_some(), function(x).is_finite());
        prop_assert!(answer.is_none_or(|answer| (answer - function(x)).abs() <= 1e-12 * answer.abs()));
        Ok(())
    });
    outcome.unwrap();
}
