//! A syntax tree to a condition. Every comparison is of a field with a literal, so that a word
//! that lacks its quotes is an error, and not a field that silently matches nothing.

use std::cmp::Ordering;

use regex::RegexBuilder;
use serde_json::Value;
use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, Expr, Ident, InTarget, Spanned, Subscript, UnaryOperator,
};
use sqlparser::tokenizer::Location;

use super::InvalidCondition;
use super::syntax::invalid;
use super::tree::{Condition, Field, PathStep};

type Compiled<T> = Result<T, InvalidCondition>;

pub(super) fn condition(tree: &Expr) -> Compiled<Condition> {
    match tree {
        Expr::Nested(inner) => condition(inner),
        Expr::UnaryOp { op: UnaryOperator::Not, expr } => Ok(not(true, condition(expr)?)),
        Expr::BinaryOp { op: op @ BinaryOperator::And, .. } => chain(tree, op).map(Condition::All),
        Expr::BinaryOp { op: op @ BinaryOperator::Or, .. } => chain(tree, op).map(Condition::Any),
        _ => predicate(tree),
    }
}

/// The operands of `a OP b OP c`, which the parser nests to the left without a limit.
fn chain(mut tree: &Expr, operator: &BinaryOperator) -> Compiled<Vec<Condition>> {
    let mut operands = Vec::new();
    while let Expr::BinaryOp { left, op, right } = tree
        && op == operator
    {
        operands.push(&**right);
        tree = left;
    }
    operands.push(tree);
    operands.into_iter().rev().map(condition).collect()
}

fn predicate(tree: &Expr) -> Compiled<Condition> {
    Ok(match tree {
        Expr::BinaryOp { left, op, right } => comparison(left, op, right)?,
        Expr::IsNull(expr) => Condition::IsNull(field(expr)?),
        Expr::IsNotNull(expr) => not(true, Condition::IsNull(field(expr)?)),
        Expr::Between { expr, negated, low, high } => {
            let above = Condition::Compare(field(expr)?, Ordering::is_ge, literal(low)?);
            let below = Condition::Compare(field(expr)?, Ordering::is_le, literal(high)?);
            not(*negated, Condition::All(vec![above, below]))
        }
        Expr::In { expr, target: InTarget::List(list), negated, .. } => {
            let field = field(expr)?;
            let equal = |value| Condition::Compare(field.clone(), Ordering::is_eq, value);
            let choices = list.iter().map(|each| literal(each).map(equal));
            not(*negated, Condition::Any(choices.collect::<Compiled<_>>()?))
        }
        Expr::Like { negated, expr, pattern, .. } => not(*negated, like(expr, pattern, "")?),
        Expr::ILike { negated, expr, pattern, .. } => not(*negated, like(expr, pattern, "(?i)")?),
        _ => return Err(expected("a comparison such as total > 100", tree)),
    })
}

fn not(negated: bool, condition: Condition) -> Condition {
    if negated { Condition::Not(Box::new(condition)) } else { condition }
}

fn comparison(left: &Expr, operator: &BinaryOperator, right: &Expr) -> Compiled<Condition> {
    let flipped = literal(left).is_ok();
    let accepts = match (operator, flipped) {
        (BinaryOperator::Eq, _) => Ordering::is_eq,
        (BinaryOperator::NotEq, _) => Ordering::is_ne,
        (BinaryOperator::Lt, false) | (BinaryOperator::Gt, true) => Ordering::is_lt,
        (BinaryOperator::Gt, false) | (BinaryOperator::Lt, true) => Ordering::is_gt,
        (BinaryOperator::LtEq, false) | (BinaryOperator::GtEq, true) => Ordering::is_le,
        (BinaryOperator::GtEq, false) | (BinaryOperator::LtEq, true) => Ordering::is_ge,
        _ => return Err(expected(&format!("a comparison, not {operator}"), left)),
    };
    let (named, given) = if flipped { (right, left) } else { (left, right) };
    Ok(Condition::Compare(field(named)?, accepts, literal(given)?))
}

