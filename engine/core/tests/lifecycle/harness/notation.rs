//! Checks calls against a complete list such as `D(B1); (C(A2)! ‖ U(E1))`.
//!
//! | Call | Meaning |
//! |---|---|
//! | `C`, `C*`, `U` | `reconcile`: a create, one with attributes, and one with old inputs too |
//! | `P`, `D`, `I`, `G` | `precreate`, `delete`, `invoke`, `upgrade` |
//! | `r`, `R` | `read` at plan, and at apply |
//! | `f`, `F` | `diff` at plan, which lists leave out, and at apply |
//!
//! `a; b` means that `a` ended before `b` began, `a ‖ b` allows any order, and `!` marks a failure.

use super::journal::Called;

pub fn check(expected: &str, calls: &[Called]) -> Result<(), String> {
    let mut matcher = Matcher {
        rest: expected.trim(),
        unmatched: calls.iter().filter(|c| c.request.letter() != "f").collect(),
    };
    if !matcher.rest.is_empty() {
        matcher.sequence()?;
    }
    assert_eq!(matcher.rest, "", "cannot read this list of calls");
    match matcher.unmatched.first() {
        Some(call) => Err(format!("{} was not expected", call.name)),
        None => Ok(()),
    }
}

struct Matcher<'a> {
    rest: &'a str,
    unmatched: Vec<&'a Called>,
}

impl<'a> Matcher<'a> {
    fn eat(&mut self, symbol: char) -> bool {
        let rest = self.rest.strip_prefix(symbol);
        self.rest = rest.unwrap_or(self.rest).trim_start();
        rest.is_some()
    }

    fn sequence(&mut self) -> Result<Vec<&'a Called>, String> {
        let mut earlier = self.any_order()?;
        while self.eat(';') {
            let later = self.any_order()?;
            for (a, b) in earlier
                .iter()
                .flat_map(|a| later.iter().map(move |b| (a, b)))
            {
                if a.ended.is_none_or(|ended| ended > b.began) {
                    return Err(format!("{} began before {} ended", b.name, a.name));
                }
            }
            earlier.extend(later);
        }
        Ok(earlier)
    }

    fn any_order(&mut self) -> Result<Vec<&'a Called>, String> {
        let mut calls = self.term()?;
        while self.eat('‖') {
            calls.extend(self.term()?);
        }
        Ok(calls)
    }

    fn term(&mut self) -> Result<Vec<&'a Called>, String> {
        if self.eat('(') {
            let calls = self.sequence()?;
            assert!(self.eat(')'), "expected ) at {:?}", self.rest);
            return Ok(calls);
        }
        let (name, rest) = self
            .rest
            .split_at(self.rest.find(')').expect("expected a call") + 1);
        self.rest = rest;
        let fails = self.eat('!');
        let position = self.unmatched.iter().position(|call| call.name == name);
        let call = (self.unmatched).remove(position.ok_or(format!("{name} was not called"))?);
        match (call.succeeded, fails) {
            (true, true) => Err(format!("{name} succeeded")),
            (false, false) => Err(format!("{name} failed")),
            _ => Ok(vec![call]),
        }
    }
}

#[test]
fn a_list_of_calls_must_be_complete_and_in_order() {
    let run = super::World::new().apply("A {}; B { ref = A.id }; E {}");
    assert_eq!(check("(C(A1); C(B1)) ‖ C(E1)", &run.made), Ok(()));
    for wrong in [
        "C(A1); C(B1)",
        "(C(B1); C(A1)) ‖ C(E1)",
        "C(A1); C(E1); C(B1)",
        "C(A1)! ‖ C(B1) ‖ C(E1)",
        "C(A1) ‖ C(B1) ‖ C(E1) ‖ C(E1)",
    ] {
        assert!(check(wrong, &run.made).is_err(), "{wrong}");
    }
}
