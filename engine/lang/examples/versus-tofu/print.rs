//! Values and types as `tofu console` prints them, apart from the layout.

use purlin_model::value::{Kind, Type, Value};

/// Drops the indentation and line breaks between the parts of a value, and keeps those of strings.
pub fn flatten(printed: &str) -> String {
    let (mut out, mut lines) = (String::new(), printed.split('\n'));
    while let Some(mut line) = lines.next() {
        let indent = line.len() - line.trim_start_matches(' ').len();
        line = &line[indent..];
        while let Some(before) = line.strip_suffix("<<-EOT").or(line.strip_suffix("<<EOT")) {
            let mut text = Vec::new();
            line = loop {
                let next = lines.next().map_or("EOT", |next| &next[indent..]);
                match next.strip_prefix("EOT") {
                    Some(after) => break after,
                    None => text.push(next),
                }
            };
            out.extend([before, &quoted(&text.join("\n"))]);
        }
        out += line;
    }
    out
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match "\x07\x08\t\n\x0b\x0c\r".find(c) {
        Some(at) => format!("\\{}", &"abtnvfr"[at..=at]),
        None if matches!(c, '"' | '\\') => format!("\\{c}"),
        None if c.is_ascii_control() => format!("\\x{:02x}", u32::from(c)),
        // After another character, Rust escapes only what does not print.
        None if format!("a{c}").escape_debug().to_string().contains("\\u") => match c {
            ..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
            _ => format!("\\U{:08x}", u32::from(c)),
        },
        None => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

pub fn value(value: &Value) -> String {
    let items = || String::from_iter(value.children().map(|item| self::value(item) + ","));
    let fields = || {
        let fields = value.fields().into_iter().flatten();
        String::from_iter(
            fields.map(|(key, item)| format!("{} = {}", quoted(key), self::value(item))),
        )
    };
    match value.kind() {
        Kind::Unknown(..) => "(known after apply)".to_owned(),
        _ if !value.marks().is_empty() => value.to_string(),
        Kind::Null(Type::Dynamic) => "null".to_owned(),
        Kind::Null(ty) if ty.is_primitive() => format!("to{ty}(null)"),
        Kind::Null(ty) => match ty.element() {
            Some(element) => format!("to{}(null) /* of {} */", outer(ty), in_words(element)),
            None => format!("null /* {} */", outer(ty)),
        },
        Kind::Bool(_) | Kind::Number(_) => value
            .to_string()
            .replace("Infinity", "+Inf")
            .replace("-+", "-"),
        Kind::String(text) => quoted(text),
        Kind::Tuple(_) => format!("[{}]", items()),
        Kind::List(..) | Kind::Set(..) => format!("to{}([{}])", outer(&value.ty()), items()),
        Kind::Object(_) => format!("{{{}}}", fields()),
        Kind::Map(..) => format!("tomap({{{}}})", fields()),
    }
}

fn outer(ty: &Type) -> &'static str {
    match ty {
        Type::Dynamic => "dynamic",
        _ => ty.noun().rsplit(' ').next().unwrap_or_default(),
    }
}

fn in_words(ty: &Type) -> String {
    match ty.element() {
        Some(element) => format!("{} of {}", outer(ty), in_words(element)),
        None => outer(ty).to_owned(),
    }
}

/// Without white space, which a name may hold too.
pub fn ty(ty: &Type) -> String {
    let inside = match ty {
        Type::Tuple(types) => format!(
            "[{}]",
            String::from_iter(types.iter().map(|ty| self::ty(ty) + ","))
        ),
        Type::Object(types) => format!(
            "{{{}}}",
            String::from_iter(
                types
                    .iter()
                    .map(|(name, ty)| format!("{name}:{},", self::ty(ty)))
            )
        ),
        _ => match ty.element() {
            Some(element) => self::ty(element),
            None => return outer(ty).to_owned(),
        },
    };
    format!("{}({inside})", outer(ty))
        .split_whitespace()
        .collect()
}
