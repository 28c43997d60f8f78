//! Finds test files, and reads their blocks.

use std::collections::BTreeMap;
use std::io;

use purlin_model::address::AddressPrefix;
use purlin_model::{Diagnostics, ProviderAddress};

use super::arguments::{Arguments, items};
use super::mocks::{Mock, Overrides};
use super::settings::A_CONSTRAINT;
use super::tree::join;
use super::{Loader, VersionConstraints, manifest};
use crate::config::{
    Checkable, ModuleCall, Provider, ProviderChoice, TestFile, TestRun, Validation,
};
use crate::fault::{Collect, Fault, Outcome, Span};
use crate::files::{self, Files};
use crate::sources::unreadable;
use crate::syntax::{self, Access, Attribute, Block, Expr, Name};
use crate::{folder, reference};

pub const DEFAULT_TEST_FOLDER: &str = "tests";

/// Each with the extension of the file that would take its place.
const EXTENSIONS: [(&str, Option<&str>); 4] = [
    (".tftest.hcl", Some(".tofutest.hcl")),
    (".tftest.json", Some(".tofutest.json")),
    (".tofutest.hcl", None),
    (".tofutest.json", None),
];

#[derive(Default)]
pub(super) struct Parsed {
    pub variables: Vec<Attribute>,
    pub providers: Vec<(Provider, Option<Mock>)>,
    pub overrides: Overrides,
    pub runs: Vec<Run>,
}

#[derive(Default)]
pub(super) struct Run {
    pub settings: TestRun,
    /// Where its module's source is written.
    pub source: Option<Span>,
    pub variables: Vec<Attribute>,
    pub providers: BTreeMap<ProviderAddress, ProviderChoice>,
    pub overrides: Overrides,
    pub assertions: Vec<Validation>,
    pub expected_failures: Vec<(Checkable, Span)>,
}

/// The test files in the stack's folder and in `folder`, in the order of their paths.
pub fn find_tests(files: &dyn Files, folder: &str) -> (Vec<TestFile>, Diagnostics) {
    let mut loader = Loader::default();
    let mut paths = loader.test_paths(files, ".");
    paths.extend(loader.test_paths(files, &join(".", folder)));
    paths.sort();
    paths.dedup();
    let read = |path: String| {
        let file = loader.read_test_file(files, &path)?;
        let runs = loader.test_file(file, &path).runs.into_iter();
        let runs = runs.map(|run| run.settings).collect();
        Some(TestFile { path, runs })
    };
    let found = paths.into_iter().filter_map(read).collect();
    (found, loader.finish(files).1)
}

impl Loader {
    fn test_paths(&mut self, files: &dyn Files, folder: &str) -> Vec<String> {
        let names = files::visible(files, folder).unwrap_or_else(|error| {
            match (error.kind(), folder) {
                (io::ErrorKind::NotFound, DEFAULT_TEST_FOLDER) => {}
                (io::ErrorKind::NotFound, _) => {
                    let message = format!("the test folder {folder:?} does not exist");
                    let fault = Fault::new("no_test_folder", None, message);
                    (self.faults).push(fault.help("Correct -test-directory.").warning());
                }
                _ => self.faults.push(unreadable(folder, &error)),
            }
            Vec::new()
        });
        let counts = |name: &&String| {
            EXTENSIONS.iter().any(|(extension, rival)| {
                let exists = |stem, rival| names.binary_search(&format!("{stem}{rival}")).is_ok();
                (name.strip_suffix(extension))
                    .is_some_and(|stem| !rival.is_some_and(|rival| exists(stem, rival)))
            })
        };
        let names = names.iter().filter(counts);
        names.map(|name| join(folder, name)).collect()
    }

    /// One line of JSON may hold the secrets of many runs, so it is never quoted.
    pub(super) fn read_test_file(&mut self, files: &dyn Files, path: &str) -> Option<u32> {
        let quotable = !path.ends_with(".json");
        (self.faults).keep(self.config.sources.read(files, path, quotable))
    }

    pub(super) fn test_file(&mut self, file: u32, path: &str) -> Parsed {
        let sources = &mut self.config.sources;
        let body = match path.ends_with(".json") {
            true => syntax::parse_json_tests(file, sources.text(file)),
            false => folder::parse(sources, file),
        };
        let Some(body) = self.faults.keep(body) else {
            // Without a tree, nothing says which lines give variables their values.
            sources.never_quote(file);
            return Parsed::default();
        };
        (body.attributes.iter()).for_each(|stray| sources.hide_literals(&stray.value));
        let span = Span {
            file,
            start: 0,
            end: 0,
        };
        let text = String::new();
        let mut arguments = Arguments::of(Block::new(Name { text, span }, body));
        let mut parsed = Parsed {
            variables: self.test_variables(&mut arguments),
            providers: self.test_providers(&mut arguments),
            overrides: self.overrides(&mut arguments, true),
            runs: Vec::new(),
        };
        self.declared.clear();
        for block in arguments.blocks("run") {
            parsed.runs.extend(self.run(block, path));
        }
        arguments.finish(&mut self.faults);
        self.module = Default::default();
        parsed
    }

