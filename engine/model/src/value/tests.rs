use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn number(text: &str) -> Number {
    text.parse().unwrap()
}

fn secret(text: &str) -> Value {
    Value::string(text).with_marks(Marks::SENSITIVE)
}

fn restored(value: &Value) -> Value {
    rmp_serde::from_slice(&rmp_serde::to_vec_named(value).unwrap()).unwrap()
}

fn one_of_everything() -> Value {
    let facts = Refinement::new(true, Some("p".into()), None, Some(2));
    let ty = Type::object([(
        "t".to_owned(),
        Type::tuple([Type::Dynamic, Type::set(Type::map(Type::Bool))]),
    )]);
    Value::object([(
        "a",
        Value::tuple([
            Value::null(ty),
            Value::refined(Type::list(Type::Number), facts),
            number("-1.5").into(),
            secret("s"),
            Value::list(Type::Number, [300.into()]),
            Value::set(Type::Bool, [true.into()]),
            Value::map(Type::String, [("k".to_owned(), "v".into())]).with_marks(Marks::EPHEMERAL),
            Value::object([("n", 1.into())]).with_marks(Marks::SENSITIVE),
        ]),
    )])
}

#[test]
fn the_stored_form_never_changes() {
    let stored = "81a1619907\
        920081a1749307009205920601\
        930192040294c3a170c002\
        9202a42d312e35\
        9213a173\
        930402cd012c\
        930501c3\
        942603a16ba176\
        9318a16e01";
    let bytes = rmp_serde::to_vec_named(&one_of_everything()).unwrap();
    let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex.concat(), stored);
    assert_eq!(restored(&one_of_everything()), one_of_everything());
}

#[test]
fn the_deepest_value_is_stored_and_restored() {
    let wrap = |inner: Value, _| {
        Value::map(inner.ty(), [("k".to_owned(), inner)]).with_marks(Marks::SENSITIVE)
    };
    let deep = (0..MAX_DEPTH).fold(Value::from(1), wrap);
    assert_eq!(deep.depth(), MAX_DEPTH);
    assert_eq!(restored(&deep), deep);
}

#[test]
fn a_known_value_holds_no_unknown_or_ephemeral_part() {
    let value = Value::tuple([
        Value::unknown(Type::Bool),
        Value::from("x").with_marks(Marks::EPHEMERAL),
        secret("s"),
    ]);
    assert_eq!(
        KnownValue::try_from(value.clone()),
        Err(NotKnownError::Unknown)
    );
    assert!(rmp_serde::from_slice::<KnownValue>(&rmp_serde::to_vec(&value).unwrap()).is_err());
    let omitted = Value::tuple([
        Value::null(Type::Bool),
        Value::null(Type::String),
        secret("s"),
    ]);
    assert_eq!(*KnownValue::omitting_unknowns(&value), omitted);
}

#[test]
fn numbers_are_exact_and_have_one_form() {
    for text in [
        "9007199254740993",
        "-9223372036854775809",
        "0.1",
        "-Infinity",
    ] {
        assert_eq!(number(text).to_string(), text);
    }
    assert_eq!(
        number("0.1").checked_add(&number("0.2")),
        Some(number("0.3"))
    );
    assert_eq!(number("1.50e1").as_i64(), Some(15));
    assert_eq!(
        Number::from(i64::MIN).negated().negated().as_i64(),
        Some(i64::MIN)
    );
    assert!(
        ["-Infinity", "-1e30", "0", "0.5", "1", "Infinity"]
            .map(number)
            .is_sorted()
    );
    assert_eq!(Number::ZERO.checked_div(&Number::ZERO), None);
}

#[test]
fn absurd_and_malformed_numbers_are_refused() {
    for text in [
        "1e9999",
        "1e-9999",
        "1e99999999999999999999",
        &"1".repeat(100_000),
    ] {
        assert_eq!(text.parse::<Number>(), Err(ParseNumberError::OutOfRange));
    }
    for text in ["", "-", ".", "1e", "1_0", "0x1", "NaN", " 1", "--1"] {
        assert_eq!(
            text.parse::<Number>(),
            Err(ParseNumberError::Malformed),
            "{text}"
        );
    }
}

#[test]
fn sets_sort_and_keep_only_unknown_duplicates() {
    let unknown = || Value::unknown(Type::String);
    let set = Value::set(
        Type::String,
        [
            unknown(),
            "e\u{301}".into(),
            secret("a"),
            "é".into(),
            unknown(),
        ],
    );
    assert!(set.marks().sensitive);
    assert_eq!(
        set.elements().unwrap(),
        ["a".into(), "é".into(), unknown(), unknown()]
    );
}

#[test]
fn printing_hides_secrets_and_control_characters() {
    let value = Value::object([("a b", secret("hunter2")), ("c", "\u{1b}[2J${x}".into())]);
    assert_eq!(
        format!("{value:?}"),
        r#"{ "a b" = (sensitive value), c = "\u001b[2J$${x}" }"#
    );
}

#[test]
fn marks_are_copied_by_path_and_ignored_by_same_as() {
    let marked = Value::object([
        ("a", Value::tuple([secret("x")])),
        ("b", Value::null(Type::Bool)),
    ]);
    let plain = marked.unmarked_deep();
    assert_ne!(plain, marked);
    assert_eq!(plain.with_marks_from(&marked), marked);
    assert!(
        marked.same_as(&plain.with_replaced(&Path::attribute("b"), Value::null(Type::Dynamic)))
    );
    assert!(!one_of_everything().same_as(&one_of_everything()));
}

#[test]
fn paths_find_and_replace_unknowns() {
    let value = one_of_everything();
    let [path] = &value.unknown_paths()[..] else {
        panic!()
    };
    assert_eq!(
        path.child(Step::Key("k".into())).to_string(),
        r#"a[1]["k"]"#
    );
    let filled = value.with_replaced(path, 5.into());
    assert!(filled.is_wholly_known());
    assert_eq!(filled.at(path), Some(&5.into()));
}

#[test]
fn conversion_keeps_marks_and_its_errors_keep_secrets() {
    let numbers = Type::map(Type::Number);
    let converted = Value::object([("k", secret("1"))])
        .convert(&numbers)
        .unwrap();
    assert_eq!(
        converted,
        Value::map(
            Type::Number,
            [("k".to_owned(), Value::from(1).with_marks(Marks::SENSITIVE))]
        )
    );
    let bad = Value::object([("k", "x".into())]);
    assert_eq!(
        bad.convert(&numbers).unwrap_err().path,
        Path::attribute("k")
    );
    assert_eq!(
        bad.with_marks(Marks::SENSITIVE)
            .convert(&numbers)
            .unwrap_err()
            .path,
        Path::root()
    );
}

#[test]
fn an_unknown_converts_only_if_its_type_could() {
    let unknown = Value::unknown(Type::tuple([Type::Number, Type::String]));
    assert_eq!(
        unknown.convert(&Type::set(Type::Dynamic)),
        Ok(Value::of_length(
            Type::set(Type::String),
            false,
            (1, Some(2))
        ))
    );
    assert!(unknown.convert(&Type::String).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn every_number_reads_back_from_its_text(a: i64, b in 1i64.., exponent in -400..400, power in 0usize..2000) {
        let quotient = number(&format!("{a}e{exponent}")).checked_div(&b.into()).unwrap();
        let power_of_two = (0..power / 32).fold(Number::from(1), |n, _| n.checked_div(&(1 << (power % 62)).into()).unwrap());
        for value in [quotient, power_of_two] {
            prop_assert_eq!(number(&value.to_string()), value);
        }
    }
}
