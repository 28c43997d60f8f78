//! The calls about tokens and users.

use std::collections::BTreeMap;
use std::time::Duration;

use purlin_model::Diagnostic;
use purlin_model::policy::{ApprovalStatus, User};
use purlin_proto::v1 as pb;

use super::{Engine, governing};
use crate::shared::accounts::{Accounts, Order, status_of};
use crate::wire::identity;

fn accounts(engine: &Engine) -> Result<&Accounts, Diagnostic> {
    let instead = "Set PURLIN_ENGINE to the address of one.";
    Ok(&engine.require_shared("tokens and users", instead)?.accounts)
}

pub async fn create_token(
    engine: &Engine,
    by: &User,
    request: pb::CreateTokenRequest,
) -> Result<pb::CreateTokenResponse, Diagnostic> {
    let order = Order {
        user: request.user,
        groups: request.groups.into_iter().collect(),
        grant: identity::decode_grant(request.grant.unwrap_or_default())?,
        lifetime: Duration::from_millis(request.lifetime_ms),
    };
    let (token, kept) = accounts(engine)?.issue(&by.id, order).await?;
    let summary = Some(identity::token(&kept, status_of(&kept)));
    Ok(pb::CreateTokenResponse { token, summary })
}

pub fn list_tokens(
    engine: &Engine,
    request: pb::ListTokensRequest,
) -> Result<pb::ListTokensResponse, Diagnostic> {
    let known = accounts(engine)?.known();
    let tokens = (known.tokens.values())
        .filter(|token| request.user.is_empty() || token.user == request.user)
        .map(|token| identity::token(token, status_of(token)))
        .filter(|token| request.all || token.status == "active");
    let mut tokens = Vec::from_iter(tokens);
    tokens.sort_by_key(|token| token.created_at_unix_ms);
    Ok(pb::ListTokensResponse { tokens })
}

pub async fn revoke_token(
    engine: &Engine,
    by: &User,
    request: pb::RevokeTokenRequest,
) -> Result<pb::RevokeTokenResponse, Diagnostic> {
    use ApprovalStatus::{Approved, Pending};
    let token = accounts(engine)?.revoke(&by.id, &request.id).await?;
    let governance = governing::of(engine, by)?;
    let signed =
        governance.requests_where(|it| it.decisions.iter().any(|made| made.by == token.user));
    let mut signed = signed.await?;
    signed.retain(|one| matches!(one.status, Pending | Approved));
    Ok(pb::RevokeTokenResponse {
        summary: Some(identity::token(&token, status_of(&token))),
        signed_plan_ids: Vec::from_iter(signed.iter().map(|one| one.request.plan.to_string())),
    })
}

pub fn list_users(engine: &Engine) -> Result<pb::ListUsersResponse, Diagnostic> {
    let known = accounts(engine)?.known();
    let names = (known.tokens.values().map(|token| &token.user)).chain(&known.disabled);
    let mut users = BTreeMap::from_iter(names.map(|name| (name, User::from(name.as_str()))));
    for token in known.tokens.values().filter(|t| status_of(t) == "active") {
        users.entry(&token.user).and_modify(|user| {
            user.groups.extend(token.groups.iter().cloned());
            if !user.grants.contains(&token.grant) {
                user.grants.push(token.grant.clone());
            }
        });
    }
    let users = users.into_values().map(|mut user| {
        user.grants
            .sort_by_key(|grant| std::cmp::Reverse(grant.role));
        pb::UserSummary {
            principal: Some(identity::principal(&user)),
            disabled: known.disabled.contains(&user.id),
        }
    });
    let users = users.collect();
    Ok(pb::ListUsersResponse { users })
}

pub async fn set_user_status(
    engine: &Engine,
    by: &User,
    request: pb::SetUserStatusRequest,
) -> Result<pb::SetUserStatusResponse, Diagnostic> {
    (accounts(engine)?.set_disabled(&by.id, &request.user, request.disabled)).await?;
    Ok(pb::SetUserStatusResponse {})
}
