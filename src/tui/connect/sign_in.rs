//! Signing in with ChatGPT, in the place of a key.

use std::sync::Arc;

use anyhow::{Result, bail};
use crossterm::event::KeyEvent;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use reqwest::Url;
use tokio::sync::oneshot;

use crate::provider::{ChatGptLogin, ModelListing, list_models, privacy_notice};
use crate::secrets::{Account, Accounts};
use crate::settings::Layers;
use crate::tui::background::Background;
use crate::tui::keys::{Action, Scope};
use crate::tui::pane::Effect;
use crate::tui::ui::Ui;
use crate::tui::widgets::{Hint, Input, put_prose};
use crate::workspace::{Host, System};

pub struct SignIn {
    pub provider: String,
    accounts: Accounts,
    account: Account,
    browser: Option<Browser>,
    /// The sign-in, if one is needed, and then the request for the account's models.
    work: Option<Background<Result<Vec<ModelListing>>>>,
    pub problem: Option<String>,
}

/// The wait for the browser, which ends when this is dropped.
struct Browser {
    login: Arc<ChatGptLogin>,
    address: Input,
    pasted: oneshot::Sender<Url>,
}

impl SignIn {
    pub const ROWS: u16 = 13;

    pub fn new(provider: &str, accounts: Accounts) -> Self {
        let (provider, account) = (provider.to_owned(), Account::default());
        let mut this = Self { provider, accounts, account, browser: None, work: None, problem: None };
        this.read_account();
        this
    }

    fn read_account(&mut self) {
        match self.accounts.in_use() {
            Ok(account) => self.account = account,
            Err(error) => self.problem = Some(format!("{error:#}")),
        }
    }

    pub fn arrived(&mut self) -> Option<Result<Vec<ModelListing>>> {
        let models = self.work.as_mut()?.arrived().next()?;
        (self.work, self.browser) = (None, None);
        self.read_account();
        Some(models)
    }

    pub fn accept(&mut self, layers: &Layers, ui: &Ui) -> Result<Vec<Effect>> {
        self.problem = None;
        match &self.browser {
            Some(browser) if browser.address.text().is_empty() => {
                return Ok(vec![Effect::Copy(browser.login.visit.page.to_string())]);
            }
            Some(_) => self.take_pasted()?,
            None if self.work.is_none() => self.start(layers.clone(), ui)?,
            None => {}
        }
        Ok(Vec::new())
    }

    fn take_pasted(&mut self) -> Result<()> {
        let Some(Browser { login, address, .. }) = &mut self.browser else { return Ok(()) };
        let url = login.visit.pasted(std::mem::replace(address, Input::secret()).text())?;
        if let Some(browser) = self.browser.take() {
            _ = browser.pasted.send(url);
        }
        Ok(())
    }

    fn start(&mut self, layers: Layers, ui: &Ui) -> Result<()> {
        let mut waiting = None;
        if self.account.plan_tokens().is_none() {
            let login = Arc::new(ChatGptLogin::begin(self.accounts.clone(), self.accounts.in_use()?)?);
            login.visit.open(Host::OPENER);
            let (pasted, address) = oneshot::channel();
            waiting = Some((login.clone(), address));
            self.browser = Some(Browser { login, address: Input::secret(), pasted });
        }
        let provider = self.provider.clone();
        self.work = Some(Background::task(ui, async move {
            if let Some((login, pasted)) = waiting {
                let returned = tokio::select! {
                    returned = login.visit.returned() => returned?,
                    pasted = pasted => match pasted {
                        Ok(url) => url,
                        Err(_) => bail!("the sign-in was given up"),
                    },
                };
                login.finish(&returned).await?;
            }
            list_models(&provider, layers.settings(), layers.places()).await
        }));
        Ok(())
    }

    /// The words above it, and what Enter does.
    pub fn heading(&self) -> (&'static str, Hint<'static>) {
        let (words, action) = match &self.browser {
            Some(browser) if browser.address.text().is_empty() => {
                ("Sign in at this address, if no browser has opened:", "copy the address")
            }
            Some(_) => ("Sign in at this address, if no browser has opened:", "use what is pasted"),
            None if self.account.plan_tokens().is_some() => ("Use your ChatGPT plan.", "choose a model"),
            None => ("Use your ChatGPT plan.", "Continue with ChatGPT"),
        };
        (words, (Action::Accept, action))
    }

    pub fn on_key(&mut self, key: KeyEvent, ui: &Ui) -> Option<Action> {
        let action = ui.keys.action_while_typing(&[Scope::Picker, Scope::List], key);
        let action = action.filter(|action| matches!(action, Action::Accept | Action::Close));
        if let (None, Some(browser)) = (action, &mut self.browser) {
            browser.address.on_key(key, ui);
        }
        action
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(browser) = &mut self.browser {
            browser.address.paste(text);
        }
    }

    pub fn draw(&self, area: Rect, buf: &mut Buffer, ui: &Ui) {
        let state = match (&self.problem, &self.work) {
            (Some(problem), _) => (problem.clone(), ui.theme.error),
            (None, Some(_)) => (format!("{} Waiting for ChatGPT", ui.spinner()), ui.theme.accent),
            (None, None) if self.account.plan_tokens().is_some() => {
                (format!("Signed in as {}.", self.account.name()), ui.theme.success)
            }
            (None, None) => Default::default(),
        };
        let Some(browser) = &self.browser else {
            let notice = (privacy_notice(&self.accounts.places), Style::new());
            return put_prose(buf, area, &[notice, Default::default(), state]);
        };
        let [page, field, note] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(2)]).areas(area);
        put_prose(buf, page, &[(browser.login.visit.page.to_string(), ui.theme.muted)]);
        browser.address.draw(field, buf, ui, "Browser on another machine? Paste the address that it ends at");
        put_prose(buf, note, &[state]);
    }
}
