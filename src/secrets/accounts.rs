//! The ChatGPT accounts among the sign-ins. They are kept by the address that gave them, so that their tokens can
//! go nowhere else.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::sign_in::{SignIn, store_under, stored_under};
use crate::settings::Places;

const FIRST_LABEL: &str = "default";
const ACCESS_TOKEN: &str = "access_token";
const REFRESH_TOKEN: &str = "refresh_token";
/// All that is not a token, as one JSON value, so that no part of it is taken for a secret.
const REGISTRATION: &str = "registration";

/// One registration of tiller with one account. It outlasts a sign-out. Deliberately not `Debug`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// The user's own name for it.
    #[serde(skip)]
    pub label: String,
    /// Issued at the first sign-in.
    pub client_id: Option<String>,
    pub subject: Option<String>,
    pub email: Option<String>,
    /// The user signed in, but did not let tiller use the plan.
    pub withheld_plan: bool,
    /// The latest is the account in use.
    pub signed_in_at: Option<Timestamp>,
    pub expires_at: Timestamp,
    #[serde(skip)]
    pub tokens: Option<Tokens>,
}

#[derive(Clone)]
pub struct Tokens {
    pub access: String,
    pub refresh: String,
}

impl Account {
    /// As a person would know it.
    pub fn name(&self) -> String {
        match &self.email {
            Some(email) if self.label == FIRST_LABEL => email.clone(),
            Some(email) => format!("{email} ({})", self.label),
            None => self.label.clone(),
        }
    }

    /// Those that may pay for a request.
    pub fn plan_tokens(&self) -> Option<&Tokens> {
        self.tokens.as_ref().filter(|_| !self.withheld_plan)
    }
}

#[derive(Clone)]
pub struct Accounts {
    pub places: Places,
    pub issuer: String,
}

impl Accounts {
    pub fn all(&self) -> Result<Vec<Account>> {
        let mut by_label = BTreeMap::<String, SignIn>::new();
        for (name, value) in stored_under(&self.places, &self.prefix())? {
            if let Some((label, field)) = name.split_once(' ') {
                by_label.entry(label.to_owned()).or_default().insert(field.to_owned(), value);
            }
        }
        let account = |(label, mut stored): (String, SignIn)| {
            let known = stored.get(REGISTRATION).and_then(|json| serde_json::from_str(json).ok());
            let known = known.with_context(|| {
                let file = self.places.tokens_file();
                format!("the lines of {} that start with `chatgpt` are damaged; delete them", file.display())
            })?;
            let tokens = stored.remove(ACCESS_TOKEN).zip(stored.remove(REFRESH_TOKEN));
            Ok(Account { label, tokens: tokens.map(|(access, refresh)| Tokens { access, refresh }), ..known })
        };
        by_label.into_iter().map(account).collect()
    }

    /// The one that was last signed in to, or else an empty one.
    pub fn in_use(&self) -> Result<Account> {
        let latest = self.all()?.into_iter().max_by_key(|account| account.signed_in_at);
        Ok(latest.unwrap_or(Account { label: FIRST_LABEL.to_owned(), ..Account::default() }))
    }

    /// An empty one, if there is none of this name.
    pub fn labelled(&self, label: &str) -> Result<Account> {
        let is_word = !label.is_empty() && label.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
        ensure!(is_word, "an account's name is one word, such as `work`");
        let known = self.all()?.into_iter().find(|account| account.label == label);
        Ok(known.unwrap_or(Account { label: label.to_owned(), ..Account::default() }))
    }

    /// Replaces all of it at once.
    pub fn store(&self, account: &Account) -> Result<()> {
        let mut stored = SignIn::from([(REGISTRATION.to_owned(), serde_json::to_string(account)?)]);
        if let Some(Tokens { access, refresh }) = account.tokens.clone() {
            stored.extend([(ACCESS_TOKEN.to_owned(), access), (REFRESH_TOKEN.to_owned(), refresh)]);
        }
        store_under(&self.places, &format!("{}{} ", self.prefix(), account.label), &stored)
    }

    fn prefix(&self) -> String {
        format!("chatgpt {} ", self.issuer)
    }
}
