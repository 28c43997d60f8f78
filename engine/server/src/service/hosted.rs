//! OfferBundle and UploadParts, and how a call on a shared engine comes by its files.
//!
//! On a local engine, everything here but those two calls leaves the caller as it is.

use std::sync::Arc;

use purlin_core::Clock;
use purlin_core::environment::{self as staleness, NOTE as ENVIRONMENT_NOTE};
use purlin_model::hosting::{BUNDLE_NOTE, Phase};
use purlin_model::store::{PlanFiles, StoredPlan};
use purlin_model::{Diagnostic, StageId};
use purlin_packages::sha256_of;
use purlin_proto::v1 as pb;

use super::runs::Run;
use super::{Engine, queries};
use crate::caller::{Caller, Place};
use crate::hosting::tokens::Bearer;
use crate::hosting::{Credentials, Hosting, Workplace, bundle, environment};
use crate::system::{System, random_suffix};
use crate::wire::request::{self, Scope};
use crate::wire::{self, Malformed};

/// Starts the names of all that a plan's files say about where it was made.
const NOTES: &str = "\0hosted/";
const FOLDER_NOTE: &str = "\0hosted/workplace";

pub async fn offer(
    engine: &Engine,
    request: pb::OfferBundleRequest,
) -> Result<pb::OfferBundleResponse, Diagnostic> {
    engine.hosting()?;
    let (state, stage) = queries::locate(engine, request.scope).await?;
    let offer = bundle::offer(&wire::required(request.bundle, "bundle")?, System.now())?;
    Ok(pb::OfferBundleResponse {
        bundle: offer.id.clone(),
        missing: state.store.hosting().offer_bundle(&stage, offer).await?,
    })
}

pub async fn upload(
    engine: &Engine,
    request: pb::UploadPartsRequest,
) -> Result<pb::UploadPartsResponse, Diagnostic> {
    engine.hosting()?;
    let (state, stage) = queries::locate(engine, request.scope).await?;
    let parts = (request.parts.into_iter()).map(|part| (sha256_of(&part), part));
    let stored = (state.store.hosting()).put_parts(&stage, &request.bundle, parts.collect());
    if stored.await? {
        return Ok(pb::UploadPartsResponse {});
    }
    let summary = "what was sent is not part of the bundle that was offered";
    Err(Diagnostic::error("bundle_changed", summary)
        .with_help("A file may have changed meanwhile. Run the command again."))
}

impl Engine {
    pub(super) fn hosting(&self) -> Result<&Arc<Hosting>, Diagnostic> {
        let instead = "A local engine uses your own files and environment.";
        Ok(&self
            .require_shared("bundles and environments", instead)?
            .hosting)
    }

    /// The scope of a run that has yet to begin, and that needs the store.
    pub(super) async fn admit(&self, sent: Option<pb::Scope>) -> Result<Scope, Diagnostic> {
        let (scope, state) = (request::scope(sent)?, self.state()?);
        if self.is_remote(&scope.caller)?
            && let Some(stack) = scope.stack.as_ref().filter(|_| !scope.bundle.is_empty())
        {
            let stage = StageId::new(stack, &scope.stage);
            bundle::load(state.store.hosting(), &stage, &scope.bundle).await?;
        }
        Ok(scope)
    }

    /// A scope whose configuration can be read. Its providers get no credentials.
    pub(super) async fn enter(&self, sent: Option<pb::Scope>) -> Result<Scope, Diagnostic> {
        self.enter_as(request::scope(sent)?, None).await
    }

    async fn enter_as(
        &self,
        mut scope: Scope,
        bearer: Option<Bearer>,
    ) -> Result<Scope, Diagnostic> {
        if self.is_remote(&scope.caller)? {
            let stage = queries::stage(self.state()?, &scope).await?;
            let place = self
                .unpack(&stage, &scope.bundle, random_suffix(), bearer)
                .await?;
            scope.caller = occupy(place, &scope.caller);
        }
        Ok(scope)
    }

    /// Refuses a caller of the kind that belongs to the other kind of engine.
    pub(super) fn is_remote(&self, caller: &Caller) -> Result<bool, Malformed> {
        match (self.shared.is_some(), caller.place == Place::Disk) {
            (true, true) => Err(Malformed::new("a shared engine takes no `working_dir`")),
            (false, false) => Err(Malformed::new("`working_dir` is not an absolute path")),
            (is_shared, _) => Ok(is_shared),
        }
    }

    async fn unpack(
        &self,
        stage: &StageId,
        bundle: &str,
        name: String,
        bearer: Option<Bearer>,
    ) -> Result<Workplace, Diagnostic> {
        let store = self.state()?.store.hosting();
        let mut place = Workplace::unpack(self.hosting()?, store, stage, bundle, name).await?;
        if let Some(bearer) = bearer {
            let all = store.environment(stage).await?;
            place.credentials = Some(Credentials {
                variables: environment::of_phase(&all, bearer.phase),
                revision: staleness::revision(&all),
                bearer,
            });
        }
        Ok(place)
    }
}

