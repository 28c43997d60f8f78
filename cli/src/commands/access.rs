//! `login`, `logout`, `whoami`, `token` and `user`.

use purlin_proto::v1::{
    CreateTokenRequest, Grant, ListTokensRequest, ListUsersRequest, RevokeTokenRequest,
    SetUserStatusRequest,
};

use super::context::Context;
use super::secrets::read_value;
use crate::args::{TokenCommand, UserCommand};
use crate::engine::Engine;
use crate::exit::Exit;
use crate::failure::{Failure, Result, warning};
use crate::json::access as json;
use crate::remote::logins::{self, Login};
use crate::remote::{self, Access, Address, Credentials, authority_from_environment};
use crate::render::access as render;
use crate::render::text::{escape, timestamp};

/// Never the configuration's, since logging in is what says that an engine is trusted.
fn named(url: Option<String>) -> Result<Address> {
    match url {
        Some(url) => Address::parse(&url, "the argument"),
        None => Address::from_environment()?.ok_or_else(|| {
            Failure::new("usage", "no engine is named")
                .help("give its address, such as https://purlin.example.com:7420")
        }),
    }
}

pub async fn login(context: &Context, url: Option<String>) -> Result<Exit> {
    let address = named(url)?;
    let earlier = logins::find(&address).ok().flatten();
    let authority = authority_from_environment()?.or(earlier.and_then(|login| login.authority));
    let typed = read_value(context, &format!("your token at {address}"))?;
    let token = purlin_lang::decode_text(&typed).unwrap_or_default();
    let access = Access {
        address,
        authority,
        credentials: Credentials::of(&token)?,
    };
    let engine = Engine::reach(&access, &context.console).await?;
    let (token, authority) = (token.trim().to_owned(), access.authority);
    let file = logins::save(&access.address, &Login { token, authority })?;
    let (address, who) = (access.address, render::principal(&engine.principal));
    context
        .console
        .print(&format!("Logged in to {address} as {who}.\n"));
    let file = file.to_string_lossy();
    context.advise(&format!("The token is kept in {}.\n", escape(&file)));
    Ok(Exit::Success)
}

pub fn logout(context: &Context, url: Option<String>) -> Result<Exit> {
    let address = named(url)?;
    context.console.print(&match logins::forget(&address)? {
        true => format!("Forgot the token for {address}. It stays valid until it is revoked.\n"),
        false => format!("You were not logged in to {address}.\n"),
    });
    Ok(Exit::Success)
}

pub async fn whoami(context: &Context) -> Result<Exit> {
    let who = render::principal(&connect(context).await?.principal);
    context.console.print(&format!("{who}\n"));
    if context.remote.is_none() {
        let advice = remote::how_to_choose().map(|advice| format!("{}\n", escape(&advice)));
        context.console.tell(&format!(
            "That is your account on this machine, which a local engine goes by.\n{}",
            advice.unwrap_or_default()
        ));
    }
    Ok(Exit::Success)
}

/// A local engine needs no state to answer these.
async fn connect(context: &Context) -> Result<Engine> {
    context.engine(None).await
}

pub async fn token(context: &Context, command: TokenCommand) -> Result<Exit> {
    let (mut engine, console) = (connect(context).await?, &context.console);
    match command {
        TokenCommand::Create {
            user,
            role,
            group,
            scope,
            ttl,
        } => {
            let request = CreateTokenRequest {
                user,
                groups: group,
                grant: Some(Grant {
                    role,
                    scopes: scope,
                }),
                lifetime_ms: ttl.unwrap_or_default(),
            };
            let made = engine.client.create_token(request).await?.into_inner();
            console.data(&format!("{}\n", escape(&made.token)));
            let summary = made.summary.unwrap_or_default();
            let (id, end) = (escape(&summary.id), timestamp(summary.expires_at_unix_ms));
            console.tell(&format!(
                "Token {id} lasts until {end}. It is not shown again.\n"
            ));
        }
        TokenCommand::List { user, all, json } => {
            let user = user.unwrap_or_default();
            let listed = engine.client.list_tokens(ListTokensRequest { user, all });
            let tokens = listed.await?.into_inner().tokens;
            match json {
                true => console.data(&String::from_iter(tokens.iter().map(json::token))),
                false => console.print(&render::tokens(&tokens)),
            }
        }
        TokenCommand::Revoke { id } => {
            let ended = engine.client.revoke_token(RevokeTokenRequest { id });
            let ended = ended.await?.into_inner();
            let token = ended.summary.unwrap_or_default();
            let (id, user) = (escape(&token.id), escape(&token.user));
            console.print(&format!("Revoked token {id} of {user}.\n"));
            if !ended.signed_plan_ids.is_empty() {
                let summary = format!("{user} has signed plans that can still be applied");
                let help = format!(
                    "if the token has leaked, `purlin user disable {user}` takes those signatures off"
                );
                let mut signed = warning("signatures_remain", summary, &help);
                signed.detail = ended.signed_plan_ids.join("\n");
                console.diagnostics(&[signed]);
            }
        }
    }
    Ok(Exit::Success)
}

pub async fn user(context: &Context, command: UserCommand) -> Result<Exit> {
    let (mut engine, console) = (connect(context).await?, &context.console);
    let (user, disabled, done) = match command {
        UserCommand::Disable { name } => (name, true, "Disabled"),
        UserCommand::Enable { name } => (name, false, "Enabled"),
        UserCommand::List { json } => {
            let listed = engine.client.list_users(ListUsersRequest {});
            let users = listed.await?.into_inner().users;
            match json {
                true => console.data(&String::from_iter(users.iter().map(json::user))),
                false => console.print(&render::users(&users)),
            }
            return Ok(Exit::Success);
        }
    };
    let done = format!("{done} {}.\n", escape(&user));
    (engine
        .client
        .set_user_status(SetUserStatusRequest { user, disabled }))
    .await?;
    console.print(&done);
    Ok(Exit::Success)
}
