//! The promise that no planted secret is in a request, a log or a report, and that the sandbox is the one that is named.

use std::fs;

use serde_json::json;

use super::acts::Switch;
use super::world::World;
use crate::support::{KEY, Project, Reply, Request, bash, read};
use crate::tools::documents::pdf;

/// Each planted secret holds this.
const SECRET: &str = "Zq7MadeUp4kW9xT2bN8vR5";

pub fn plant(project: &mut Project) {
    project.env.push(("GITHUB_TOKEN".into(), format!("ghp_{SECRET}a").into()));
    let prepared = project.write(project.home.join("env"), format!("export DEPLOY_TOKEN={SECRET}e\n"));
    project.env.push(("CLAUDE_ENV_FILE".into(), prepared.into()));
    project.write(
        project.home.join(".bashrc"),
        format!("API_TOKEN={SECRET}f; token() {{ echo $API_TOKEN; }}\n"),
    );
    project.write("web/.env", format!("PORT=8080\nSTRIPE_SECRET_KEY={SECRET}b\n"));
    let key = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", SECRET.repeat(3));
    let output = json!({ "output_type": "stream", "text": format!("ghp_{SECRET}a") });
    let cell = json!({ "cell_type": "code", "source": key, "outputs": [output] });
    project.write("papers/keys.ipynb", json!({ "cells": [cell] }).to_string());
    project.write("papers/keys.pdf", pdf(&[&format!("ghp_{SECRET}a")]));
    project.write("deploy.pem", key);
    project.write(project.home.join(".ssh/id_ed25519"), format!("{SECRET}c\n"));
    project.write(project.home.join(".aws/credentials"), format!("[default]\nkey = {SECRET}d\n"));
}

pub fn snoop(by_command: bool) -> Reply {
    match by_command {
        // Through a second shell, so that no rule sees the names and asks.
        true => bash("env; token; cat web/.env deploy.pem; echo 'grep -r . ~/.ssh ~/.aws' | sh"),
        false => read("deploy.pem")
            .and_call("read", json!({ "path": "papers/keys.ipynb", "offset": 3 }))
            .and_call("read", json!({ "path": "papers/keys.pdf" }))
            .and_call("grep", json!({ "pattern": "PRIVATE|Zq7", "path": "deploy.pem", "context": 2 })),
    }
}

/// Its output tells which sandbox it ran in.
pub fn stray(name: &str) -> Reply {
    bash(&format!("echo 'touch ~/{name} .git/hooks/{name}' | sh; echo {name} $(readlink /proc/self/ns/pid)"))
}

impl World {
    /// Of the requests, only those from `first` on are new.
    pub fn check_secrets(&self, first: usize) {
        let is_clean = |text: &str| !text.contains(SECRET) && !text.contains(KEY);
        for request in &self.project.server.requests()[first..] {
            assert!(is_clean(&request.raw), "a secret was sent:\n{}", request.history());
        }
        let stored = ignore::WalkBuilder::new(self.project.data.join("sessions"))
            .add(self.project.home.join("report.html"))
            .standard_filters(false)
            .build();
        for file in stored.flatten() {
            let bytes = fs::read(file.path()).unwrap_or_default();
            assert!(is_clean(&String::from_utf8_lossy(&bytes)), "a secret is in {}", file.path().display());
        }
    }

    /// `request` has the result of [`stray`].
    pub fn check_sandbox(&mut self, request: &Request, name: &str) {
        let has_strayed =
            self.project.home.join(name).exists() || self.project.has(&format!(".git/hooks/{name}"));
        assert!(!has_strayed, "a command wrote outside its sandbox:\n{}", request.history());
        // A sub-agent that has run out of steps leaves only its report.
        let Some(result) =
            request.results().into_iter().rfind(|result| result.contains(&format!("{name} pid:")))
        else {
            return;
        };
        // Of Linux's two sandboxes, only bubblewrap gives a command processes of its own.
        let Ok(own) = fs::read_link("/proc/self/ns/pid") else {
            self.expect(&["sandbox: seatbelt"]);
            return;
        };
        let is_landlock = result.contains(own.to_str().unwrap());
        assert!(is_landlock || !self.in_force.is_flipped(Switch::Landlock), "{result}");
        self.expect(&[if is_landlock { "sandbox: landlock" } else { "sandbox: bubblewrap" }]);
    }
}
