//! Whatever happened in a session, its history encodes validly on every protocol.

use fastrand::Rng;
use jiff::Timestamp;
use tiller::internals::{Assembler, Body, Context, Image, Log, Notice, Part, Stop, ToolResult, UserMessage};

use super::streams::random_reply;
use super::{Encoders, PROTOCOLS, reply_entry, switch_to};
use crate::support::Usage;

struct Session<'a> {
    rng: Rng,
    encoders: &'a Encoders,
    /// Which of the three is in use.
    current: usize,
    log: Log,
    context: Context,
    /// The last body, if nothing has been rewritten since.
    sent: Option<String>,
}

impl Session<'_> {
    fn log(&mut self, body: Body) {
        self.context.apply(&self.log.push(Timestamp::UNIX_EPOCH, body));
    }

    fn switch(&mut self) {
        self.current = self.rng.usize(..3);
        self.log(switch_to(&self.encoders.0[self.current].0));
        self.sent = None;
    }

    fn say(&mut self) {
        let text = ["go", " ", "\u{1c}", "日本\0"][self.rng.usize(..4)];
        self.log(Body::User(UserMessage::new(text)));
    }

    fn check(&mut self) -> Result<(), String> {
        let raw = self.encoders.check(self.current, &self.context)?;
        let unmarked = raw.replace(r#","cache_control":{"type":"ephemeral"}"#, "");
        match self.sent.replace(unmarked.clone()) {
            Some(before) if !unmarked.starts_with(before.strip_suffix("]}").unwrap()) => {
                Err(format!("{unmarked}\ndoes not extend\n{before}"))
            }
            _ => Ok(()),
        }
    }

    fn reply(&mut self) {
        let (api, protocol) = PROTOCOLS[self.current];
        let mut scripted = random_reply(&mut self.rng);
        for call in &mut scripted.calls {
            call.id =
                ["", "functions.bash:", "é ", &"x".repeat(70)][self.rng.usize(..4)].to_owned() + &call.id;
            call.name = ["bash", "bash", "", "no such <tool>"][self.rng.usize(..4)].to_owned();
            if self.rng.u8(..4) == 0 {
                call.arguments =
                    ["", "[1]", "{\"a\": ", "{\"a\": \"\\ud800\"}", "null"][self.rng.usize(..5)].to_owned();
            }
        }
        let mut assembler = Assembler::new(api);
        assembler.feed(protocol.stream(&scripted, Usage::default()).concat().as_bytes());
        let mut parts = assembler.finish(None).parts;
        let stop = match self.rng.u8(..8) {
            0 => Stop::Interrupted,
            1 => Stop::Failed("cut".into()),
            _ => Stop::Finished,
        };
        if stop == Stop::Interrupted {
            parts.retain(|part| matches!(part, Part::Text { .. }));
        }
        self.log(Body::Reply(reply_entry(&self.encoders.0[self.current].0, parts, stop)));
    }

    /// Returns whether the model has something to answer.
    fn run_calls(&mut self) -> bool {
        let ids: Vec<String> = self.context.open_calls().map(|call| call.id.clone()).collect();
        for id in &ids {
            // A crash loses the results from here on.
            if self.rng.u8(..8) == 0 {
                return false;
            }
            let mut result = ToolResult::error(id, ["", "out", "\n"][self.rng.usize(..3)]);
            result.images.extend(
                (self.rng.u8(..5) == 0).then(|| Image::new("image/png", vec![7; self.rng.usize(..2)])),
            );
            self.log(Body::ToolResult(result));
        }
        if !ids.is_empty() && self.rng.bool() {
            let call_id = ids.last().cloned();
            self.log(Body::Notice(Notice {
                measure: "budget_warnings".into(),
                text: "[BUDGET]".into(),
                call_id,
            }));
        }
        !ids.is_empty()
    }
}

#[test]
fn any_sequence_of_replies_interrupts_and_switches_encodes_validly() {
    let encoders = &Encoders::new();
    for seed in 0..100 {
        let log = Log::new("s".into(), "/project".into());
        let (rng, context) = (Rng::with_seed(seed), Context::default());
        let mut session = Session { rng, encoders, current: 0, log, context, sent: None };
        session.switch();
        session.say();
        for _ in 0..12 {
            session.check().unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
            session.reply();
            if !session.run_calls() || session.rng.u8(..5) == 0 {
                session.say();
            }
            if session.rng.u8(..4) == 0 {
                session.switch();
            }
        }
    }
}
