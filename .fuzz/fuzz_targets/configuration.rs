//! A folder of files. In the input, `@@` ends one file and starts the next.

#![no_main]

const NAMES: [&str; 7] = [
    "main.tf",
    "more.tf.json",
    "terraform.tfvars",
    "terraform.tfvars.json",
    "override.tf",
    "child/main.tf",
    "z_override.tf.json",
];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let (mut rest, mut files) = (data, Vec::new());
    for name in NAMES {
        let end = rest.windows(2).position(|pair| pair == b"@@");
        let (content, after) = rest.split_at(end.unwrap_or(rest.len()));
        if !name.ends_with(".json") {
            purlin_fuzz::reformat(name, content);
        }
        files.extend((!content.is_empty()).then(|| (name.to_owned(), content.into())));
        rest = after.get(2..).unwrap_or_default();
    }
    purlin_fuzz::run(&files.into_iter().collect());
});
