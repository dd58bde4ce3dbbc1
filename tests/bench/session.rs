//! Long sessions, made by the real program against the scripted model.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant, SystemTime};

use serde_json::json;

use crate::Scale;
use crate::measure::{FRAME_END, response};
use crate::measure::{echo, figure, heading, mebibytes, page_up, resident_memory, starts, times};
use crate::notes::Notes;
use crate::support::{Project, Reply, Request, Role, bash, call, say};

const STEPS_IN_A_TURN: usize = 25;
const KEYS: usize = 60;
const LAST_WORD: &str = "Finished.";
/// Shown once the whole log has been read. A frame may skip the space between two words.
const METER: &str = "Context";

fn section(n: usize) -> String {
    format!(
        "## Part {n}\n\nSome **bold** prose with `inline code`, and enough of it that it has to wrap in the pane, \
         however wide the terminal may be made.\n\n- one\n- two\n\n```rust\nfn add(a: i32) -> i32 {{\n    a + {n}\n}}\n```\n\n"
    )
}

pub fn source(lines: usize) -> String {
    (0..lines).map(|n| format!("let value_{n} = compute({n}, \"some words\");\n")).collect()
}

pub fn long(scale: Scale) {
    let project = Project::new();
    project.configure("[models.\"openai-chat/scripted\"]\ncontext_window = 64000");
    project.write("a.rs", source(2000));
    let steps = AtomicUsize::new(1);
    project.server.otherwise(move |request| step(request, &steps));
    let mut made = 0;
    for wanted in [500, 5000].map(scale) {
        while made < wanted {
            project.turn(if made == 0 { &["read on"] } else { &["-c", "read on"] }, []);
            made += project.server.take_requests().len();
        }
        heading(format!("A session of {made} requests"));
        figure("log", mebibytes(project.log().metadata().unwrap().len()));
        figure("log, with the requests as they were sent", mebibytes(size_of_folder(&project.data)));
        measure_screen(&project);
    }
}

fn step(request: &Request, steps: &AtomicUsize) -> Reply {
    if request.messages.last().is_some_and(|last| last.role == Role::User && last.text.contains("summary")) {
        return say("Read a part of a.rs.");
    }
    match steps.fetch_add(1, Ordering::Relaxed) {
        n if n % STEPS_IN_A_TURN == 0 => say(&(section(n) + LAST_WORD)),
        n => say(&section(n))
            .and_call("read", json!({ "path": "a.rs", "offset": n * 30 % 1900 + 1, "limit": 30 })),
    }
}

fn measure_screen(project: &Project) {
    starts("resume, until the last answer shows", project, &["-c"], LAST_WORD);
    let screen = starts("resume, until the meter shows", project, &["-c"], METER);
    figure("memory after resuming", resident_memory(screen.pid()));
    times("Page Up, from the key to the frame's end", (0..KEYS).map(|_| page_up(&screen)));
    screen.press("ctrl+s");
    times("a key in a search that matches nothing", (0..10).map(|_| response(&screen, "z", FRAME_END)));
    screen.press("esc");
    screen.expect_gone("Find");
    screen.press("f3");
    screen.send("2");
    screen.expect("All sessions");
    times("asking for a request's body", [response(&screen, "b", FRAME_END)]);
    screen.expect("as sent");
    for gone in ["as sent", "All sessions"] {
        screen.press("esc");
        screen.expect_gone(gone);
    }
    let id = project.log().file_stem().unwrap().display().to_string();
    for (name, command, word) in
        [("/new", "/new".to_owned(), "every key"), ("/resume", format!("/resume {id}"), "of each request")]
    {
        screen.send(&command);
        times(&format!("the first frame after {name}"), [response(&screen, "\r", FRAME_END)]);
        screen.expect(word);
    }

    let text = String::from_iter((0..4000).map(section)).replace("Part", "Streaming");
    project.server.script([Reply { piece: 50, pause: Duration::from_micros(2500), ..say(&text) }]);
    screen.enter("write at length");
    screen.expect("Streaming");
    times("a key's echo during a stream", (0..KEYS).map(|_| echo(&screen)));
    project.server.take_requests();
}

fn size_of_folder(path: &Path) -> u64 {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| size_of_folder(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

/// Each command prints the time as its last act, and the server notes when the next request arrives.
pub fn full_context(scale: Scale) {
    const STEPS: usize = 15;
    const LINES: usize = 100;
    let project = Project::new();
    project.write("a.rs", source(LINES));
    // The scripted server bills four bytes a token.
    let reads = (scale(200_000) * 4).div_ceil(source(LINES).len());
    let fill = (1..reads).fold(call("read", json!({ "path": "a.rs" })), |reply, _| {
        reply.and_call("read", json!({ "path": "a.rs" }))
    });
    let clocks = (0..STEPS).map(|_| bash("date +%s%N"));
    let script = [fill].into_iter().chain(clocks).chain([say("Done.")]);
    project.turn(&["--yolo", "--set", "repeat_guard=false", "--set", "compact_at=window", "go"], script);
    let (now, epoch) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap());
    let gap = |request: &Request| {
        let ended = request.results().last().unwrap().split_whitespace().next().unwrap().parse().unwrap();
        (epoch - (now - request.time)).saturating_sub(Duration::from_nanos(ended))
    };
    heading(format!("A context of {} tokens", project.server.billed().last().unwrap().input()));
    times(
        "from a command's end to the next request",
        project.server.requests()[2..].iter().map(|request| gap(request)),
    );
}

/// The server answers at once, so the time is that of starting `tiller call` and of the channel.
pub fn script_calls(scale: Scale) {
    let (project, calls) = (Project::new(), scale(500));
    project.configure(&format!("permissions.allow = ['mcp__notes__*', 'bash']\n{}", Notes::new(0).stdio()));
    let call = r#"tiller call mcp__notes__record '{"id": 1}' > /dev/null || exit"#;
    let script = format!(
        "for _ in $(seq {calls}); do t=${{EPOCHREALTIME/./}}; {call}; echo $((${{EPOCHREALTIME/./}} - t)); done"
    );
    let told = project.told(&[], [bash(&script)]);
    heading("A script in the sandbox");
    times(
        "one `tiller call`",
        told[0].lines().take(calls).map(|micros| Duration::from_micros(micros.parse().unwrap())),
    );
}
