//! The hooks around a session, a prompt, a turn and a compaction. Those around a call are the pipeline's.

use super::{Activity, Agent, Event, Flow, Work};
use crate::session::{Guidance, Level, Origin, Outcome};
use crate::settings::HookEvent;
use crate::tools::{Occasion, Ruling};

/// The origin of all that hooks add to the context, and their setting.
const KEY: &str = "hooks";
/// How often in a row hooks can keep a turn from ending.
const MAX_EXTENSIONS: u32 = 8;

impl Agent {
    async fn run_hooks(&mut self, occasion: Occasion) -> Flow<Ruling> {
        if !self.settings().hooks.contains_key(&occasion.event) {
            return Ok(Ruling::default());
        }
        self.emit(Event::Activity(Activity::Busy(format!("running {} hooks", occasion.event))));
        let ruling =
            self.serve_during(self.toolbox.clone().run_hooks(occasion, self.work.cancel.clone())).await;
        self.work.check()?;
        Ok(ruling)
    }

    pub(super) fn pass_on_hook(&mut self, event: HookEvent, text: &str) {
        let text = format!("[From the user's {event} hook]\n{text}");
        let guidance = Guidance::once(Origin::Measure(KEY.into()), &event.to_string(), text);
        // A script's calls may each have been told the same.
        if !self.pending.guidance.contains(&guidance) {
            self.guide(guidance);
        }
    }

    /// Not before they are needed, so that they delay no frame, and `/trust` can come first.
    pub(super) async fn run_start_hooks(&mut self) -> Flow<()> {
        let Some(source) = self.pending.start_hooks.take() else { return Ok(()) };
        if let Some(text) = self.run_hooks(Occasion::session_start(source)).await?.objection() {
            self.log_remark(Level::Warning, format!("a SessionStart hook says: {text}"))?;
        }
        Ok(())
    }

    pub(super) async fn run_prompt_hooks(&mut self, prompt: &str) -> Flow<()> {
        match self.run_hooks(Occasion::prompt(prompt)).await?.objection() {
            Some(reason) => Err(Outcome::Failed(format!("a hook refused this prompt: {reason}"))),
            None => Ok(()),
        }
    }

    /// Whether the turn has to go on. `extensions` counts the times that it did.
    pub(super) async fn run_stop_hooks(&mut self, last_message: &str, extensions: &mut u32) -> Flow<bool> {
        let occasion = Occasion::stop(self.toolbox.subagent_type(), last_message, *extensions > 0);
        let event = occasion.event;
        let ruling = self.run_hooks(occasion).await?;
        let Some(reason) = ruling.objection().filter(|_| ruling.stop.is_none()) else { return Ok(false) };
        if *extensions == MAX_EXTENSIONS {
            self.log_remark(
                Level::Warning,
                format!("the turn ends, though a {event} hook still objects: {reason}"),
            )?;
            return Ok(false);
        }
        *extensions += 1;
        self.log_remark(Level::Info, format!("a {event} hook keeps the turn going"))?;
        self.pass_on_hook(event, &reason);
        Ok(true)
    }

    /// For a compaction that the next request can do without.
    pub(super) async fn hooks_allow_compaction(&mut self, focus: Option<&str>) -> Flow<bool> {
        self.run_compaction_hooks(focus, "it is left out").await
    }

    /// For one that goes ahead whatever they say.
    pub(super) async fn tell_hooks_of_compaction(&mut self) -> Flow<()> {
        self.run_compaction_hooks(None, "the window is full, so it goes ahead").await.map(drop)
    }

    /// Whether none objects.
    async fn run_compaction_hooks(&mut self, focus: Option<&str>, consequence: &str) -> Flow<bool> {
        let Some(reason) = self.run_hooks(Occasion::compaction(focus)).await?.objection() else {
            return Ok(true);
        };
        let text = format!("a hook objects to the compaction, and {consequence}: {reason}");
        self.log_remark(Level::Warning, text)?;
        Ok(false)
    }

    /// Only for a session that has started.
    pub(super) async fn run_end_hooks(&mut self) {
        if self.pending.start_hooks.is_none() || self.folds.context.setup().is_some() {
            self.work = Work::default();
            let ended = self.run_hooks(Occasion::session_end()).await;
            self.report_failure(ended.map(drop));
        }
    }
}
