//! One sign-in: the user visits an address, and the browser comes back with a code.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use reqwest::Url;
use ring::digest::{SHA256, digest};

use super::identity::{Expected, identity};
use super::issuer::{Issuer, PLAN_SCOPE, RESOURCE};
use super::renewal::in_turn;
use crate::disk::replace_file;
use crate::provider::callback::{Callback, Visit, parameter};
use crate::secrets::{Account, Accounts};
use crate::settings::Places;
use crate::text::one_line;

/// Stands for the client until OpenAI has issued an id for this account.
const NEW_CLIENT: &str = "dynamic_agent_client";
const WITHOUT_PLAN: &str =
    "tiller was not allowed to use your plan; sign in again to allow it, or use an API key";

/// OpenAI's terms ask for this before a sign-in.
pub fn privacy_notice(places: &Places) -> String {
    format!(
        "tiller will use your ChatGPT plan for its requests, and cannot see your chats. It keeps your account's id, \
         your e-mail address and its tokens in {}, and sends them only to OpenAI. Sign in only on a machine that \
         you alone control.",
        places.sign_ins_folder().display()
    )
}

pub struct ChatGptLogin {
    pub visit: Visit,
    accounts: Accounts,
    account: Account,
    nonce: String,
    verifier: String,
}

impl ChatGptLogin {
    pub fn begin(accounts: Accounts, account: Account) -> Result<Self> {
        let callback =
            Callback::listen("127.0.0.1", None, "/auth/callback").context("cannot listen for the browser")?;
        let secret = || random::<32>().map(|bytes| BASE64_URL_SAFE_NO_PAD.encode(bytes));
        let (state, nonce, verifier) = (secret()?, secret()?, secret()?);
        let mut page = Url::parse(&accounts.issuer)?.join("/api/accounts/authorize")?;
        page.query_pairs_mut()
            .append_pair("client_id", account.client_id.as_deref().unwrap_or(NEW_CLIENT))
            .extend_pairs(account.client_id.is_none().then_some(("agent_name_hint", "tiller")))
            .append_pair("ext_agent_host_id", &host_id(&accounts.places)?)
            // Not `id_token_hint`, which would put a token in an address that is shown and copied.
            .extend_pairs(account.email.as_ref().map(|email| ("login_hint", email)))
            .extend_pairs(account.withheld_plan.then_some(("prompt", "consent")))
            .append_pair("response_type", "code")
            .append_pair("redirect_uri", callback.url.as_str())
            .append_pair(
                "scope",
                &format!("openid profile email offline_access resource.invoke {PLAN_SCOPE}"),
            )
            .append_pair("resource", RESOURCE)
            .append_pair("state", &state)
            .append_pair("nonce", &nonce)
            .append_pair("code_challenge_method", "S256")
            .append_pair(
                "code_challenge",
                &BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, verifier.as_bytes())),
            );
        Ok(Self { visit: Visit { page, callback }, accounts, account, nonce, verifier })
    }

    /// Trades the code for tokens, and stores them. What was stored before stays until the new are verified.
    pub async fn finish(&self, returned: &Url) -> Result<Account> {
        let (mut account, issuer) = (self.account.clone(), Issuer::at(&self.accounts.issuer)?);
        let (code, client_id) = self.code_and_client(returned)?;
        if account.client_id.replace(client_id.clone()).is_none() {
            // Should the rest fail, the next try does not register tiller a second time.
            self.store(&account).await?;
        }
        let fields = [
            ("grant_type", "authorization_code"),
            ("client_id", &client_id),
            ("code", &code),
            ("code_verifier", &self.verifier),
            ("redirect_uri", self.visit.callback.url.as_str()),
        ];
        let advice = "OpenAI gave no tokens; try again, and check that the account has a plan";
        let grant = issuer.grant(&fields).await.context(advice)?;
        let keys = issuer.signing_keys().await.context("cannot get OpenAI's signing keys")?;
        let expected = Expected { issuer: &self.accounts.issuer, client_id: &client_id, nonce: &self.nonce };
        let who = identity(grant.id_token.as_deref().unwrap_or_default(), &keys, &expected)
            .context("the ID token cannot be trusted")?;
        ensure!(
            account.subject.replace(who.sub.clone()).is_none_or(|known| known == who.sub),
            "that is another account than {}; add it with `tiller login chatgpt --account NAME`",
            account.name()
        );
        account.email = who.email.map(|email| one_line(&email, 200));
        // Only a grant that names the plan gives it.
        account.withheld_plan = true;
        grant.give_to(&mut account)?;
        if !account.withheld_plan {
            account.signed_in_at = Some(Timestamp::now());
        }
        self.store(&account).await?;
        ensure!(!account.withheld_plan, WITHOUT_PLAN);
        Ok(account)
    }

    fn code_and_client(&self, returned: &Url) -> Result<(String, String)> {
        match parameter(returned, "error") {
            Some(error) if error == "access_denied" => bail!(WITHOUT_PLAN),
            Some(error) => {
                let why = parameter(returned, "error_description").unwrap_or(error);
                bail!("OpenAI refused: {}", one_line(&why, 300));
            }
            None => {}
        }
        let known = &self.account.client_id;
        let client_id = parameter(returned, "client_id").or(known.clone()).filter(|id| id != NEW_CLIENT);
        let both = parameter(returned, "code").zip(client_id);
        let (code, client_id) = both.context("the address lacks its `code` or its `client_id`; try again")?;
        ensure!(known.as_ref().is_none_or(|known| *known == client_id), "the address names another client");
        Ok((code, client_id))
    }

    async fn store(&self, account: &Account) -> Result<()> {
        let account = account.clone();
        in_turn(&self.accounts, |accounts| async move { accounts.store(&account) }).await
    }
}

fn random<const N: usize>() -> Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::getrandom(&mut bytes).ok().context("there are no random numbers")?;
    Ok(bytes)
}

/// A random name for this machine. It lies with the data, since people copy their settings between machines.
fn host_id(places: &Places) -> Result<String> {
    let file = places.data.join("host-id");
    if let Some(id) = fs::read_to_string(&file).ok().filter(|id| id.starts_with("urn:uuid:")) {
        return Ok(id.trim().to_owned());
    }
    // A UUID of version 4.
    let mut bytes = random::<16>()?;
    (bytes[6], bytes[8]) = ((bytes[6] & 0x0f) | 0x40, (bytes[8] & 0x3f) | 0x80);
    let parts = [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&bytes[part]));
    let id = format!("urn:uuid:{}", parts.join("-"));
    replace_file(&file, id.as_bytes(), 0o600).with_context(|| format!("cannot write {}", file.display()))?;
    Ok(id)
}
