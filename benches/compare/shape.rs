//! The generated configurations.

use clap::ValueEnum;

/// An output of every shape. It is true only if a value reached the last resource.
pub const PROOF: &str = "proof";

const CHILDREN: usize = 10;

#[derive(Clone, Copy, ValueEnum)]
pub enum Shape {
    /// Each resource reads its parent's id, with ten children each
    Tree,
    /// One block with `for_each`
    Wide,
}

impl Shape {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tree => "tree",
            Self::Wide => "wide",
        }
    }

    /// A `main.tf` of `size` resources, at least one.
    pub fn configuration(self, size: usize) -> String {
        let (resources, proof) = match self {
            Self::Tree => tree(size),
            Self::Wide => wide(size),
        };
        format!("{resources}\noutput \"{PROOF}\" {{\n  value = {proof}\n}}\n")
    }
}

fn tree(size: usize) -> (String, String) {
    let input = |node: usize| match node.checked_sub(1) {
        Some(position) => format!("terraform_data.n{}.id", position / CHILDREN),
        None => "\"root\"".to_owned(),
    };
    let block = |node| {
        let input = input(node);
        format!("resource \"terraform_data\" \"n{node}\" {{\n  input = {input}\n}}\n")
    };
    let last = size - 1;
    let proof = format!("terraform_data.n{last}.output == {}", input(last));
    ((0..size).map(block).collect(), proof)
}

fn wide(size: usize) -> (String, String) {
    // Written out, since `range` stops at 1,024 values.
    let keys: String = (0..size).map(|key| format!("    \"k{key}\",\n")).collect();
    let block = format!(
        "resource \"terraform_data\" \"item\" {{\n  for_each = toset([\n{keys}  ])\n  input = each.key\n}}\n"
    );
    let last = size - 1;
    let proof = format!("terraform_data.item[\"k{last}\"].output == \"k{last}\"");
    (block, proof)
}
