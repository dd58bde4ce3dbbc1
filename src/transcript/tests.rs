//! The fold, read through its export.

use jiff::Timestamp;

use super::*;
use crate::message::ToolCall;
use crate::session::{Cause, EntryId, Log, Notice, Outcome, Purpose, Stop, ToolResult, UserMessage};

fn reply(parts: Vec<Part>, stop: Stop) -> Body {
    let model = "a/b".parse().unwrap();
    Body::Reply(Reply {
        request: EntryId(0),
        purpose: Purpose::Step,
        model,
        parts,
        stop,
        bill: None,
        duration_ms: 0,
        diagnosis: Default::default(),
    })
}

fn text(text: &str) -> Part {
    Part::Text { text: text.to_owned(), echo: None }
}

fn call(id: &str) -> Part {
    Part::Call(ToolCall {
        id: id.to_owned(),
        name: "bash".to_owned(),
        arguments: "{}".to_owned(),
        echo: None,
    })
}

fn user(text: &str) -> Body {
    Body::User(UserMessage::new(text))
}

/// Checks at each entry that the live fold equals a resumed one.
fn fold(bodies: impl IntoIterator<Item = Body>) -> Transcript {
    let (mut log, mut live) = (Log::new(String::new(), "".into()), Transcript::default());
    for body in bodies {
        live.apply(&log.push(Timestamp::UNIX_EPOCH, body));
        assert_eq!(live.markdown(""), Transcript::new(log.entries.clone()).markdown(""));
    }
    live
}

#[test]
fn a_session_exports_as_markdown() {
    let warning = "[BUDGET: Iteration 7/10. Keep going.]".to_owned();
    let failed = |reason: &str| reply(vec![text("half a")], Stop::Failed(reason.to_owned()));
    let transcript = fold([
        user("look"),
        reply(
            vec![Part::Reasoning { text: "Hm.\nYes.".into(), signed: false, echo: None }, call("1")],
            Stop::Finished,
        ),
        Body::ToolResult(ToolResult::error("1", "``` \x1b[2J")),
        Body::Notice(Notice { measure: "budget_warnings".into(), text: warning, call_id: Some("1".into()) }),
        reply(vec![text("It is")], Stop::OutputLimit),
        user("again"),
        Body::Rewrite(Rewrite::new(Cause::of("strip_budget_warnings"), Change::Strip(vec![EntryId(4)]))),
        Body::Rewrite(Rewrite::new(
            Cause::Compaction,
            Change::Compact { summary: "Looked.".into(), keep_from: None, finished: Vec::new() },
        )),
        failed("overloaded"),
        failed("bad key"),
        Body::TurnEnded { outcome: Outcome::Failed("bad key".into()) },
    ]);
    insta::assert_snapshot!(transcript.markdown("1"));
}

#[test]
fn a_rewind_shows_its_branch_and_can_return_to_the_other() {
    let rewind = |to| Body::Rewrite(Rewrite::new(Cause::Rewind, Change::Rewind(Some(EntryId(to)))));
    let answer = |said| reply(vec![text(said)], Stop::Finished);
    let bodies = [user("a"), answer("one"), user("b"), answer("two"), rewind(2), user("c"), answer("three")];
    assert_eq!(Vec::from_iter(fold(bodies.clone()).answers()), ["three", "one"]);
    assert_eq!(Vec::from_iter(fold(bodies.into_iter().chain([rewind(4)])).answers()), ["two", "one"]);
}

#[test]
fn an_empty_reply_is_not_passed_over_in_silence() {
    let transcript = fold([user("look"), reply(vec![text(" ")], Stop::Finished)]);
    assert!(transcript.markdown("").contains("the model's reply was empty"));
}

#[test]
fn a_call_whose_result_was_lost_does_not_run_for_ever() {
    let started =
        [reply(vec![call("1"), call("2")], Stop::Finished), Body::ToolStarted { call_id: "1".into() }];
    let states = |transcript: Transcript| Vec::from_iter(transcript.calls().iter().map(|call| call.state));
    assert_eq!(states(fold(started.clone())), [CallState::Running, CallState::Waiting]);
    assert_eq!(states(fold(started.into_iter().chain([user("next")]))), [CallState::Unanswered; 2]);
}
