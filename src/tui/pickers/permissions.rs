//! `/permissions` and `/add-dir`: the mode, the rules and the added folders.

use anyhow::{Context, Result, anyhow, bail, ensure};
use ratatui::text::{Line, Span};

use crate::agent::Command;
use crate::disk::absolute;
use crate::session::Level;
use crate::settings::{HeldRule, HoldsFor, PermissionMode, Places, RuleList, RuleSource, typed_rule};
use crate::text::one_line;
use crate::tui::keys::Action;
use crate::tui::pane::{Ctx, Effect, LoopCommand};
use crate::tui::picker::{Choices, Picker, Question};
use crate::tui::widgets::{Hint, Menu, spread};
use crate::workspace::added_folders;

/// Each with an example.
const LISTS: [(RuleList, &str); 3] = [
    (RuleList::Allow, "bash(cargo test *) or net(example.com)"),
    (RuleList::Ask, "bash(git push *)"),
    (RuleList::Deny, "read(.env) or edit(vendor/**)"),
];

/// Its name, and what it means.
fn describe(mode: PermissionMode, ctx: &Ctx) -> (&'static str, &'static str) {
    let unless_yolo =
        |meaning| if ctx.session.state.yolo { "with --yolo, nothing is asked" } else { meaning };
    match mode {
        PermissionMode::Auto => ("auto", unless_yolo("edits and sandboxed commands go ahead")),
        PermissionMode::Ask => ("ask", unless_yolo("every change waits for your answer")),
        PermissionMode::Plan => ("plan", "nothing is changed until you approve a plan"),
    }
}

pub fn set_mode(mode: PermissionMode, ctx: &Ctx) -> Vec<Effect> {
    let (name, meaning) = describe(mode, ctx);
    vec![Effect::set("permission_mode", name), Effect::Message(Level::Info, format!("{name}: {meaning}"))]
}

/// `written` may be quoted or escaped, as a terminal pastes a folder that is dropped on it.
pub fn add_folder(written: &str, ctx: &Ctx) -> Result<Vec<Effect>> {
    ensure!(!written.is_empty(), "give a folder after /add-dir");
    let (settings, places) = (ctx.session.settings(), ctx.session.places());
    let unquoted = shlex::split(written).filter(|words| words.len() == 1).into_iter().flatten();
    let readings = [written.to_owned()].into_iter().chain(unquoted);
    let mut found = readings.filter_map(|path| absolute(&places.cwd, &path).canonicalize().ok());
    let folder = found.find(|path| path.is_dir()).with_context(|| format!("there is no folder {written}"))?;
    if let Some(name) = Places::broad_name(&folder) {
        bail!("that is {name}, where a command could change how your shell starts; add a folder inside it");
    }
    let path = folder.to_str().context("that folder's name is not UTF-8")?;
    if added_folders(settings, places).iter().chain([&places.project]).any(|known| folder.starts_with(known))
    {
        return Ok(vec![Effect::Message(Level::Info, format!("the model can already work in {path}"))]);
    }
    let text = format!("added {path} for this session; /undo covers edits there, but not what commands do");
    Ok(vec![
        Effect::Agent(Command::Set(RuleList::Folders.adding(vec![path.to_owned()]))),
        Effect::Message(Level::Info, text),
    ])
}

/// Asks how far a rule such as `allow net(example.com)` should hold.
pub fn add_rule(typed: &str, ctx: &Ctx) -> Result<Effect> {
    let (name, rule) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let list = LISTS.iter().map(|(list, _)| *list).find(|list| list.name() == name && !rule.is_empty());
    let list =
        list.context("write allow, ask or deny and a rule, as in /permissions allow bash(cargo test *)")?;
    let rule = typed_rule(rule, list != RuleList::Allow, &ctx.session.places().project);
    let rule = rule.map_err(|why| anyhow!(why))?.to_string();
    let save = |holds| vec![Effect::Agent(Command::SaveRule(list, rule.clone(), holds))];
    let set = vec![
        Effect::Agent(Command::Set(list.adding(vec![rule.clone()]))),
        Effect::Message(Level::Info, format!("the rule {rule} holds for this session")),
    ];
    Ok(Question::new("Where should this rule hold?", &format!("{name} {rule}"))
        .answer("In this project", "and its worktrees", save(HoldsFor::ThisProject))
        .answer("In all projects", "", save(HoldsFor::AllProjects))
        .answer("In this session", "also when you resume it", set)
        .open())
}