fn like(named: &Expr, pattern: &Expr, flags: &str) -> Compiled<Condition> {
    let field = field(named)?;
    let Value::String(text) = literal(pattern)? else {
        return Err(expected("a pattern in 'single quotes'", pattern));
    };
    let mut regex = format!("{flags}^");
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        regex += &match character {
            '%' => ".*".to_owned(),
            '_' => ".".to_owned(),
            '\\' => regex::escape(&characters.next().unwrap_or('\\').to_string()),
            _ => regex::escape(&character.to_string()),
        };
    }
    let regex = RegexBuilder::new(&(regex + "$")).dot_matches_new_line(true).build();
    Ok(Condition::Like(field, regex.map_err(|_| expected("a simpler pattern", pattern))?))
}

fn literal(tree: &Expr) -> Compiled<Value> {
    let (sign, unsigned) = match tree {
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => ("-", &**expr),
        _ => ("", tree),
    };
    let wrong = || expected("a number, true, false or 'text in single quotes'", tree);
    let Expr::Value(value) = unsigned else { return Err(wrong()) };
    match (sign, &value.value) {
        // Read as a message's numbers are, so that the same digits are equal.
        (_, ast::Value::Number(digits, _)) => serde_json::from_str(&format!("{sign}{digits}"))
            .map_err(|_| expected("a number as JSON writes it", tree)),
        ("", ast::Value::SingleQuotedString(text)) => Ok(text.as_str().into()),
        ("", ast::Value::Boolean(truth)) => Ok((*truth).into()),
        ("", ast::Value::Null) => Err(expected("IS NULL or IS NOT NULL", tree)),
        _ => Err(wrong()),
    }
}

fn field(tree: &Expr) -> Compiled<Field> {
    let (root, mut steps) = path(tree).ok_or_else(|| expected("a field", tree))?;
    if root.quote_style.is_some() || !root.value.starts_with('@') {
        steps.insert(0, member(root));
        return Ok(Field::Value(steps));
    }
    Ok(match (root.value.to_ascii_lowercase().as_str(), steps.as_slice()) {
        ("@key", _) => Field::Key(steps),
        ("@value", _) => Field::Value(steps),
        ("@header", [PathStep::Member(name)]) => Field::Header(name.clone()),
        ("@partition", []) => Field::Partition,
        ("@offset", []) => Field::Offset,
        ("@time", []) => Field::Time,
        _ => {
            return Err(expected("@key, @value, @header.NAME, @partition, @offset or @time", tree));
        }
    })
}

fn path(tree: &Expr) -> Option<(&Ident, Vec<PathStep>)> {
    match tree {
        Expr::Identifier(root) => Some((root, Vec::new())),
        Expr::CompoundIdentifier(names) => {
            let (root, rest) = names.split_first()?;
            Some((root, rest.iter().map(member).collect()))
        }
        Expr::CompoundFieldAccess { root, access_chain } => {
            let Expr::Identifier(root) = &**root else { return None };
            Some((root, access_chain.iter().map(step).collect::<Option<_>>()?))
        }
        _ => None,
    }
}

fn step(access: &AccessExpr) -> Option<PathStep> {
    match access {
        AccessExpr::Dot(Expr::Identifier(name)) => Some(member(name)),
        AccessExpr::Subscript(Subscript::Index { index }) => match literal(index).ok()? {
            Value::String(name) => Some(PathStep::Member(name)),
            index => index.as_u64()?.try_into().ok().map(PathStep::Index),
        },
        _ => None,
    }
}

fn member(name: &Ident) -> PathStep {
    PathStep::Member(name.value.clone())
}

fn expected(what: &str, found: &Expr) -> InvalidCondition {
    invalid(start(found), &format!("Expected: {what}"))
}

/// Where an expression begins. `Spanned::span` would recurse through a chain of any length.
fn start(mut tree: &Expr) -> Location {
    loop {
        tree = match tree {
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Value(_) => {
                return tree.span().start;
            }
            Expr::Function(call) => return call.name.span().start,
            Expr::BinaryOp { left: first, .. }
            | Expr::CompoundFieldAccess { root: first, .. }
            | Expr::UnaryOp { expr: first, .. }
            | Expr::Between { expr: first, .. }
            | Expr::In { expr: first, .. }
            | Expr::Like { expr: first, .. }
            | Expr::ILike { expr: first, .. }
            | Expr::Nested(first)
            | Expr::IsNull(first)
            | Expr::IsNotNull(first)
            | Expr::IsTrue(first)
            | Expr::IsFalse(first) => first,
            _ => return Location::empty(),
        };
    }
}
