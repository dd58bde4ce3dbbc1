//! `tiller doctor`

use std::net::TcpListener;

use crate::support::*;

#[test]
fn a_working_setup_is_described_without_a_paid_request() {
    let project = Project::new();
    project.write(".tiller/config.toml", "pass_env = ['X']");
    let run = project.run(&["doctor", "-m", "anthropic/scripte"]);
    assert_eq!((run.code, project.server.requests().len()), (Some(0), 0), "{}", run.out);
    for finding in [
        &format!("user settings: {}\n", project.config.join("config.toml").display()),
        "keys.toml (absent)",
        "tiller trust",
        "key: from SCRIPTED_API_KEY",
        "with 1 model",
        "the nearest is scripted",
        "price: unknown",
        "\nSandbox\n  ",
        "no terminal",
    ] {
        assert_has(&run.out, finding);
    }
    assert_lacks(&run.out, KEY);
}

#[test]
fn a_problem_fails_the_checkup_but_does_not_end_it() {
    let project = Project::new();
    let elsewhere = format!("providers.openai-chat.base_url = '{}/wrong'", project.server.url);
    let unanswered = project.run(&["doctor", "--set", &elsewhere]);
    let [theme, key] =
        ["theme=nope", "keys.help=['ctrl+foo']"].map(|set| project.run(&["doctor", "--set", set]));
    project.configure("max_iteration = 3");
    for (run, problem) in [
        (unanswered, "FAIL  it does not list"),
        (theme, "no theme \"nope\""),
        (key, "is no key"),
        (project.run(&["doctor"]), "`max_iterations`"),
    ] {
        assert_eq!(run.code, Some(1));
        assert_has(&run.out, problem);
        assert_has(&run.out, "\nTerminal\n");
    }
}

#[test]
fn a_terminal_is_asked_what_it_can_do() {
    let project = Project::new();
    let mut terminal = Terminal::start(&project, &["doctor"], (120, 40));
    terminal.expect("xterm-256color, 120 columns by 40 rows");
    terminal.expect("Shift+Enter may arrive as Enter");
    assert_eq!(terminal.exit_code(), 0);
}

#[test]
fn a_provider_without_a_list_of_models_is_judged_by_its_main_route() {
    for (status, code, finding) in
        [(400, 0, "note  it answers, but lists no models"), (401, 1, "check the key")]
    {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let base = format!("providers.openai-chat.base_url = 'http://{}'", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let is_main = read_request(&stream).is_ok_and(|request| request.path == "/chat/completions");
                let _ = respond(&mut stream, &Reply::error(if is_main { status } else { 404 }, "no"), &[]);
            }
        });
        let run = Project::new().run(&["doctor", "--set", &base]);
        assert_has(&run.out, finding);
        assert_eq!(run.code, Some(code));
    }
}
