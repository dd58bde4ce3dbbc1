//! What the hooks of one occasion have said, from their exit status and their output.

use serde::Deserialize;
use serde_json::Value;

use super::process::Printed;
use crate::settings::HookEvent;
use crate::text::one_line;
use crate::tools::arguments::Arguments;
use crate::workspace::Ending;

const NO_REASON: &str = "it gave no reason";

#[derive(Default)]
pub struct Ruling {
    /// The reasons for which hooks object.
    pub objections: Vec<String>,
    /// For the model.
    pub context: Vec<String>,
    /// For the user.
    pub messages: Vec<String>,
    /// Why the turn is to end.
    pub stop: Option<String>,
    pub(in crate::tools) advice: Option<Advice>,
    pub(in crate::tools) input: Option<Arguments>,
    pub(in crate::tools) output: Option<String>,
}

/// On a call's permission. The more careful advice is the greater.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Advice {
    Allow,
    Ask(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Answer {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    system_message: Option<String>,
    decision: Option<String>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Specific {
    additional_context: Option<String>,
    permission_decision: Option<String>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Arguments>,
    #[serde(alias = "updatedMCPToolOutput")]
    updated_tool_output: Option<Value>,
}

impl Ruling {
    pub fn objection(&self) -> Option<String> {
        (!self.objections.is_empty()).then(|| self.objections.join("\n"))
    }

    /// `name` is the hook's, for the user.
    pub(in crate::tools) fn take(
        &mut self,
        event: HookEvent,
        name: &str,
        Printed { ending, stdout, stderr }: Printed,
    ) {
        let objections = self.objections.len();
        let takes_text = matches!(event, HookEvent::SessionStart | HookEvent::UserPromptSubmit);
        match stdout.starts_with('{').then(|| serde_json::from_str(&stdout)) {
            Some(Ok(answer)) => self.take_answer(name, answer),
            _ if takes_text && ending == Ending::Exit(0) => self.context.push(stdout),
            Some(Err(error)) => {
                self.messages.push(format!("{name} printed JSON that cannot be used: {error}"))
            }
            None => {}
        }
        match ending {
            Ending::Exit(0) => {}
            Ending::Exit(2) if stderr.is_empty() && self.objections.len() > objections => {}
            Ending::Exit(2) => self.objections.push(reason(Some(stderr))),
            // The shell's own statuses for a program that is missing, or may not be run.
            Ending::Exit(126 | 127) | Ending::Lost => {
                self.did_not_run(
                    event,
                    format!("{name} could not run, {ending}: {}", one_line(&reason(Some(stderr)), 300)),
                );
            }
            _ => self
                .messages
                .push(format!("{name} failed, {ending}: {}", one_line(&reason(Some(stderr)), 300))),
        }
    }

    /// A guard that cannot run must not let everything through.
    pub(in crate::tools) fn did_not_run(&mut self, event: HookEvent, why: String) {
        self.objections.extend((event == HookEvent::PreToolUse).then(|| why.clone()));
        self.messages.push(why);
    }

    fn take_answer(&mut self, name: &str, answer: Answer) {
        let specific = answer.hook_specific_output.unwrap_or_default();
        if answer.r#continue == Some(false) {
            self.stop = Some(reason(answer.stop_reason));
        }
        self.messages.extend(answer.system_message);
        self.context.extend(specific.additional_context);
        self.input = specific.updated_input.or(self.input.take());
        let text = |output: Value| output.as_str().map_or_else(|| output.to_string(), str::to_owned);
        self.output = specific.updated_tool_output.map(text).or(self.output.take());

        let why = reason(specific.permission_decision_reason.or(answer.reason));
        for decision in [specific.permission_decision, answer.decision].into_iter().flatten() {
            match decision.as_str() {
                "deny" | "block" if self.objections.contains(&why) => {}
                "deny" | "block" => self.objections.push(why.clone()),
                "ask" | "defer" => self.advice = self.advice.take().max(Some(Advice::Ask(why.clone()))),
                "allow" | "approve" => self.advice = self.advice.take().max(Some(Advice::Allow)),
                other => {
                    self.messages.push(format!("{name} gave the unknown decision {:?}", one_line(other, 40)))
                }
            }
        }
    }
}

fn reason(given: Option<String>) -> String {
    given.filter(|text| !text.trim().is_empty()).unwrap_or(NO_REASON.to_owned())
}
