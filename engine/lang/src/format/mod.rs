//! Formats a file in the native syntax, as `tofu fmt` does.

mod layout;
mod modernize;

use purlin_model::Diagnostics;

use crate::sources::Sources;
use crate::syntax::{self, tokenize};
use crate::{folder, text};

pub struct Formatted {
    pub before: String,
    pub after: String,
    /// `after`, in the encoding that the file came in.
    pub content: Vec<u8>,
}

/// Formats the file called `name`. Only a configuration file is quoted in an error: any other may
/// hold variables' values.
pub fn format(name: &str, content: &[u8]) -> Result<Formatted, Diagnostics> {
    let mut sources = Sources::default();
    let parsed = sources
        .add(name, content, folder::is_configuration(name))
        .and_then(|file| Ok((file, folder::parse(&sources, file)?)));
    let (file, body) = parsed.map_err(|faults| sources.diagnose(faults))?;
    let before = sources.text(file).to_owned();
    // A few strings, such as a heredoc inside "${…}", cannot lose their quotes.
    let after = Some(layout::render(modernize::tokens(&before, &body)))
        .filter(|after| syntax::parse_file(file, after).is_ok())
        .unwrap_or_else(|| layout::render(tokenize(&before)));
    Ok(Formatted {
        content: text::encode_like(content, &after),
        before,
        after,
    })
}
