//! The front end for scripts: one turn, with its answer or its events on stdout.

mod input;
mod json;
mod output;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use tokio::signal::unix::SignalKind;

pub use input::read_prompt;

use crate::agent::{Activity, Command, Event, Handle};
use crate::session::{Body, Outcome, UserMessage};
use crate::signals::ended_by;
use crate::text::{duration, one_line, visible};
use crate::tools::{Answer, Question, Subject};
use json::Run;
use output::Output;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// The final answer alone
    #[default]
    Text,
    /// One JSON object with the result
    Json,
    /// One JSON object a line, as things happen
    StreamJson,
}

pub async fn run(mut agent: Handle, prompt: UserMessage, format: Format) -> Result<ExitCode> {
    let mut out = Output::new(agent.commands.clone())?;
    let status = run_turn(&mut agent, prompt, format, &mut out).await;
    agent.close().await.iter().filter_map(Event::warning).for_each(print_stderr);
    match (out.signalled, status) {
        (Some(status), _) => Ok(status),
        (None, Err(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ended_by(SignalKind::pipe())),
        (None, status) => Ok(status?),
    }
}

async fn run_turn(
    agent: &mut Handle,
    prompt: UserMessage,
    format: Format,
    out: &mut Output,
) -> io::Result<ExitCode> {
    let mut run = Run::new();
    let send = |command| drop(agent.commands.send(command));
    send(Command::Prompt(prompt));
    loop {
        let event = tokio::select! {
            event = agent.events.recv() => event,
            () = out.interrupt_on_signal() => continue,
        };
        match event {
            None | Some(Event::Activity(Activity::Idle)) => break,
            Some(Event::Question { id, question }) => {
                print_stderr(&refusal(&question));
                send(Command::Answer { id, answer: Answer::Unattended });
            }
            Some(event) => {
                if let Some(text) = warning(&event) {
                    print_stderr(&text);
                }
                let lines = run.apply(&event);
                if format == Format::StreamJson {
                    out.json(lines).await?;
                }
            }
        }
    }
    match format {
        Format::Text => out.answer(run.answer()).await?,
        Format::Json => out.json([run.result()]).await?,
        Format::StreamJson => out.json(run.init().into_iter().chain([run.result()])).await?,
    }
    Ok(ExitCode::from(u8::from(*run.outcome() != Outcome::Done)))
}

fn warning(event: &Event) -> Option<String> {
    match event {
        Event::Remark(_, text) => Some(text.clone()),
        Event::Activity(Activity::Retrying { wait, reason, .. }) => {
            Some(format!("{reason}; retrying in {}", duration(*wait)))
        }
        _ if let Some(text) = event.warning() => Some(text.to_owned()),
        Event::Logged(entry) => match &entry.body {
            Body::TurnEnded { outcome } if *outcome != Outcome::Done => Some(outcome.to_string()),
            Body::Reply(reply) => reply.shortfall().map(str::to_owned),
            _ => None,
        },
        _ => None,
    }
}

fn refusal(question: &Question) -> String {
    let (Subject::Command(subject)
    | Subject::Text(subject)
    | Subject::Change { path: subject, .. }
    | Subject::Connection { asker: subject, .. }) = &question.subject;
    let remedy = match question.rules.as_slice() {
        [] => "No rule can allow it; run it on the full screen, or pass --yolo".to_owned(),
        rules => {
            format!("To allow it, add to `allow` under [permissions]: {}", toml::Value::from(rules.to_vec()))
        }
    };
    format!(
        "refused {} {}, with nobody to ask. {} {remedy}",
        question.asker(),
        one_line(subject, 120),
        question.reason
    )
}

/// Writes a line to stderr, which may be closed.
pub fn print_stderr(text: &str) {
    let _ = writeln!(io::stderr(), "tiller: {}", visible(text));
}
