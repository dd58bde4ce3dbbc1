//! The front end for scripts: one turn, with its answer or its events on stdout.

mod input;
mod json;
mod signals;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use tokio::signal::unix::SignalKind;

pub use input::read_prompt;
pub use signals::Signals;

use crate::agent::{Activity, Command, Event, Handle};
use crate::session::{Body, Level, Outcome, Purpose, Stop, UserMessage};
use crate::text::{duration, one_line, visible};
use crate::tools::{Answer, Question, Subject};
use json::Run;
use signals::ended_by;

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

pub async fn run(mut agent: Handle, prompt: String, format: Format) -> Result<ExitCode> {
    let status = follow(&mut agent, prompt, format).await;
    agent.close().await;
    match status {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(ended_by(SignalKind::pipe())),
        status => Ok(status?),
    }
}

async fn follow(agent: &mut Handle, prompt: String, format: Format) -> io::Result<ExitCode> {
    let mut signals = Signals::listen()?;
    let mut signalled = None;
    let mut run = Run::new();
    let send = |command| drop(agent.commands.send(command));
    send(Command::Prompt(UserMessage::new(prompt)));
    loop {
        let event = tokio::select! {
            event = agent.events.recv() => Ok(event),
            status = signals.next() => Err(status),
        };
        match event {
            Err(status) => {
                signalled = Some(status);
                send(Command::Interrupt);
            }
            Ok(None | Some(Event::Activity(Activity::Idle))) => break,
            Ok(Some(Event::Question { id, question })) => {
                tell(&refusal(&question));
                send(Command::Answer { id, answer: Answer::Unattended });
            }
            Ok(Some(event)) => {
                warning(&event).inspect(|text| tell(text));
                let lines = run.apply(&event);
                if format == Format::StreamJson {
                    lines.iter().try_for_each(print_json)?;
                }
            }
        }
    }
    match format {
        Format::Text => print_answer(run.answer())?,
        Format::Json => print_json(&run.result())?,
        Format::StreamJson => {
            run.init().into_iter().chain([run.result()]).try_for_each(|line| print_json(&line))?
        }
    }
    Ok(signalled.unwrap_or(ExitCode::from(u8::from(*run.outcome() != Outcome::Done))))
}

fn warning(event: &Event) -> Option<String> {
    match event {
        Event::Say(_, text) => Some(text.clone()),
        Event::Activity(Activity::Retrying { wait, reason, .. }) => {
            Some(format!("{reason}; retrying in {}", duration(*wait)))
        }
        Event::Logged(entry) => match &entry.body {
            Body::Remark { level: Level::Warning | Level::Error, text } => Some(text.clone()),
            Body::TurnEnded { outcome } if *outcome != Outcome::Done => Some(outcome.to_string()),
            Body::Reply(reply) if reply.purpose != Purpose::Compaction => match reply.stop {
                Stop::OutputLimit => Some("the reply was cut off by the model's output limit".to_owned()),
                Stop::Refusal => Some("the provider refused or filtered the reply".to_owned()),
                Stop::Finished if reply.calls().next().is_none() && reply.text().trim().is_empty() => {
                    Some("the model's reply was empty".to_owned())
                }
                Stop::Finished | Stop::Interrupted | Stop::Failed(_) => None,
            },
            _ => None,
        },
        _ => None,
    }
}

fn refusal(question: &Question) -> String {
    let (Subject::Command(subject) | Subject::Text(subject) | Subject::Change { path: subject, .. }) =
        &question.subject;
    let remedy = match question.rules.as_slice() {
        [] => "No rule can allow it; run it on the full screen, or pass --yolo".to_owned(),
        rules => {
            format!("To allow it, add to `allow` under [permissions]: {}", toml::Value::from(rules.to_vec()))
        }
    };
    format!(
        "refused {} {}, with nobody to ask. {} {remedy}",
        question.tool,
        one_line(subject, 120),
        question.reason
    )
}

/// Writes a line to stderr, which may be closed.
pub fn tell(text: &str) {
    let _ = writeln!(io::stderr(), "tiller: {}", visible(text));
}

fn print_answer(answer: &str) -> io::Result<()> {
    use io::IsTerminal;
    let mut out = io::stdout();
    match answer.trim_end_matches('\n') {
        "" => Ok(()),
        answer if out.is_terminal() => writeln!(out, "{}", visible(answer)),
        answer => writeln!(out, "{answer}"),
    }
}

fn print_json(line: &json::Line) -> io::Result<()> {
    writeln!(io::stdout(), "{}", serde_json::to_string(line)?)
}
