//! Colours code on a thread of its own, which starts when the first block comes into view.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use syntect::easy::ScopeRangeIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};
use tokio::sync::Notify;

use super::role::{Role, TextStyle};

/// Past either limit, the rest of a block stays plain.
const MAX_LINES: usize = 5000;
const MAX_LINE_BYTES: usize = 2000;
/// How far past the lines in view the work goes.
const LINES_AHEAD: usize = 64;
/// How many blocks can go on from where they stopped; the others start over.
const KEPT_PARSERS: usize = 8;
/// In a fast stream most blocks leave the screen sooner than this, and are not worth colouring.
const STREAMED_DELAY: Duration = Duration::from_millis(100);

/// The first that covers a scope decides.
const SCOPES: &[(&str, Role)] = &[
    ("comment", Role::Comment),
    ("string", Role::String),
    ("constant", Role::Constant),
    ("keyword.operator", Role::Text),
    ("keyword", Role::Keyword),
    ("storage", Role::Keyword),
    ("variable.language", Role::Keyword),
    ("entity.name.tag", Role::Keyword),
    ("entity.name.function", Role::Function),
    ("support.function", Role::Function),
    ("support.macro", Role::Function),
    ("variable.function", Role::Function),
    ("entity", Role::Type),
    ("support.type", Role::Type),
    ("support.class", Role::Type),
    ("markup.inserted", Role::Success),
    ("markup.deleted", Role::Error),
    ("markup.heading", Role::Heading),
];

type Styles = Vec<(usize, TextStyle)>;

/// A block of code, which may still be growing.
pub struct Code {
    language: String,
    plain_until: Instant,
    lines: RefCell<Vec<Arc<str>>>,
    /// How many lines the thread has been asked for.
    asked: Cell<usize>,
    styles: Arc<Mutex<Vec<Styles>>>,
}

impl Code {
    pub fn new(language: &str) -> Rc<Self> {
        Self::coloured_after(Duration::ZERO, language)
    }

    pub fn streamed(language: &str) -> Rc<Self> {
        Self::coloured_after(STREAMED_DELAY, language)
    }

    fn coloured_after(delay: Duration, language: &str) -> Rc<Self> {
        let (lines, asked, styles) = Default::default();
        Rc::new(Self {
            language: language.to_owned(),
            plain_until: Instant::now() + delay,
            lines,
            asked,
            styles,
        })
    }

    /// Records a line that will not change any more.
    pub fn complete(&self, index: usize, text: &str) {
        let mut lines = self.lines.borrow_mut();
        let within_limits = index < MAX_LINES && text.len() <= MAX_LINE_BYTES;
        if index == lines.len() && within_limits && !self.language.is_empty() {
            lines.push(format!("{text}\n").into());
        }
    }
}

struct Job {
    language: String,
    lines: Vec<Arc<str>>,
    styles: Arc<Mutex<Vec<Styles>>>,
}

#[derive(Default)]
pub struct Highlighter {
    jobs: OnceCell<mpsc::Sender<Job>>,
}

impl Highlighter {
    /// The colours of a line, or none until `wake` says that they are ready.
    pub fn styles(&self, code: &Code, index: usize, wake: &Arc<Notify>) -> Styles {
        let lines = code.lines.borrow();
        if Instant::now() < code.plain_until {
            wake.notify_one();
        } else if (code.asked.get()..lines.len()).contains(&index) {
            let lines = lines[..lines.len().min(index + LINES_AHEAD)].to_vec();
            code.asked.set(lines.len());
            // Without the thread, code stays plain.
            let _ = self.jobs(wake).send(Job {
                language: code.language.clone(),
                lines,
                styles: code.styles.clone(),
            });
        }
        code.styles.lock().unwrap_or_else(PoisonError::into_inner).get(index).cloned().unwrap_or_default()
    }

    fn jobs(&self, wake: &Arc<Notify>) -> &mpsc::Sender<Job> {
        self.jobs.get_or_init(|| {
            let (jobs, queue) = mpsc::channel();
            let wake = wake.clone();
            let _ = std::thread::Builder::new().name("highlight".to_owned()).spawn(move || {
                let mut worker = Worker::new();
                for job in queue {
                    worker.paint(job);
                    wake.notify_one();
                }
            });
            jobs
        })
    }
}

struct Worker {
    syntaxes: SyntaxSet,
    scopes: Vec<(Scope, Role)>,
    parsers: VecDeque<Parser>,
}

struct Parser {
    styles: Arc<Mutex<Vec<Styles>>>,
    state: ParseState,
    stack: ScopeStack,
    lines_done: usize,
}

impl Worker {
    fn new() -> Self {
        let scopes = SCOPES.iter().filter_map(|(name, role)| Some((Scope::new(name).ok()?, *role))).collect();
        Self { syntaxes: two_face::syntax::extra_newlines(), scopes, parsers: VecDeque::new() }
    }

    fn paint(&mut self, job: Job) -> Option<()> {
        let mut parser = self.parser(&job)?;
        for (index, line) in job.lines.iter().enumerate().skip(parser.lines_done) {
            let styles = self.paint_line(&mut parser, line)?;
            let mut done = job.styles.lock().ok()?;
            if index == done.len() {
                done.push(styles);
            }
        }
        parser.lines_done = job.lines.len();
        self.parsers.push_front(parser);
        self.parsers.truncate(KEPT_PARSERS);
        Some(())
    }

    fn parser(&mut self, job: &Job) -> Option<Parser> {
        if let Some(kept) = self.parsers.iter().position(|parser| Arc::ptr_eq(&parser.styles, &job.styles)) {
            return self.parsers.remove(kept);
        }
        let language = match job.language.as_str() {
            "shell" | "console" => "bash",
            "jsx" => "tsx",
            "csharp" => "cs",
            "golang" => "go",
            language => language,
        };
        let state = ParseState::new(self.syntaxes.find_syntax_by_token(language)?);
        Some(Parser { styles: job.styles.clone(), state, stack: ScopeStack::new(), lines_done: 0 })
    }

    fn paint_line(&self, parser: &mut Parser, line: &str) -> Option<Styles> {
        let changes = parser.state.parse_line(line, &self.syntaxes).ok()?;
        let mut styles = Styles::new();
        for (bytes, change) in ScopeRangeIterator::new(&changes, line) {
            parser.stack.apply(change).ok()?;
            let role = parser.stack.as_slice().iter().rev().find_map(|scope| {
                self.scopes.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope)).map(|(_, role)| *role)
            });
            let style = role.unwrap_or_default().into();
            if !bytes.is_empty() && styles.last().is_none_or(|(_, last)| *last != style) {
                styles.push((bytes.start, style));
            }
        }
        Some(styles)
    }
}

#[cfg(test)]
mod tests {
    use super::super::role::style_at_byte;
    use super::*;

    #[tokio::test]
    async fn a_growing_block_keeps_its_state_between_lines() {
        let (highlighter, wake, code) = (Highlighter::default(), Arc::default(), Code::new("rust"));
        for (index, line, first) in
            [(0, "fn a() { /* open", Role::Keyword), (1, "still */ 1 }", Role::Comment)]
        {
            code.complete(index, line);
            highlighter.styles(&code, index, &wake);
            wake.notified().await;
            assert_eq!(style_at_byte(&highlighter.styles(&code, index, &wake), 0).0, first);
        }
    }
}
