//! TestProvider: runs the conformance kit against a program.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use purlin_core::{Bench, ConformanceEvent, ConformanceRequest, Context, PreviousRelease, Source};
use purlin_lang::{Config, Files, Hash, PathKind, VariableArgument, VariableInputs};
use purlin_model::event::Outcome;
use purlin_model::store::PlanFiles;
use purlin_model::{Diagnostic, Diagnostics, Value};
use purlin_proto::v1 as pb;
use purlin_store::MemoryStore;

use super::outbox::Outbox;
use super::runs::Run;
use crate::caller::Caller;
use crate::files::DiskFiles;
use crate::plugins::Candidate;
use crate::wire::{self, request};

/// The variable that names an empty folder.
const SCRATCH: &str = "scratch";

/// `from` and `variables` were taken out of the request.
pub async fn test(
    run: &Run,
    from: Arc<Caller>,
    variables: Vec<VariableArgument>,
    request: pb::TestProviderRequest,
) -> Result<Outcome, Diagnostics> {
    let path = |bytes| from.folder.join(OsString::from_vec(bytes));
    let given = |bytes: Vec<u8>| (!bytes.is_empty()).then(|| path(bytes));
    let (samples, scratch) = (path(request.samples), path(request.scratch));
    let mut caller = Caller {
        folder: place_of(&samples)?.0,
        ..Caller::clone(&from)
    };
    // Providers keep their records there, and must not mix them with a real stack's.
    (caller.environment).insert("PURLIN_DATA_DIR".into(), scratch.join("data").into());
    let caller = Arc::new(caller);

    let inputs = request::inputs(variables, &caller)?;
    let load = |file: &Path| Samples::load(file, &caller, inputs.clone(), &scratch);
    let (samples, faults) = load(&samples)?;
    if faults.has_errors() {
        return Err(faults);
    }
    run.outbox.report(faults);
    let mut previous_samples = None;
    if let Some(file) = given(request.previous_samples) {
        let (loaded, mut faults) = load(&file)?;
        // The newer samples may have more variables.
        faults.retain(|fault| fault.is_error() && fault.code != "undeclared_variable");
        faults.into_result()?;
        previous_samples = Some(loaded);
    }

    let provider = purlin_core::tested_provider(&samples.config)?;
    let candidate =
        |program: PathBuf| Candidate::new(&run.engine.host, &caller, &provider, &program);
    let current = candidate(path(request.program))?;
    let previous = given(request.previous).map(candidate).transpose()?;
    let limits = request::limits(request.limits, 0);
    let context = Context {
        providers: current.clone(),
        ..run.context(Arc::new(MemoryStore::default()), &caller, limits)
    };
    let working_dir = caller.folder.to_string_lossy();
    let earlier = previous_samples.as_ref().unwrap_or(&samples);
    let request = ConformanceRequest {
        samples: samples.source(&working_dir),
        variables: &samples.variables,
        provider,
        previous: previous.clone().map(|providers| PreviousRelease {
            providers,
            samples: earlier.source(&working_dir),
            variables: &earlier.variables,
        }),
    };
    let bench = ProcessBench(&current, &run.outbox);
    let outcome = match current.check_manifest().await {
        Ok(()) => purlin_core::test_provider(&context, &bench, &request).await,
        Err(error) => Err(error.into()),
    };
    for candidate in previous.iter().chain([&current]) {
        candidate.close().await;
    }
    outcome
}

struct Samples {
    files: OneFile,
    config: Config,
    variables: BTreeMap<String, Value>,
}

impl Samples {
    fn load(
        file: &Path,
        caller: &Caller,
        mut inputs: VariableInputs,
        scratch: &Path,
    ) -> Result<(Self, Diagnostics), Diagnostic> {
        let (folder, name) = place_of(file)?;
        let reader = Caller {
            folder,
            ..caller.clone()
        };
        let files = OneFile {
            name,
            disk: DiskFiles::new(&reader, PlanFiles::new()),
        };
        let (config, mut faults) = purlin_lang::load(&files);
        if purlin_lang::unknown_variables(&config).contains_key(SCRATCH) {
            let empty = VariableArgument::Assignment {
                name: SCRATCH.to_owned(),
                text: scratch.join(SCRATCH).to_string_lossy().into_owned(),
            };
            inputs.arguments.insert(0, empty);
        }
        let (variables, found) = purlin_lang::resolve_variables(&config, &files, &inputs);
        faults.extend(found);
        let samples = Self {
            files,
            config,
            variables,
        };
        Ok((samples, faults))
    }

    fn source<'a>(&'a self, working_dir: &'a str) -> Source<'a> {
        Source {
            config: &self.config,
            files: &self.files,
            working_dir,
        }
    }
}

/// The samples' folder, and the file's name.
fn place_of(samples: &Path) -> Result<(PathBuf, String), Diagnostic> {
    let name = samples.file_name().and_then(|name| name.to_str());
    let name = name.filter(|name| purlin_lang::is_configuration(name) && !name.starts_with('.'));
    let problem = match samples.parent().zip(name) {
        Some((folder, name)) if samples.is_file() => return Ok((folder.into(), name.into())),
        Some(_) => "is not a file",
        None => "is not named like a configuration file",
    };
    let summary = format!("{} {problem}", samples.display());
    Err(Diagnostic::error("no_samples", summary).with_help(
        "Write the sample inputs in samples.tf, or name another .tf file with -samples.",
    ))
}

struct ProcessBench<'a>(&'a Candidate, &'a Outbox);

#[async_trait]
impl Bench for ProcessBench<'_> {
    async fn kill(&self) {
        self.0.kill().await;
    }

    async fn hang_up(&self) -> Result<bool, Diagnostics> {
        Ok(self.0.hang_up().await?)
    }

    fn report(&self, event: ConformanceEvent) {
        self.1.push(wire::conformance::event(event));
    }
}

/// A folder in which only the samples are configuration. Every bare name there is a native provider.
struct OneFile {
    name: String,
    disk: DiskFiles,
}

impl Files for OneFile {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        match folder {
            "." => Ok(vec![self.name.clone()]),
            _ => self.disk.list(folder),
        }
    }

    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        self.disk.read(path)
    }

    fn kind(&self, path: &str) -> io::Result<PathKind> {
        self.disk.kind(path)
    }

    fn entries(&self, folder: &str) -> io::Result<Vec<(String, PathKind)>> {
        self.disk.entries(folder)
    }

    fn digest(&self, path: &str, hash: Hash) -> io::Result<Vec<u8>> {
        self.disk.digest(path, hash)
    }

    fn home(&self) -> Option<String> {
        self.disk.home()
    }
}