struct Permissions;

enum Row {
    Mode,
    Add,
    /// With where it holds, in a few words.
    Rule(HeldRule, String),
}

pub fn show_permissions(ctx: &Ctx) -> Effect {
    let places = ctx.session.places();
    let saved = [HoldsFor::ThisProject, HoldsFor::AllProjects].map(|holds| places.saved_rules_file(holds));
    let rules = ctx.session.state.layers.rules().into_iter().map(|rule| {
        let source = match &rule.source {
            RuleSource::File(file) if *file == saved[0] => "this project".to_owned(),
            RuleSource::File(file) if *file == saved[1] || *file == places.user_file() => {
                "all projects".to_owned()
            }
            RuleSource::File(file) | RuleSource::Borrowed(file) => places.label(file),
            RuleSource::CommandLine => "command line".to_owned(),
            RuleSource::Session => "this session".to_owned(),
        };
        (format!("{} {} {source}", rule.list.name(), rule.text), Row::Rule(rule, source))
    });
    let first = [("mode".to_owned(), Row::Mode), ("add a rule".to_owned(), Row::Add)];
    Picker::open(Permissions, first.into_iter().chain(rules).collect())
}

impl Choices for Permissions {
    type Item = Row;

    fn title(&self) -> &str {
        "Permissions"
    }

    fn preface(&self) -> &str {
        "Deny beats ask beats allow. Where no rule fits, the mode decides. /trust shows any that wait."
    }

    fn hints(&self, chosen: Option<&Row>) -> Vec<Hint<'static>> {
        vec![(Action::Accept, if matches!(chosen, Some(Row::Rule(..))) { "remove" } else { "choose" })]
    }

    fn row(&mut self, row: &Row, width: usize, ctx: &Ctx) -> Line<'static> {
        let (kind, text, note) = match row {
            Row::Mode => {
                let (name, meaning) = describe(ctx.session.settings().permission_mode, ctx);
                ("mode", name, meaning)
            }
            Row::Add => ("+", "Add a rule", ""),
            Row::Rule(rule, source) => (rule.list.name(), rule.text.as_str(), source.as_str()),
        };
        let note = Span::styled(one_line(note, width / 2), ctx.theme.muted);
        spread(format!("{kind:8} {}", one_line(text, width)), note, width)
    }

    fn act(&mut self, action: Action, menu: &mut Menu<Row>, ctx: &Ctx) -> Vec<Effect> {
        let question = match menu.chosen().filter(|_| action == Action::Accept) {
            Some(Row::Mode) => {
                let modes = [PermissionMode::Auto, PermissionMode::Ask, PermissionMode::Plan];
                modes.into_iter().fold(Question::new("Mode for this session", ""), |question, mode| {
                    let (name, meaning) = describe(mode, ctx);
                    question.answer(name, meaning, set_mode(mode, ctx))
                })
            }
            Some(Row::Add) => {
                LISTS.iter().fold(Question::new("Add a rule", ""), |question, (list, example)| {
                    let start = format!("/permissions {} ", list.name());
                    // The whole command, since plain lines have no draft to go on with.
                    let hint =
                        Effect::Message(Level::Info, format!("send {start}and a rule, such as {example}"));
                    question.answer(
                        list.name(),
                        &format!("such as {example}"),
                        vec![Effect::PrependToDraft(start), hint],
                    )
                })
            }
            Some(Row::Rule(rule, _)) => ask_to_remove(rule),
            None => return Vec::new(),
        };
        vec![Effect::Close, question.open()]
    }
}

fn ask_to_remove(rule: &HeldRule) -> Question {
    let ask = |about: &str| {
        Question::new("Remove this rule?", &format!("{} {}\n{about}", rule.list.name(), rule.text))
    };
    let remove = vec![Effect::Agent(Command::RemoveRule(rule.clone()))];
    let question = match &rule.source {
        RuleSource::File(file) => {
            ask(&format!("It is in {}.", file.display())).answer("Remove it", "", remove)
        }
        RuleSource::Session => ask("It holds for this session.").answer("Remove it", "", remove),
        RuleSource::Borrowed(file) => {
            ask(&format!("It is in {}, which tiller never changes.", file.display())).answer(
                "Open that file",
                "in your editor",
                vec![LoopCommand::EditFile(file.clone()).into()],
            )
        }
        RuleSource::CommandLine => ask("It was given on the command line, and holds until tiller ends."),
    };
    question.answer("Keep it", "", Vec::new())
}
