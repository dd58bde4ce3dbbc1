//! For tests: a session in memory, against a provider that caches prefixes and bills by the block.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::{Billed, Ledger, Pricing};
use crate::context::{Context, SetupInputs};
use crate::message::{ModelRef, Part, Rates, ToolCall, ToolKind, ToolSpec, Usage};
use crate::session::*;
use crate::settings::Settings;

pub const RATES: Rates = Rates { input: 4.0, output: 20.0, cache_read: 0.4, cache_write: 5.0 };
pub const LIFETIME_S: i64 = 300;

pub struct Simulation {
    pub log: Log,
    pub context: Context,
    pub ledger: Ledger,
    pub setup_inputs: SetupInputs,
    pub settings: Settings,
    pub now: Timestamp,
    /// The last request, when it went out, and what it carried.
    sent: (Option<EntryId>, Timestamp, Vec<Tag>),
}

/// The provider's count, which no one factor turns the estimate into.
pub fn true_size(tag: &Tag) -> u64 {
    if tag.origin == Origin::ToolResults { tag.tokens * 3 / 2 } else { tag.tokens }
}

/// Apart from the real one, so that a change to the system prompt moves no figure in a test.
fn setup_inputs() -> SetupInputs {
    let prompt =
        Section { origin: Origin::System, name: "base prompt".into(), text: "word ".repeat(150).into() };
    let bash = ToolSpec {
        name: "bash".into(),
        kind: ToolKind::Execute,
        description: "word ".repeat(50),
        parameters: Default::default(),
    };
    SetupInputs { base: Some(prompt), tools: vec![bash], ..SetupInputs::default() }
}

impl Default for Simulation {
    fn default() -> Self {
        let mut simulation = Self {
            log: Log::new("simulated".into(), PathBuf::new()),
            context: Context::default(),
            ledger: Ledger::default(),
            setup_inputs: setup_inputs(),
            settings: Settings { model: "some/model".parse().ok(), ..Settings::default() },
            now: Timestamp::UNIX_EPOCH,
            sent: Default::default(),
        };
        simulation.rewrite(Cause::Start, Change::Setup(simulation.setup().into()));
        simulation.push(Body::User(UserMessage::new("go")));
        simulation
    }
}

impl Simulation {
    pub fn model(&self) -> ModelRef {
        self.settings.model.clone().unwrap()
    }

    pub fn setup(&self) -> Setup {
        self.setup_inputs.setup(self.model(), &self.settings)
    }

    pub fn push(&mut self, body: Body) -> EntryId {
        let entry = self.log.push(self.now, body);
        self.context.apply(&entry);
        self.ledger.apply(&entry);
        entry.id
    }

    pub fn rewrite(&mut self, cause: Cause, change: Change) {
        self.push(Body::Rewrite(Rewrite::new(cause, change)));
    }

    pub fn pause(&mut self, seconds: i64) {
        self.now += SignedDuration::from_secs(seconds);
    }

    pub fn pricing(&self) -> Pricing<'_> {
        Pricing::new(&self.ledger, &self.context, &self.setup(), &self.settings, self.now)
    }

    pub fn last(&self) -> &Billed {
        self.ledger.requests().last().unwrap()
    }

    /// A request, a call, and a result of this many words. Returns the result.
    pub fn step(&mut self, words: usize) -> EntryId {
        self.step_billed(words, |_| {})
    }

    pub fn step_billed(&mut self, words: usize, alter: impl FnOnce(&mut Bill)) -> EntryId {
        let request = self.send();
        self.answer(request, words, alter)
    }

    /// Logs a request, and returns it with the bill that it will get.
    pub fn send(&mut self) -> (EntryId, Bill) {
        let (tags, model, purpose) = (self.context.tags(), self.model(), Purpose::Step);
        let (base, sent_at, sent) = std::mem::take(&mut self.sent);
        let blocks = Delta::between(&sent, &tags);
        let warm = self.now.duration_since(sent_at).as_secs() <= LIFETIME_S;
        let (cached, fresh) = tags.split_at(if warm { blocks.shared_prefix() } else { 0 });
        let usage = Usage {
            input_tokens: 0,
            cache_read_input_tokens: cached.iter().map(true_size).sum(),
            cache_creation_input_tokens: fresh.iter().map(true_size).sum(),
            output_tokens: 20,
        };
        let bill = Bill {
            usage,
            estimated: false,
            output_estimated: false,
            cache_reported: true,
            cache_lifetime_s: LIFETIME_S.cast_unsigned(),
            cache_best_effort: false,
            tier: Default::default(),
            rates: Some(RATES),
            cost_usd: None,
        };
        let request = self.push(Body::Request(Request {
            purpose,
            model,
            base,
            blocks,
            estimate: None,
            conditions: None,
        }));
        self.sent = (Some(request), self.now, tags);
        (request, bill)
    }

    pub fn answer(
        &mut self,
        (request, mut bill): (EntryId, Bill),
        words: usize,
        alter: impl FnOnce(&mut Bill),
    ) -> EntryId {
        alter(&mut bill);
        bill.cost_usd = bill.rates.map(|rates| rates.cost(&bill.usage));
        let (model, purpose) = (self.model(), Purpose::Step);
        let call_id = format!("call{}", request.0);
        let arguments = format!(r#"{{"path":"file{}.txt"}}"#, self.ledger.requests().len() + 1);
        let parts =
            vec![Part::Call(ToolCall { id: call_id.clone(), name: "read".into(), arguments, echo: None })];
        let (stop, bill) = (Stop::Finished, Some(bill));
        self.push(Body::Reply(Reply {
            request,
            purpose,
            model,
            parts,
            stop,
            bill,
            duration_ms: 1000,
            diagnosis: Default::default(),
        }));
        self.pause(1);
        self.push(Body::ToolResult(ToolResult {
            call_id,
            text: "word ".repeat(words),
            ..ToolResult::default()
        }))
    }
}
