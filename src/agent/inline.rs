//! What a prompt still lacks when its turn comes: the hooks' consent, the output of its commands, and the
//! session's own variables.

use super::{Activity, Agent, Event, Flow};
use crate::secrets::Secrets;
use crate::session::{InlineCommand, Level, UserMessage};
use crate::text::one_line;

impl Agent {
    /// The text as it is logged. A command that may not run leaves the reason in its place.
    pub(super) async fn complete_prompt(&mut self, message: &UserMessage) -> Flow<UserMessage> {
        // A pasted log may quote a `.env` file that no call has come across yet.
        if Secrets::may_be_in(&message.text) {
            let (settings, places) = (self.settings().clone(), self.layers.places().clone());
            _ = tokio::task::spawn_blocking(move || Secrets::search(&settings, &places)).await;
        }
        self.run_prompt_hooks(&self.redact(message.as_typed())).await?;
        let variables = if message.typed.is_some() { self.session_variables() } else { Vec::new() };
        let filled = |text: Option<&str>| {
            let text = text.unwrap_or_default().to_owned();
            variables.iter().fold(text, |text, (name, value)| text.replace(name, value))
        };
        let (mut text, mut outputs, mut from) = (String::new(), Vec::new(), 0);
        for InlineCommand { place, command } in &message.inline {
            text += &self.redact(&filled(message.text.get(from..place.start)));
            let start = text.len();
            text += &self.inline_output(filled(Some(command))).await?;
            outputs.push(start..text.len());
            from = place.end;
        }
        text += &self.redact(&filled(message.text.get(from..)));
        let typed = message.typed.as_ref().map(|typed| self.redact(typed));
        Ok(UserMessage { outputs, typed, ..UserMessage::new(text) })
    }

    fn session_variables(&self) -> Vec<(&'static str, String)> {
        let effort = self.effort_plan().in_force.name().to_owned();
        vec![("${CLAUDE_SESSION_ID}", self.writer.log().header.id.clone()), ("${CLAUDE_EFFORT}", effort)]
    }

    async fn inline_output(&mut self, command: String) -> Flow<String> {
        let shown = one_line(&self.redact(&command), 80);
        self.emit(Event::Activity(Activity::Busy(format!("running {shown}"))));
        let result =
            self.serve_during(self.toolbox.clone().run_inline(command, self.work.cancel.clone())).await;
        self.work.check()?;
        let mut output = result.printed();
        if result.is_error {
            self.remark(Level::Warning, format!("`{shown}` failed: {}", one_line(&result.text, 200)));
            output.extend(result.printed_lines.is_some().then_some("\n[The command failed.]"));
        }
        Ok(output.trim_matches('\n').to_owned())
    }
}