impl Run {
    /// As [`Engine::enter`], and given a phase, with the stage's environment and a token for that.
    pub async fn enter(&self, scope: Scope, phase: Option<Phase>) -> Result<Scope, Diagnostic> {
        let bearer = phase.map(|phase| self.bearer(phase));
        let scope = self.engine.enter_as(scope, bearer).await?;
        let warning = (phase.and(scope.caller.workplace())).and_then(|place| place.token_warning());
        self.outbox.report(warning.into_iter().collect());
        Ok(scope)
    }

    /// Where to apply a plan: in the folder that it was made in, as it left that.
    pub async fn enter_plan(
        &self,
        stored: &StoredPlan,
        caller: Arc<Caller>,
    ) -> Result<Arc<Caller>, Diagnostic> {
        if self.engine.shared.is_none() {
            return Ok(caller);
        }
        let place = self.unpack_plan(stored, Phase::Apply).await?;
        if let Some(given) = &place.credentials {
            staleness::check(&stored.files, &given.revision)?;
        }
        Ok(occupy(place, &caller))
    }

    /// The folder in which a plan was applied, again, to look at the objects from.
    pub async fn revisit(&self, stored: &StoredPlan) -> Result<Arc<Caller>, Diagnostic> {
        let place = self.unpack_plan(stored, Phase::Plan).await?;
        Ok(occupy(place, &Caller::elsewhere(Default::default())))
    }

    /// Where to plan a rollback: among the files of the earlier plan, which providers may read.
    pub async fn enter_earlier(
        &self,
        earlier: &StoredPlan,
        caller: &Arc<Caller>,
        phase: Option<Phase>,
    ) -> Result<Arc<Caller>, Diagnostic> {
        // One that was made on a local engine has no bundle.
        let Some(bundle) = note(earlier, BUNDLE_NOTE).filter(|_| self.engine.shared.is_some())
        else {
            return Ok(caller.clone());
        };
        let (stage, bearer) = (&earlier.plan.stage, phase.map(|phase| self.bearer(phase)));
        let place = self.engine.unpack(stage, bundle, random_suffix(), bearer);
        Ok(occupy(place.await?, caller))
    }

    async fn unpack_plan(
        &self,
        stored: &StoredPlan,
        phase: Phase,
    ) -> Result<Workplace, Diagnostic> {
        let (stage, bearer) = (&stored.plan.stage, Some(self.bearer(phase)));
        let bundle = note(stored, BUNDLE_NOTE).unwrap_or_default();
        let name = note(stored, FOLDER_NOTE).map_or_else(random_suffix, str::to_owned);
        let mut place = self.engine.unpack(stage, bundle, name, bearer).await?;
        place.restore_written(&stored.files).map_err(|error| {
            let summary = format!("cannot restore the files that the plan wrote: {error}");
            Diagnostic::error("engine_failed", summary).with_help("Make a new plan.")
        })?;
        Ok(place)
    }

    fn bearer(&self, phase: Phase) -> Bearer {
        Bearer {
            run: self.id,
            user: self.user.id.clone(),
            phase,
        }
    }

    /// Adds to a plan's files what [`Self::enter_plan`] needs, which its digest then covers.
    pub fn note_workplace(
        &self,
        caller: &Caller,
        mut files: PlanFiles,
    ) -> Result<PlanFiles, Diagnostic> {
        // A rollback starts from the files of an earlier plan.
        files.retain(|name, _| !name.starts_with(NOTES));
        let Some(place) = caller.workplace() else {
            return Ok(files);
        };
        let revision = place.credentials.as_ref().map(|given| &given.revision);
        let notes = [(BUNDLE_NOTE, &place.bundle), (FOLDER_NOTE, &place.name)].into_iter();
        for (name, text) in notes.chain(revision.map(|text| (ENVIRONMENT_NOTE, text))) {
            files.insert(name.to_owned(), text.as_bytes().into());
        }
        let warning = place.keep_written(&mut files)?;
        self.outbox.report(warning.into_iter().collect());
        Ok(files)
    }
}

fn note<'p>(stored: &'p StoredPlan, name: &str) -> Option<&'p str> {
    str::from_utf8(stored.files.get(name)?).ok()
}

/// The configuration's variables come from the stage's environment, and then from the client's.
fn occupy(place: Workplace, client: &Caller) -> Arc<Caller> {
    let place = Arc::new(place);
    let stages = place.credentials.iter().flat_map(|given| &given.variables);
    let stages = stages.map(|(name, value)| (name.into(), value.into()));
    if place.credentials.is_some() {
        place.keep_token_fresh();
    }
    Arc::new(Caller {
        folder: place.folder.clone(),
        environment: Caller::only_inputs(stages.chain(client.environment.clone())),
        place: Place::Bundle(place.clone()),
    })
}
