//! Splits a page of Markdown into its prose and its code blocks.

use std::fs;

use crate::support::{checkout, files_under};

pub struct Page {
    /// From the top of the checkout.
    pub path: String,
    pub prose: String,
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// As `PATH:LINE`.
    pub place: String,
    pub language: String,
    /// The file that a reader adds it to.
    pub file: Option<String>,
    pub text: String,
}

impl Page {
    /// The README, all of `docs/`, and each example's README.
    pub fn all() -> Vec<Self> {
        let docs = files_under(&checkout("docs")).into_iter();
        let examples = fs::read_dir(checkout("examples")).unwrap().flatten();
        (docs.map(|file| format!("docs/{file}")))
            .chain(examples.map(|it| format!("examples/{}/README.md", it.file_name().display())))
            .chain(["README.md".to_owned()])
            .filter(|path| path.ends_with(".md") && checkout(path).exists())
            .map(|path| Self::read(&path))
            .collect()
    }

    pub fn read(path: &str) -> Self {
        Self::parse(path, &fs::read_to_string(checkout(path)).unwrap())
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let (mut prose, mut blocks) = (String::new(), Vec::new());
        let mut open: Option<Block> = None;
        for (index, line) in text.split_inclusive('\n').enumerate() {
            match (line.trim().strip_prefix("```"), &mut open) {
                (None, None) => prose.push_str(line),
                (None, Some(block)) => block.text.push_str(line),
                (Some(_), Some(_)) => blocks.extend(open.take()),
                (Some(label), None) => {
                    let (language, rest) = label.split_once(' ').unwrap_or((label, ""));
                    open = Some(Block {
                        place: format!("{path}:{}", index + 1),
                        language: language.to_owned(),
                        file: rest.strip_prefix("file=").map(str::to_owned),
                        text: String::new(),
                    });
                }
            }
        }
        assert!(open.is_none(), "{path} ends inside a code block");
        Self {
            path: path.to_owned(),
            prose,
            blocks,
        }
    }
}

/// Every block of the manual in one language.
pub fn blocks_in(language: &str) -> Vec<Block> {
    let blocks = Page::all().into_iter().flat_map(|page| page.blocks);
    blocks.filter(|block| block.language == language).collect()
}
