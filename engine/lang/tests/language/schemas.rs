use purlin_model::{Attribute, Nested, Nesting, Path, Shape, Step};

use super::*;

fn nested(nesting: Nesting) -> Nested {
    let schema = Schema::of([
        ("port", Type::Number, Presence::Required),
        ("note", Type::String, Presence::Optional),
    ]);
    Nested {
        schema,
        nesting,
        min_items: 0,
        max_items: Some(2),
    }
}

fn rich() -> Schema {
    let mut schema = schema();
    let blocks = [
        ("list", Nesting::List),
        ("set", Nesting::Set),
        ("map", Nesting::Map),
        ("one", Nesting::Single),
        ("group", Nesting::Group),
    ];
    schema
        .blocks
        .extend(blocks.map(|(name, nesting)| (name.to_owned(), nested(nesting))));
    let optional = Attribute::new(Type::String, Presence::Optional);
    schema.attributes.extend([
        (
            "path".to_owned(),
            Attribute::new(Type::String, Presence::Required),
        ),
        (
            "password".to_owned(),
            Attribute {
                sensitive: true,
                ..optional.clone()
            },
        ),
        (
            "old".to_owned(),
            Attribute {
                deprecation: Some("use path".into()),
                ..optional.clone()
            },
        ),
        (
            "rules".to_owned(),
            Attribute {
                shape: Shape::Nested(nested(Nesting::List)),
                ..optional
            },
        ),
    ]);
    schema
}

fn check(body: &str) -> (Value, Diagnostics) {
    let text = format!("resource \"t\" \"a\" {{\n{body}\n}}\nresource \"t\" \"u\" {{}}");
    evaluate(&text, |evaluation| {
        evaluation.check_block(&block("t.a"), &rich())
    })
}

fn field(body: &str, name: &str) -> String {
    let (value, diagnostics) = check(&format!("path = 1\n{body}"));
    assert_eq!(diagnostics, Diagnostics::new());
    assert_eq!(value.ty(), rich().implied_type());
    value.attribute(name).unwrap().to_string()
}

#[test]
fn arguments_are_converted_completed_and_marked() {
    assert_eq!(field("", "path"), "\"1\"");
    assert_eq!(field("", "size"), "null");
    assert_eq!(field("password = \"x\"", "password"), "(sensitive value)");
    assert_eq!(
        field("rules = [{ port = \"80\" }]", "rules"),
        "[{ note = null, port = 80 }]"
    );
}

#[test]
fn nested_blocks_take_the_schemas_shape() {
    assert_eq!(field("", "list"), "[]");
    assert_eq!(field("", "one"), "null");
    assert_eq!(field("", "group"), "{ note = null, port = null }");
    assert_eq!(
        field("set { port = 1 }\nset { port = 1 }", "set"),
        "[{ note = null, port = 1 }]"
    );
    assert_eq!(
        field("map \"k\" { port = 1 }", "map"),
        "{ k = { note = null, port = 1 } }"
    );
}

#[test]
fn dynamic_blocks_expand_in_place() {
    let dynamic = |kind, head, port| {
        format!("dynamic \"{kind}\" {{\n{head}\ncontent {{ port = {port} }}\n}}\n")
    };
    assert_eq!(
        field(
            &(dynamic("list", "for_each = [7]", "list.value") + "list { port = 1 }"),
            "list"
        ),
        "[{ note = null, port = 7 }, { note = null, port = 1 }]"
    );
    assert_eq!(
        field(
            &dynamic(
                "map",
                "for_each = { k = 2 }\niterator = it\nlabels = [it.key]",
                "it.value"
            ),
            "map"
        ),
        "{ k = { note = null, port = 2 } }"
    );
    assert_eq!(
        field(
            &dynamic("list", "for_each = t.u.names", "list.value"),
            "list"
        ),
        "(known after apply)"
    );
    assert_eq!(
        field(
            &dynamic("list", "for_each = sensitive([1])", "list.value"),
            "list"
        ),
        "(sensitive value)"
    );
    assert_eq!(
        codes(&check(&(dynamic("list", "for_each = t.u.names", "[]") + "path = 1")).1),
        ["wrong_type@4"]
    );
}

