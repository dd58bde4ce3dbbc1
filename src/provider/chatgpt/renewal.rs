//! Keeping a sign-in alive, and ending it. Each refresh token is good for one use.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use tokio::sync::RwLock;

use super::issuer::{Issuer, Refusal, is_passing};
use crate::provider::failure::Failure;
use crate::secrets::{Account, Accounts, Key, Tokens, take_turn_to_renew};

/// How long before its end an access token is replaced.
const MARGIN: SignedDuration = SignedDuration::from_mins(2);
/// Only these show that a refresh token is of no more use.
const ENDED: [&str; 6] = [
    "invalid_grant",
    "invalid_refresh_token",
    "token_expired",
    "refresh_token_expired",
    "refresh_token_invalidated",
    "refresh_token_reused",
];
const REVOCATION_WAITS: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];
const SIGN_IN: &str = "run `tiller login chatgpt`, or choose ChatGPT under /connect";

/// Read while tokens may be on their way.
static UNDER_WAY: RwLock<()> = RwLock::const_new(());

/// To be awaited before the program ends, or else a spent refresh token would stay stored.
pub async fn await_renewal() {
    drop(UNDER_WAY.write().await);
}

/// Does `work` while no other tiller changes a sign-in, and to its end even if the caller stops waiting.
pub(super) async fn in_turn<T: Send + 'static, Work: Future<Output = Result<T>> + Send + 'static>(
    accounts: &Accounts,
    work: impl FnOnce(Accounts) -> Work,
) -> Result<T> {
    let (turn, under_way) = (take_turn_to_renew(&accounts.places).await?, UNDER_WAY.read().await);
    let work = work(accounts.clone());
    tokio::spawn(async move {
        let _held = (turn, under_way);
        work.await
    })
    .await?
}

/// Read afresh each time, since another tiller may have renewed it or signed out. Never the `refused` one again.
pub async fn access_token(accounts: &Accounts, refused: Option<&str>) -> Result<Key, Failure> {
    let refused = refused.map(str::to_owned);
    let found = async {
        match lasting_token(&accounts.in_use()?, refused.as_deref())? {
            Some(token) => Ok(token),
            None => in_turn(accounts, |accounts| renew(accounts, refused)).await,
        }
    };
    match found.await {
        Ok(value) => Ok(Key { value, variable: None }),
        Err(error) if is_passing(&error) => Err(Failure::transient(format!("{error:#}"))),
        Err(error) => Err(Failure::fatal(format!("{error:#}"))),
    }
}

fn tokens(account: &Account) -> Result<&Tokens> {
    account.plan_tokens().with_context(|| format!("you are not signed in; {SIGN_IN}"))
}

fn lasting_token(account: &Account, refused: Option<&str>) -> Result<Option<String>> {
    let access = &tokens(account)?.access;
    let lasts = account.expires_at.duration_since(Timestamp::now()) > MARGIN;
    Ok((lasts && refused != Some(access.as_str())).then(|| access.clone()))
}

async fn renew(accounts: Accounts, refused: Option<String>) -> Result<String> {
    let mut account = accounts.in_use()?;
    // Whoever had the turn before may have done it.
    if let Some(token) = lasting_token(&account, refused.as_deref())? {
        return Ok(token);
    }
    let fields = [
        ("grant_type", "refresh_token"),
        ("client_id", account.client_id.as_deref().unwrap_or_default()),
        ("refresh_token", &tokens(&account)?.refresh),
    ];
    match Issuer::at(&accounts.issuer)?.grant(&fields).await {
        Ok(grant) => grant.give_to(&mut account).context("cannot renew the sign-in")?,
        Err(error) if error.downcast_ref().is_some_and(|why: &Refusal| ENDED.contains(&&*why.code)) => {
            accounts.store(&Account { tokens: None, ..account })?;
            bail!("the sign-in has ended, as {error}; {SIGN_IN}");
        }
        Err(error) => return Err(error.context("cannot renew the sign-in")),
    }
    accounts.store(&account)?;
    Ok(tokens(&account)?.access.clone())
}

/// Forgets the tokens of every account. Returns their names, each with whether OpenAI has revoked its tokens.
pub async fn sign_out_of_chatgpt(accounts: &Accounts) -> Result<Vec<(String, Result<()>)>> {
    in_turn(accounts, |accounts| async move {
        let mut outcomes = Vec::new();
        for mut account in accounts.all()? {
            let Some(tokens) = account.tokens.take() else { continue };
            outcomes.push((account.name(), revoke(&accounts, &account, &tokens).await));
            accounts.store(&account)?;
        }
        Ok(outcomes)
    })
    .await
}

async fn revoke(accounts: &Accounts, account: &Account, tokens: &Tokens) -> Result<()> {
    let (issuer, mut waits) = (Issuer::at(&accounts.issuer)?, REVOCATION_WAITS.into_iter());
    loop {
        let outcome = issuer.revoke(account.client_id.as_deref().unwrap_or_default(), &tokens.refresh).await;
        match waits.next().filter(|_| outcome.as_ref().is_err_and(is_passing)) {
            Some(wait) => tokio::time::sleep(wait).await,
            None => return outcome,
        }
    }
}