    /// The one block of a kind that may be left out.
    fn single(&mut self, arguments: &mut Arguments, kind: &'static str) -> Option<Block> {
        let mut blocks = arguments.unlabelled_blocks(kind).into_iter();
        let first = blocks.next();
        self.faults.extend(blocks.map(|extra| {
            let message = format!("there may be only one `{kind}` block here");
            Fault::new("duplicate_declaration", extra.header(), message).help("Merge them.")
        }));
        first
    }

    /// As in a `.tfvars` file, any of the values may be a secret.
    fn test_variables(&mut self, arguments: &mut Arguments) -> Vec<Attribute> {
        let sources = &self.config.sources;
        let given = arguments.peek("variables").flat_map(|b| &b.body.attributes);
        given.for_each(|each| sources.hide_literals(&each.value));
        let body = self.single(arguments, "variables").map(|block| block.body);
        let body = body.unwrap_or_default();
        (self.faults).extend(body.blocks.iter().map(|block| block.kind.is_an_argument()));
        body.attributes
    }

    fn run(&mut self, block: Block, path: &str) -> Option<Run> {
        let [name] = self.labels(&block, ["NAME"])?;
        let mut arguments = Arguments::of(block);
        let mut run = Run {
            variables: self.test_variables(&mut arguments),
            providers: self.passed_providers(arguments.take("providers")),
            overrides: self.overrides(&mut arguments, true),
            assertions: self.conditions(&mut arguments, "assert"),
            ..Run::default()
        };
        self.declared.clear();
        run.settings.name = name.text;
        run.settings.plans_only = self.is_second(arguments.take("command"), ["apply", "plan"]);
        for item in self.references(arguments.take("expect_failures")) {
            let expected = self.faults.keep(checkable(&item));
            (run.expected_failures).extend(expected.map(|expected| (expected, item.span)));
        }
        if let Some(block) = self.single(&mut arguments, "plan_options") {
            self.plan_options(block, &mut run.settings);
        }
        if let Some(block) = self.single(&mut arguments, "module") {
            let key = module_key(path, &run.settings.name);
            (run.settings.module, run.source) = self.module_under_test(block, key).unzip();
        }
        arguments.finish(&mut self.faults);
        Some(run)
    }

    fn references(&mut self, list: Option<Expr>) -> Vec<Expr> {
        let items = list.and_then(|list| self.faults.keep(items(list, "references")));
        let items = items.into_iter().flatten();
        items.map(|item| self.unquoted(item)).collect()
    }

    fn plan_options(&mut self, block: Block, run: &mut TestRun) {
        let mut arguments = Arguments::of(block);
        run.refresh_only = self.is_second(arguments.take("mode"), ["normal", "refresh-only"]);
        run.skip_refresh = arguments.flag("refresh") == Some(false);
        for item in self.references(arguments.take("replace")) {
            (run.replace).extend(self.faults.keep(reference::address(&item)));
        }
        for item in self.references(arguments.take("target")) {
            let target = self.faults.keep(reference::prefix(&item));
            (run.targets).extend(target.as_ref().map(AddressPrefix::to_string));
        }
        if run.refresh_only && (run.skip_refresh || !run.replace.is_empty()) {
            let message = "mode = refresh-only cannot be used with refresh = false or replace";
            let fault = Fault::new("incompatible_options", arguments.header, message);
            self.faults.push(fault.help("Remove one of the two."));
        }
        arguments.finish(&mut self.faults);
    }

    fn module_under_test(&mut self, block: Block, key: String) -> Option<(ModuleCall, Span)> {
        let has_source = block.body.attribute("source").is_some();
        let mut arguments = Arguments::of(block);
        let source = arguments.text("source");
        let version = arguments.parsed("version", A_CONSTRAINT, |text| {
            VersionConstraints::parse(text).map(|_| text.to_owned())
        });
        let missing = || syntax::missing_argument("source", arguments.header);
        self.faults.extend((!has_source).then(missing));
        arguments.finish(&mut self.faults);
        let (source, span) = source?;
        if manifest::may_hold_credentials(&source) {
            self.config.sources.hide(span);
        }
        if let (Some((_, at)), None) = (&version, manifest::registry_address(&source)) {
            let message = "only a module from a registry can have a version";
            self.faults.push(Fault::new("invalid_value", *at, message));
        }
        let call = ModuleCall {
            key,
            source,
            version: version.map(|(text, _)| text),
            folder: None,
            span: self.config.sources.locate(span),
        };
        Some((call, span))
    }
}

/// The key that OpenTofu installs a run's module under.
fn module_key(path: &str, run: &str) -> String {
    let stem = path.strip_suffix(".tftest.hcl").unwrap_or(path);
    format!("test.{}.{run}", stem.replace('/', "."))
}

fn checkable(expr: &Expr) -> Outcome<Checkable> {
    let invalid = || {
        let message = "only variables, outputs, checks, resources and data sources can fail";
        Fault::new("invalid_reference", expr.span, message)
            .help("Name one of the module under test, such as var.size, output.url or TYPE.NAME.")
    };
    let (root, name) = match expr.as_traversal() {
        Some((root, [Access::Attribute(name), ..])) => (root, name.text.clone()),
        _ => return Err(invalid().into()),
    };
    Ok(match root {
        "var" => Checkable::Variable(name),
        "output" => Checkable::Output(name),
        "check" => Checkable::Check(name),
        "module" => return Err(invalid().into()),
        _ => Checkable::Resource(reference::address(expr).map_err(|_| invalid())?),
    })
}
