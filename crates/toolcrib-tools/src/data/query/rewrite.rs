//! Gives jq's meaning to the operators that jaq treats otherwise, by routing them through `builtins.jq`.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Term};
use jaq_core::ops::{Cmp, Math};
use jaq_core::path::{Opt, Part, Path};

type Tree<'a> = Term<&'a str>;

pub(super) fn as_in_jq(term: &mut Tree) {
    for_each_child(term, as_in_jq);
    let call = |name| Term::Call(name, Vec::new());
    let pipe = |left, right| Term::BinOp(Box::new(left), BinaryOp::Pipe(None), Box::new(right));
    *term = match std::mem::take(term) {
        Term::BinOp(left, BinaryOp::Math(Math::Div), right) => Term::Call("_divide", vec![*left, *right]),
        arithmetic @ Term::BinOp(_, BinaryOp::Math(_), _) => pipe(arithmetic, call("_whole")),
        Term::BinOp(
            target,
            operator @ (BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt),
            value,
        ) if !is_one_step(&target) => {
            pipe(Term::Call("_make_parents", vec![(*target).clone()]), Term::BinOp(target, operator, value))
        }
        Term::Path(mut base, Path(parts)) => {
            let mut steps = Vec::new();
            for part in parts {
                match part {
                    (Part::Range(from, to), Opt::Essential) if from.is_some() || to.is_some() => {
                        let sliced = path(base, std::mem::take(&mut steps));
                        let [from, to] = [from, to].map(|bound| bound.unwrap_or_else(|| call("null")));
                        base = Box::new(Term::Call("_slice", vec![sliced, from, to]));
                    }
                    other => steps.push(other),
                }
            }
            path(base, steps)
        }
        other => other,
    };
}

/// Routes the comparisons of a filter over a table through `cells.rs`.
pub(super) fn compare_as_cells(term: &mut Tree) {
    for_each_child(term, compare_as_cells);
    let Term::BinOp(left, BinaryOp::Cmp(operator), right) = term else { return };
    let (left, right) = (std::mem::take(&mut **left), std::mem::take(&mut **right));
    *term = match operator {
        Cmp::Eq => Term::Call("_cells_equal", vec![left, right]),
        Cmp::Ne => {
            let equal = Term::Call("_cells_equal", vec![left, right]);
            Term::BinOp(Box::new(equal), BinaryOp::Pipe(None), Box::new(Term::Call("not", Vec::new())))
        }
        Cmp::Lt => Term::Call("_cells_less", vec![left, right]),
        Cmp::Gt => Term::Call("_cells_less", vec![right, left]),
        Cmp::Le => Term::Call("_cells_at_most", vec![left, right]),
        Cmp::Ge => Term::Call("_cells_at_most", vec![right, left]),
    };
}

/// jaq ignores an assignment to a path with no steps.
fn path<'a>(base: Box<Tree<'a>>, steps: Vec<(Part<Tree<'a>>, Opt)>) -> Tree<'a> {
    if steps.is_empty() { *base } else { Term::Path(base, Path(steps)) }
}

/// `.[key] += 1` has no parent to make, and is too often the body of a long `reduce` to be slowed down.
fn is_one_step(target: &Tree) -> bool {
    matches!(target, Term::Path(base, Path(steps)) if matches!(**base, Term::Id) && steps.len() == 1)
}

fn for_each_child<'a>(term: &mut Tree<'a>, visit: fn(&mut Tree<'a>)) {
    let children: Vec<&mut Tree<'a>> = match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) | Term::Arr(None) => Vec::new(),
        Term::Arr(Some(inner)) | Term::Neg(inner) | Term::Label(_, inner) => vec![inner],
        Term::BinOp(left, _, right) => vec![left, right],
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Fold(_, source, _, arguments) => arguments.iter_mut().chain([&mut **source]).collect(),
        Term::TryCatch(body, handler) => handler.as_deref_mut().into_iter().chain([&mut **body]).collect(),
        Term::Def(definitions, body) => definitions.iter_mut().map(|one| &mut one.body).chain([&mut **body]).collect(),
        Term::Obj(members) => members.iter_mut().flat_map(|(key, value)| value.iter_mut().chain([key])).collect(),
        Term::IfThenElse(branches, otherwise) => branches
            .iter_mut()
            .flat_map(|(condition, then)| [condition, then])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Str(_, parts) => parts
            .iter_mut()
            .filter_map(|part| if let StrPart::Term(inner) = part { Some(inner) } else { None })
            .collect(),
        Term::Path(base, Path(parts)) => {
            let indices = parts.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            indices.flatten().chain([&mut **base]).collect()
        }
    };
    children.into_iter().for_each(visit);
}
