//! Taking the terminal, and giving it back.

use std::io::Read;
use std::time::Duration;

use portable_pty::{CommandBuilder, PtySize, native_pty_system};
use rustix::process::Signal;

use super::{PRICED, held, sent};
use crate::support::{Project, Reply, Terminal, assert_has, bash, is_alive, program, say, signal, wait_for};

fn lasting_command() -> Reply {
    // A process id would mean nothing outside the sandbox, so these tests run with --yolo.
    bash("echo $$ > pid; sleep 600")
}

fn assert_restored(screen: &Terminal) {
    wait_for("the normal screen", || {
        let state = screen.screen();
        let has_mouse = state.mouse_protocol_mode() != vt100::MouseProtocolMode::None;
        !(state.alternate_screen() || state.hide_cursor() || state.bracketed_paste() || has_mouse)
    });
}

#[test]
fn tmux_is_asked_for_extended_keys_unless_it_would_garble_them() {
    for (format, stays_on) in [("csi-u", true), ("xterm", false)] {
        let mut project = Project::new();
        let tmux = project.write(project.home.join("bin/tmux"), format!("#!/bin/sh\necho {format}\n"));
        std::fs::set_permissions(&tmux, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", tmux.parent().unwrap().display(), std::env::var("PATH").unwrap());
        project.env.extend([("PATH".into(), path.into()), ("TMUX".into(), "socket".into())]);
        project.server.script([say("Ripe.")]);
        let mut screen = project.screen(&[]);
        screen.enter("one\x1b[13;2utwo");
        screen.expect("Ripe.");
        assert_has(&project.server.last().history(), "one\ntwo");
        let is_on = |screen: &Terminal| screen.raw().rfind("\x1b[>4;1m") > screen.raw().rfind("\x1b[>4;0m");
        wait_for("the mode", || is_on(&screen) == stays_on);
        screen.enter("/quit");
        assert_eq!(screen.exit_code(), 0);
        wait_for("the mode to end", || !is_on(&screen));
    }
}

#[test]
fn leaving_prints_the_cost_and_a_command_that_resumes() {
    let project = Project::new();
    project.configure(PRICED);
    project.server.script([say("Ripe.").billed(1000, 0, 100)]);
    let mut screen = project.screen(&["about fruit"]);
    screen.expect("Ripe.");
    screen.expect_gone("interrupts");
    screen.press("ctrl+d");
    assert_eq!(screen.exit_code(), 0);
    assert_restored(&screen);
    screen.expect("Cost: $0.0045 for 1 request (1,000 tokens in, 100 out)\nResume: tiller -r 2");
    let text = screen.text();
    project.screen(&["-r", text.split_whitespace().last().unwrap()]).expect("Ripe.");
}

#[test]
fn a_signal_restores_the_terminal_and_leaves_no_process() {
    for (ending, status) in [(Signal::TERM, 143), (Signal::HUP, 129), (Signal::INT, 130)] {
        let project = Project::new();
        project.server.script([lasting_command()]);
        let mut screen = project.screen(&["--yolo", "go"]);
        let command = project.pid_in("pid");
        signal(screen.pid(), ending);
        assert_eq!(screen.exit_code(), status);
        assert_restored(&screen);
        wait_for("the command to end", || !is_alive(command));
    }
}

#[test]
fn a_closed_terminal_ends_tiller_even_without_a_signal() {
    let project = Project::new();
    project.server.script([lasting_command()]);
    let pty = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut shell = CommandBuilder::new("sh");
    shell.args(["-c", r#"trap '' HUP; "$0" --yolo go; echo $? > status"#, &program()]);
    shell.cwd(&project.dir);
    shell.env_clear();
    project.env.iter().for_each(|(name, value)| shell.env(name, value));
    let mut shell = pty.slave.spawn_command(shell).unwrap();
    let mut output = pty.master.try_clone_reader().unwrap();
    while !project.has("pid") {
        assert_ne!(output.read(&mut [0; 1 << 14]).unwrap(), 0);
    }
    let command = project.pid_in("pid");
    drop((output, pty));
    assert_eq!(project.pid_in("status"), 129);
    wait_for("the command to end", || !is_alive(command));
    shell.wait().unwrap();
}

#[test]
fn suspending_gives_the_shell_its_terminal_and_comes_back() {
    for start in [r#""$0""#, r#"sh -c '"$0"; exit' "$0""#] {
        let project = Project::new();
        let script = format!(r#"{start}; echo "back in the shell"; read -r line; fg"#);
        let screen = Terminal::run(&project, "sh", &["-m", "-c", &script, &program()], (100, 30));
        screen.expect("scripted");
        screen.send("a draft");
        screen.press("ctrl+z");
        screen.expect("back in the shell");
        assert_restored(&screen);
        screen.send("\r");
        screen.expect("› a draft");
        assert_eq!(sent(&project, &screen), "a draft");
    }
}

#[test]
fn ctrl_c_clears_then_interrupts_and_twice_quits() {
    let project = Project::new();
    project.server.script([held()]);
    let mut screen = project.screen(&["--yolo", "go"]);
    screen.expect("Running tools");
    screen.send("a draft");
    screen.expect("a draft");
    screen.press("ctrl+c");
    screen.expect_gone("a draft");
    screen.expect("Running tools");
    screen.press("left");
    screen.press("ctrl+c");
    screen.expect_gone("Running tools");
    screen.send("x\x03\x03");
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn any_size_works_in_the_middle_of_a_stream() {
    let project = Project::new();
    let table = format!("| 列 | b |\n|---|---|\n{}\nThe end.", "| 日本語 | `x` |\n".repeat(60));
    project.server.script([Reply { pause: Duration::from_millis(10), ..say(&table) }]);
    let screen = project.screen(&["go"]);
    screen.expect("日本語");
    for (columns, rows) in [(26, 8), (2, 2), (1, 1), (140, 45)] {
        let frames = || screen.raw().matches("\x1b[2J").count();
        let before = frames();
        screen.resize_unseen(columns, rows);
        wait_for("a fresh frame", || frames() > before);
    }
    screen.expect("The end.");
}

#[test]
fn attention_is_asked_for_an_approval_and_for_a_turn_that_ends_unseen() {
    let project = Project::new();
    project.configure("notifications = 'osc9'\npermission_mode = 'ask'");
    let screen = project.screen(&[]);
    screen.send("in focus");
    sent(&project, &screen);
    screen.send("\x1b[Oaway");
    sent(&project, &screen);
    project.server.script([bash("touch x")]);
    screen.enter("\x1b[Iask");
    wait_for("the notification", || screen.raw().contains("\x1b]9;tiller: bash waits for your approval\x07"));
    assert_eq!(screen.raw().matches("\x1b]9;tiller: done\x07").count(), 1);
}

#[test]
fn without_a_terminal_tiller_points_to_print_mode() {
    for args in [&["hello"], &["demo"]] {
        let run = Project::new().run(args);
        assert_eq!(run.code, Some(2));
        assert_has(&run.err, "tiller -p");
    }
}