#[test]
fn every_fault_of_a_body_is_reported_together() {
    let body = "sise = 1\nid = \"x\"\nnames = [[]]\nrules = [{}]\nlist = []\nold = 1\ninput {}\none {}\nset { port = 1 }\nset { port = 2 }\nset { port = 3 }";
    let expected = "unknown_argument@2 computed_argument@3 wrong_type@4 wrong_type@5 unknown_argument@6 deprecated@7 \
        unknown_block@8 missing_argument@1 missing_argument@9 too_many_blocks@12";
    let (_, diagnostics) = check(body);
    assert_eq!(codes(&diagnostics).join(" "), expected);
    assert_eq!(diagnostics[0].help, "Did you mean \"size\"?");
    assert_eq!(
        diagnostics[3].summary,
        "unsuitable value for \"rules\" at [0].port: this attribute is required"
    );
}

#[test]
fn a_required_argument_that_is_misspelt_or_null_is_one_fault() {
    assert_eq!(codes(&check("pth = 1").1), ["unknown_argument@2"]);
    assert_eq!(codes(&check("path = null").1), ["missing_argument@2"]);
}

#[test]
fn a_provider_without_a_block_is_empty() {
    let provider = |name: &str| ProviderAddress::new(name, None);
    evaluate("provider \"p\" { size = \"3\" }", |evaluation| {
        let size = |name| {
            evaluation
                .provider_config(&provider(name), &schema())
                .unwrap()
                .attribute("size")
                .unwrap()
                .to_string()
        };
        assert_eq!([size("p"), size("q")], ["3", "null"]);
        let missing = evaluation
            .provider_config(&provider("q"), &rich())
            .unwrap_err();
        assert_eq!(
            missing.to_string(),
            "missing_argument: provider q: the argument \"path\" is required\n"
        );
    });
}

#[test]
fn a_path_is_located_at_its_argument_or_the_nearest_header() {
    let config = config("resource \"t\" \"a\" {\nsize = 1\nlist {}\nlist {\nport = 1\n}\n}");
    let line = |path: Path| config.locate(&block("t.a"), &path).unwrap().line;
    let port = |index| {
        Path::attribute("list")
            .child(Step::Index(index))
            .child(Step::Attribute("port".into()))
    };
    assert_eq!(
        [
            Path::attribute("nope"),
            Path::attribute("size"),
            port(0),
            port(1)
        ]
        .map(line),
        [1, 2, 3, 5]
    );
}

#[test]
fn a_list_of_objects_may_be_written_as_blocks() {
    let tags = Type::set(Type::object([("key".to_owned(), Type::String)]));
    let rule = Type::object([("port".to_owned(), Type::Number), ("tag".to_owned(), tags)]);
    let schema = Schema::of([("rule", Type::list(rule.clone()), Presence::Optional)]);
    let read = |body: &str| {
        let text = format!("resource \"t\" \"a\" {{\n{}\n}}", body.replace(';', "\n"));
        let inputs = evaluate(&text, |e| e.inputs(&instance("t.a"), &schema));
        inputs.map(|inputs| inputs.attribute("rule").unwrap().clone())
    };
    let dynamic =
        |list| format!("dynamic \"rule\" {{;for_each = {list};content {{ port = rule.value }};}}");
    assert_eq!(
        read(&format!("rule {{;tag {{ key = 1 }};}};{}", dynamic("[80]"))).unwrap(),
        read("rule = [{ port = null, tag = [{ key = 1 }] }, { port = 80, tag = null }]").unwrap()
    );
    assert_eq!(
        read(&dynamic("[]")).unwrap(),
        Value::null(Type::list(rule.clone()))
    );
    assert_eq!(read("rule = []").unwrap(), Value::list(rule, []));
    for (body, code) in [
        ("rule = [];rule {}", "duplicate_argument@3"),
        ("rule { prt = 1 }", "unknown_argument@2"),
        ("rule {;port {};}", "unknown_block@3"),
    ] {
        assert_eq!(codes(&read(body).unwrap_err()), [code]);
    }
}

#[test]
fn a_computed_attribute_may_be_given_what_could_be_null() {
    let (_, diagnostics) = check("path = 1\nid = timestamp()");
    assert_eq!(codes(&diagnostics), [""; 0]);
}
